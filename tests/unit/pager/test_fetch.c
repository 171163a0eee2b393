/* Attached images on a real mount, with the test as the fetcher. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"
#include "services/host-worker/pager/client/remote.h"
#include "services/host-worker/pager/mount/memory.h"
#include "tests/unit/pager/host.h"

enum { PAGE = 4096, UNIT = 256 * 1024, UNITS = 2 * MOUNT_THREADS, SIZE = UNITS * UNIT + 100 };
enum { PATIENCE_MS = 30000 };

static host here;
static const char *obstacle;
static pd_error err;
static uint8_t content[SIZE]; /* of the attached image "far" */

/* One read or write that is expected to wait. */
typedef struct transfer {
    pthread_t thread;
    int fd;
    bool writes;
    size_t offset;
    char bytes[16];
    int failure;
} transfer;

static int start(void **state)
{
    (void)state;
    obstacle = host_start(&here);
    fill_random(content, SIZE, &(uint64_t){1});
    if (obstacle)
        return 0;
    assert_ok(pager_attach(here.client, "far", SIZE, &err), &err);
    assert_ok(pager_create(here.client, "disk", "far", 2 * SIZE, 0, &err), &err);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    if (!obstacle)
        host_stop(&here);
    return 0;
}

static void *run_transfer(void *context)
{
    transfer *self = context;
    ssize_t count = self->writes ? pwrite(self->fd, self->bytes, sizeof self->bytes, self->offset)
                                 : pread(self->fd, self->bytes, sizeof self->bytes, self->offset);
    self->failure = count < 0 ? errno : 0;
    return NULL;
}

static void begin(transfer *self, const char *id, size_t offset)
{
    self->fd = host_open(&here, id, (self->writes ? O_WRONLY : O_RDONLY) | O_DIRECT);
    self->offset = offset;
    assert_int_equal(pthread_create(&self->thread, NULL, run_transfer, self), 0);
}

static int finish(transfer *self)
{
    pthread_join(self->thread, NULL);
    close(self->fd);
    return self->failure;
}

static void assert_read(transfer *self)
{
    assert_int_equal(finish(self), 0);
    assert_memory_equal(self->bytes, content + self->offset, sizeof self->bytes);
}

static pager_fetch next_fetch(void)
{
    pager_fetch fetch;
    assert_ok(pager_next_fetch(here.client, PATIENCE_MS, &fetch, &err), &err);
    return fetch;
}

static void supply(const char *id, pager_extent extent)
{
    pager_piece piece = {extent, content + extent.offset};
    assert_ok(pager_supply(here.client, id, &piece, 1, &err), &err);
}

static void assert_extents(const pd_buffer *list, const pager_extent *expected, size_t count)
{
    assert_int_equal(list->length, count * sizeof *expected);
    assert_memory_equal(list->data, expected, list->length);
}

static void test_more_readers_than_threads_wait_through_a_restart(void **state)
{
    (void)state;
    host_require(obstacle);
    static transfer readers[UNITS];
    for (size_t i = 1; i < UNITS; i++)
        begin(&readers[i], i % 2 ? "far" : "disk", i * UNIT + 5000);
    for (uint32_t asked = 1; asked != (1U << UNITS) - 1;) {
        pager_fetch fetch = next_fetch();
        assert_string_equal(fetch.image_id, "far");
        assert_int_equal(fetch.extent.length, UNIT);
        asked |= 1U << fetch.extent.offset / UNIT;
    }
    supply("far", (pager_extent){0, UNIT});
    begin(&readers[0], "disk", 0);
    assert_read(&readers[0]);

    host_kill_pager(&here);
    for (uint32_t given = 1; given != (1U << UNITS) - 1;) {
        pager_fetch fetch = next_fetch();
        supply(fetch.image_id, fetch.extent);
        given |= 1U << fetch.extent.offset / UNIT;
    }
    for (size_t i = 1; i < UNITS; i++)
        assert_read(&readers[i]);
    pd_autobuffer pd_buffer missing = {0};
    assert_ok(pager_missing(here.client, "far", &missing, &err), &err);
    assert_extents(&missing, &(pager_extent){UNITS * UNIT, 100}, 1);
    assert_int_equal(pager_next_fetch(here.client, 0, &(pager_fetch){0}, &err), -1);
    assert_int_equal(err.code, PD_DEADLINE_EXCEEDED);
}

