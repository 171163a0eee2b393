/* The pager as VMMs and the worker use it: through the kernel and the control socket. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tests/unit/pager/host.h"

enum { SIZE = 1024 * 1024, PAGE = 4096, VMM_UID = 60002, OTHER_UID = 60003 };
enum { WRITERS = 4, KILLS = 40, PATIENCE_MS = 30000 };

static host here;
static const char *obstacle;
static pd_error err;
static uint8_t content[SIZE]; /* of the image "base" */

static int start(void **state)
{
    (void)state;
    obstacle = host_start(&here);
    if (obstacle)
        return 0;
    fill_random(content, SIZE, &(uint64_t){1});
    pd_autoclose int plain = plain_file(&here.folder, "plain", content, SIZE);
    assert_ok(pager_import(here.client, "base", plain, &err), &err);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    if (!obstacle)
        host_stop(&here);
    return 0;
}

static int open_clone(const char *id, int flags)
{
    assert_ok(pager_create(here.client, id, "base", SIZE, VMM_UID, &err), &err);
    int fd = host_open(&here, id, O_RDWR | flags);
    assert_true(fd >= 0);
    return fd;
}

/* With O_DIRECT, the answer is the pager's and not the page cache's. */
static void assert_stored(const char *id, const void *expected)
{
    pd_autoclose int fd = host_open(&here, id, O_RDONLY | O_DIRECT);
    pd_autofree uint8_t *found = pd_alloc(SIZE + 1);
    assert_int_equal(read(fd, found, SIZE + 1), SIZE);
    assert_true(memcmp(found, expected, SIZE) == 0);
}

static bool only_base_is_stored(void)
{
    struct statvfs space;
    pd_autoclose int fd = host_open(&here, "base", O_RDONLY);
    assert_int_equal(fstatvfs(fd, &space), 0);
    return count_names(&here.folder, "data/layers") == 1 &&
           count_names(&here.folder, "data/files") == 1 &&
           (space.f_blocks - space.f_bfree) * space.f_frsize < 2 * SIZE;
}

/* Removes all but "base". Closes reach the pager, and space comes back, a little later. */
static void assert_removal_frees_everything(void)
{
    pd_autofree pager_entry *entries = NULL;
    size_t count = 0;
    assert_ok(pager_list(here.client, &entries, &count, &err), &err);
    for (size_t i = 0; i < count; i++)
        if (!pd_text_equal(entries[i].id, "base"))
            assert_ok(pager_remove(here.client, entries[i].id, &err), &err);
    int64_t deadline = pd_monotonic_ms() + PATIENCE_MS;
    while (!only_base_is_stored() && pd_monotonic_ms() < deadline)
        pd_sleep_ms(5);
    assert_true(only_base_is_stored());
}

#define assert_refused(call, expected)                                                             \
    do {                                                                                           \
        assert_int_equal(call, -1);                                                                \
        assert_int_equal(errno, expected);                                                         \
    } while (0)

static void test_a_disk_has_its_own_blocks_and_a_fixed_size(void **state)
{
    (void)state;
    host_require(obstacle);
    pd_autofree uint8_t *expected = memcpy(pd_alloc(SIZE), content, SIZE);
    int fd = open_clone("disk", 0);
    memset(expected + PAGE - 2, 'x', 5);
    assert_int_equal(pwrite(fd, "xxxxx", 5, PAGE - 2), 5);
    memset(expected + 9000, 0, 20000);
    assert_int_equal(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 9000, 20000), 0);
    assert_int_equal(fsync(fd), 0);
    assert_int_equal(ftruncate(fd, SIZE), 0);
    assert_refused(ftruncate(fd, 0), EPERM);
    assert_refused(pwrite(fd, "x", 1, SIZE), ENOSPC);
    close(fd);
    close(open_clone("sibling", 0));
    assert_stored("disk", expected);
    assert_stored("sibling", content);
    assert_removal_frees_everything();
}

static void test_memory_is_saved_then_shared_privately(void **state)
{
    (void)state;
    host_require(obstacle);
    assert_ok(pager_create(here.client, "ram", NULL, SIZE, VMM_UID, &err), &err);
    int writable = host_open(&here, "ram", O_RDWR);
    uint8_t *shared = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, writable, 0);
    memcpy(shared, content, SIZE);
    assert_int_equal(fsync(writable), 0);
    assert_ok(pager_seal(here.client, "ram", "saved", true, &err), &err);
    memset(shared, 0, SIZE);
    munmap(shared, SIZE);
    close(writable);

    for (int clone = 0; clone < 2; clone++) {
        pd_autoclose int fd = host_open(&here, "saved", O_RDONLY);
        uint8_t *view = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
        unsigned char cached = 0;
        assert_int_equal(mincore(view, PAGE, &cached), 0);
        assert_int_equal(cached & 1, clone);
        assert_true(memcmp(view, content, SIZE) == 0);
        memset(view, 0xff, SIZE);
        munmap(view, SIZE);
    }
    assert_refused(host_open(&here, "saved", O_RDWR), EROFS);
    assert_stored("saved", content);
    assert_removal_frees_everything();
}

static bool opens(uid_t uid, const char *path, int flags)
{
    setfsuid(uid);
    pd_autoclose int fd = openat(here.folder.fd, path, flags | O_CLOEXEC);
    setfsuid(0);
    return fd >= 0;
}

static void test_only_the_owner_opens_a_disk(void **state)
{
    (void)state;
    host_require(obstacle);
    close(open_clone("disk", 0));
    assert_true(opens(HOST_WORKER_UID, "mnt/base", O_RDONLY));
    assert_false(opens(HOST_WORKER_UID, "mnt/disk", O_RDONLY));
    assert_false(opens(VMM_UID, "mnt/base", O_RDONLY));

    close(plain_file(&here.folder, "jailed", "", 0));
    pd_autofree char *source = pd_format("%s/mnt/disk", here.folder.path);
    pd_autofree char *jailed = pd_format("%s/jailed", here.folder.path);
    assert_int_equal(mount(source, jailed, NULL, MS_BIND, NULL), 0);
    assert_true(opens(VMM_UID, jailed, O_RDWR));
    assert_false(opens(OTHER_UID, jailed, O_RDONLY));
    assert_int_equal(chown(source, OTHER_UID, OTHER_UID), 0);
    host_kill_pager(&here);
    close(host_open(&here, "disk", O_RDONLY)); /* a lookup, which fetches the owner again */
    assert_true(opens(OTHER_UID, jailed, O_RDWR));
    assert_false(opens(VMM_UID, jailed, O_RDONLY));
    assert_int_equal(umount(jailed), 0);
    assert_removal_frees_everything();
}

static void test_a_removed_file_lives_until_it_is_closed(void **state)
{
    (void)state;
    host_require(obstacle);
    int fd = open_clone("disk", O_DIRECT);
    assert_ok(pager_remove(here.client, "disk", &err), &err);
    assert_refused(host_open(&here, "disk", O_RDONLY), ENOENT);
    close(open_clone("disk", 0));
    assert_int_equal(pwrite(fd, "old", 4, 0), 4);
    host_kill_pager(&here);
    char text[4];
    assert_int_equal(pread(fd, text, 4, 0), 4);
    assert_string_equal(text, "old");
    assert_stored("disk", content);
    close(fd);
    assert_removal_frees_everything();
}

static void test_a_full_disk_is_reported_and_can_be_emptied(void **state)
{
    (void)state;
    host_require(obstacle);
    assert_ok(pager_create(here.client, "big", NULL, 2 * HOST_DATA_MIB * PD_MIB, 0, &err), &err);
    int fd = host_open(&here, "big", O_RDWR | O_DIRECT);
    while (write(fd, content, SIZE) > 0)
        continue;
    assert_int_equal(errno, ENOSPC);
    assert_in_range(lseek(fd, 0, SEEK_CUR), SIZE, HOST_DATA_MIB * PD_MIB);
    assert_int_equal(pager_create(here.client, "more", "base", SIZE, 0, &err), -1);
    assert_int_equal(err.code, PD_RESOURCE_EXHAUSTED);
    host_kill_pager(&here);
    assert_stored("base", content);
    close(fd);
    assert_removal_frees_everything();
}

static void test_many_files_are_listed(void **state)
{
    (void)state;
    host_require(obstacle);
    enum { MANY = 300 };
    for (int i = 0; i < MANY; i++) {
        pd_autofree char *id = pd_format("many-%03d", i);
        assert_ok(pager_create(here.client, id, NULL, i + 1, VMM_UID, &err), &err);
    }
    pd_autofree pager_entry *entries = NULL;
    size_t count = 0;
    assert_ok(pager_list(here.client, &entries, &count, &err), &err);
    assert_int_equal(count, MANY + 1);
    assert_true(entries[0].sealed);
    assert_string_equal(entries[MANY].id, "many-299");
    assert_int_equal(entries[MANY].size, MANY);
    assert_int_equal(count_names(&here.folder, "mnt"), MANY + 1);
    assert_removal_frees_everything();
}