static void test_only_a_partial_write_waits(void **state)
{
    (void)state;
    host_require(obstacle);
    static uint8_t expected[2 * PAGE], found[2 * PAGE];
    pd_autoclose int fd = host_open(&here, "disk", O_RDWR | O_DIRECT);
    assert_int_equal(pwrite(fd, expected, PAGE, 0), PAGE);
    transfer writer = {.writes = true, .bytes = "fifteen letters"};
    begin(&writer, "disk", PAGE + 10);
    next_fetch();
    host_kill_pager(&here);
    assert_ok(pager_create(here.client, "sibling", "far", SIZE, 0, &err), &err);
    assert_ok(pager_remove(here.client, "far", &err), &err);
    supply("far", (pager_extent){0, UNIT});
    assert_int_equal(finish(&writer), 0);
    memcpy(expected + PAGE, content + PAGE, PAGE);
    memcpy(expected + writer.offset, writer.bytes, sizeof writer.bytes);
    assert_int_equal(pread(fd, found, sizeof found, 0), sizeof found);
    assert_memory_equal(found, expected, sizeof found);
    transfer reader = {0};
    begin(&reader, "sibling", 0);
    assert_read(&reader);
}

static void test_a_fetch_is_repeated_until_it_is_refused_or_supplied(void **state)
{
    (void)state;
    host_require(obstacle);
    transfer reader = {0};
    begin(&reader, "far", SIZE - sizeof reader.bytes);
    next_fetch();
    pager_fetch fetch = next_fetch();
    assert_ok(pager_refuse(here.client, &fetch, &err), &err);
    assert_int_equal(finish(&reader), EIO);
    begin(&reader, "far", reader.offset);
    supply("far", next_fetch().extent);
    assert_read(&reader);
}

static void test_a_reader_that_waits_can_be_killed(void **state)
{
    (void)state;
    host_require(obstacle);
    pid_t child = fork();
    if (child == 0)
        _exit(pwrite(host_open(&here, "disk", O_RDWR), "x", 1, 0) < 0);
    next_fetch();
    int status = 0;
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
}

static void test_scattered_pieces_are_the_change_and_leave_the_image_alone(void **state)
{
    (void)state;
    host_require(obstacle);
    pager_piece pieces[] = {{{PAGE, PAGE}, content}, {{3 * PAGE, 2 * PAGE}, NULL}};
    assert_ok(pager_write(here.client, "disk", pieces, 2, &err), &err);
    assert_ok(pager_seal(here.client, "disk", "later", false, &err), &err);
    pd_autobuffer pd_buffer changes = {0};
    assert_ok(pager_changes(here.client, "later", "far", &changes, &err), &err);
    assert_extents(&changes, (pager_extent[]){pieces[0].extent, pieces[1].extent}, 2);
    pager_usage usage;
    assert_ok(pager_read_usage(here.client, "disk", &usage, &err), &err);
    assert_int_equal(usage.written_bytes, 3 * PAGE);
    assert_in_range(usage.held_bytes, PAGE, UNIT);

    assert_ok(pager_supply(here.client, "later", pieces, 2, &err), &err);
    pd_autobuffer pd_buffer missing = {0};
    assert_ok(pager_missing(here.client, "far", &missing, &err), &err);
    assert_extents(&missing, &(pager_extent){0, SIZE}, 1);

    assert_int_equal(pager_changes(here.client, "far", "later", &changes, &err), -1);
    assert_int_equal(err.code, PD_FAILED_PRECONDITION);
    assert_int_equal(pager_write(here.client, "later", pieces, 1, &err), -1);
    assert_int_equal(pager_supply(here.client, "far", &(pager_piece){{0, 100}}, 1, &err), -1);
    assert_int_equal(err.code, PD_INVALID_ARGUMENT);
}

#define fetch_test(function) cmocka_unit_test_setup_teardown(function, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        fetch_test(test_more_readers_than_threads_wait_through_a_restart),
        fetch_test(test_only_a_partial_write_waits),
        fetch_test(test_a_fetch_is_repeated_until_it_is_refused_or_supplied),
        fetch_test(test_a_reader_that_waits_can_be_killed),
        fetch_test(test_scattered_pieces_are_the_change_and_leave_the_image_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