typedef struct writer {
    pthread_t thread;
    char id[16];
    int fd;
    uint64_t seed;
    uint8_t expected[SIZE];
    atomic_uint rounds;
    atomic_bool failed;
} writer;

static atomic_bool stopping;

/* Most writes land on the same few blocks, where one that was wrongly repeated would show. */
static bool write_and_check(writer *self, uint8_t *found)
{
    size_t reach = next_random(&self->seed) % 8 ? 4 * PAGE : SIZE;
    size_t start = next_random(&self->seed) % reach;
    ssize_t length = 1 + next_random(&self->seed) % (reach - start);
    fill_random(self->expected + start, length, &self->seed);
    return pwrite(self->fd, self->expected + start, length, start) == length &&
           pread(self->fd, found, reach, 0) == (ssize_t)reach &&
           memcmp(found, self->expected, reach) == 0;
}

static bool seal_and_check(const writer *self, uint8_t *found)
{
    pd_autofree char *image = pd_format("%s-image", self->id);
    if (pager_seal(here.client, self->id, image, false, NULL) < 0)
        return false;
    pd_autoclose int fd = host_open(&here, image, O_RDONLY);
    return pager_remove(here.client, image, NULL) == 0 && read(fd, found, SIZE) == SIZE &&
           memcmp(found, self->expected, SIZE) == 0;
}

static void *keep_writing(void *context)
{
    writer *self = context;
    pd_autofree uint8_t *found = pd_alloc(SIZE);
    enum { SEAL_EVERY = 8 };
    while (!stopping && !self->failed) {
        unsigned round = ++self->rounds;
        bool seals = round % SEAL_EVERY == 0 &&
                     bytes_stored(&here.folder, "data/layers") < HOST_DATA_MIB * PD_MIB / 2;
        self->failed = !(seals ? seal_and_check(self, found) : write_and_check(self, found));
    }
    return NULL;
}

static void await_progress(const writer *self)
{
    unsigned rounds = self->rounds;
    int64_t deadline = pd_monotonic_ms() + PATIENCE_MS;
    while (self->rounds == rounds && !self->failed && pd_monotonic_ms() < deadline)
        pd_sleep_ms(1);
    assert_false(self->failed);
    assert_int_not_equal(self->rounds, rounds);
}

static void test_sigkill_under_load_loses_and_fails_nothing(void **state)
{
    (void)state;
    host_require(obstacle);
    static writer writers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        writer *each = &writers[i];
        pd_text_format(each->id, sizeof each->id, "disk-%d", i);
        each->fd = open_clone(each->id, O_DIRECT);
        each->seed = i;
        memcpy(each->expected, content, SIZE);
        assert_int_equal(pthread_create(&each->thread, NULL, keep_writing, each), 0);
    }
    for (int kills = 0; kills < KILLS; kills++) {
        host_kill_pager(&here);
        /* Every fourth pager is killed as it starts. */
        for (int i = 0; kills % 4 != 0 && i < WRITERS; i++)
            await_progress(&writers[i]);
    }
    stopping = true;
    for (writer *each = writers; each < writers + WRITERS; each++) {
        pthread_join(each->thread, NULL);
        assert_false(each->failed);
        assert_stored(each->id, each->expected);
        close(each->fd);
    }
    assert_removal_frees_everything();
}

static void test_a_pager_that_stays_away_is_named(void **state)
{
    (void)state;
    pd_auto(pager_client) pager_client *client = pager_client_new("/dev/null/control", 50);
    assert_int_equal(pager_remove(client, "disk", &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);
    assert_contains(err.message, "/dev/null/control");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_disk_has_its_own_blocks_and_a_fixed_size),
        cmocka_unit_test(test_memory_is_saved_then_shared_privately),
        cmocka_unit_test(test_only_the_owner_opens_a_disk),
        cmocka_unit_test(test_a_removed_file_lives_until_it_is_closed),
        cmocka_unit_test(test_a_full_disk_is_reported_and_can_be_emptied),
        cmocka_unit_test(test_many_files_are_listed),
        cmocka_unit_test(test_sigkill_under_load_loses_and_fails_nothing),
        cmocka_unit_test(test_a_pager_that_stays_away_is_named),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
