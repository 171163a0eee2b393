/* The worker's relay, before a guest that keeps no rule. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdlib.h>

#include "common/base/reason.h"
#include "common/channel/mounts.h"
#include "common/message/message.h"
#include "services/host-worker/volumes/relay.h"
#include "tests/mocks/volume_store.h"
#include "tests/unit/unit.h"

enum { WRITABLE, READ_ONLY, UNANSWERED = -1 };

static struct {
    pd_loop *loop;
    mock_store store;
    volume_relay *relay;
    pd_stream *guest;
    pd_arena arena;
    uint64_t sequence;
} the;

static void stop_loop(void *loop)
{
    pd_loop_stop(loop);
}

/* All that follows at once from what was sent happens. */
static void settle(void)
{
    for (int i = 0; i < 20; i++) {
        pd_loop_post(the.loop, stop_loop, the.loop);
        pd_loop_run(the.loop);
    }
}

static int next_error(void)
{
    settle();
    Paddock__Internal__V1__RelayVolumesRequest *message;
    while (pd_stream_receive(the.guest, &paddock__internal__v1__relay_volumes_request__descriptor,
                             &the.arena, &message) == PD_STREAM_MESSAGE)
        if (message->step_case == PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__STEP_ANSWER)
            return (int)message->answer->error;
    return UNANSWERED;
}

static Paddock__V1__VolumeMount *mount_of(char *volume_id, char *path, bool read_only)
{
    Paddock__V1__VolumeMount *mount =
        pd_message_new(&the.arena, &paddock__v1__volume_mount__descriptor);
    mount->volume_id = volume_id;
    mount->path = path;
    mount->read_only = read_only;
    return mount;
}

static int set_up(void **state)
{
    (void)state;
    the.loop = pd_loop_new();
    mock_store_init(&the.store, the.loop);
    pd_stream *host;
    pd_stream_pair(the.loop, &host, &the.guest);
    Paddock__V1__VolumeMount *mounts[] = {mount_of("data", "/a", false),
                                          mount_of("data", "/b", true)};
    the.relay = volume_relay_new(host, &(volume_plan){{"one", 1}, mounts, 2}, &the.store.peers);
    memory_volume_write(mock_store_volume(&the.store, "data"), "f", "text");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    volume_relay_free(the.relay);
    pd_stream_cancel(the.guest);
    settle();
    pd_loop_free(the.loop);
    mock_store_done(&the.store);
    pd_arena_done(&the.arena);
    return 0;
}

/* `tail` follows the arguments, with its NUL. */
static guest_request *request_of(uint32_t opcode, uint64_t node, const void *arguments, size_t size,
                                 const char *tail)
{
    size_t tail_size = tail ? strlen(tail) + 1 : 0;
    const struct fuse_in_header header = {(uint32_t)(sizeof header + size + tail_size), opcode,
                                          .nodeid = node};
    pd_autobuffer pd_buffer bytes = {0};
    pd_buffer_append(&bytes, &header, sizeof header);
    pd_buffer_append(&bytes, arguments, size);
    pd_buffer_append(&bytes, tail, tail_size);
    guest_request *request = pd_message_new(
        &the.arena, &paddock__internal__v1__relay_volumes_response__request__descriptor);
    request->id = request->sequence = ++the.sequence;
    request->kind_case = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__REQUEST__KIND_FUSE;
    request->fuse = (ProtobufCBinaryData){
        bytes.length, (uint8_t *)pd_arena_copy(&the.arena, bytes.data, bytes.length)};
    return request;
}

static guest_request *lookup(uint64_t parent, const char *name)
{
    return request_of(FUSE_LOOKUP, parent, NULL, 0, name);
}

static guest_request *write_of(uint64_t node, uint64_t offset, uint32_t size, const char *data)
{
    const struct fuse_write_in write = {.offset = offset, .size = size};
    return request_of(FUSE_WRITE, node, &write, sizeof write, data);
}

static guest_request *read_of(uint32_t size)
{
    const struct fuse_read_in read = {.size = size};
    return request_of(FUSE_READ, 2, &read, sizeof read, NULL);
}

static guest_request *joined(guest_request *first, const guest_request *second)
{
    uint8_t *both = pd_arena_alloc(&the.arena, first->fuse.len + second->fuse.len);
    memcpy(both, first->fuse.data, first->fuse.len);
    memcpy(both + first->fuse.len, second->fuse.data, second->fuse.len);
    first->fuse = (ProtobufCBinaryData){first->fuse.len + second->fuse.len, both};
    return first;
}

static void send_on(uint32_t mount, guest_request *request)
{
    Paddock__Internal__V1__RelayVolumesResponse message =
        PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__INIT;
    message.step_case = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__STEP_REQUEST;
    message.request = request;
    request->mount = mount;
    pd_stream_send(the.guest, &message.base);
}

static int ask(uint32_t mount, guest_request *request)
{
    send_on(mount, request);
    return next_error();
}

static int await_error(void)
{
    int error;
    while ((error = next_error()) == UNANSWERED)
        continue;
    return error;
}

static void test_bad_requests_never_reach_the_store(void **state)
{
    (void)state;
    assert_int_equal(ask(2, lookup(1, "f")), ENODEV);
    assert_int_equal(ask(UINT32_MAX, lookup(1, "f")), ENODEV);
    assert_int_equal(ask(READ_ONLY, write_of(2, 0, 1, "x")), EROFS);
    assert_int_equal(ask(READ_ONLY, request_of(FUSE_UNLINK, 1, NULL, 0, "f")), EROFS);
    const char *const names[] = {"", ".", "..", "a/b", NULL};
    for (size_t i = 0; i < PD_COUNT(names); i++)
        assert_int_equal(ask(WRITABLE, lookup(1, names[i])), EINVAL);
    assert_int_equal(ask(WRITABLE, request_of(FUSE_LOOKUP, 1, "no end", 6, NULL)), EINVAL);
    assert_int_equal(ask(WRITABLE, lookup(1, pd_arena_format(&the.arena, "%256d", 0))),
                     ENAMETOOLONG);
    assert_int_equal(ask(WRITABLE, lookup(0, "f")), EINVAL);
    assert_int_equal(ask(WRITABLE, lookup(UINT64_MAX, "f")), EINVAL);
    assert_int_equal(ask(WRITABLE, read_of(PD_MOUNTS_MAX_TRANSFER + 1)), EINVAL);
    assert_int_equal(ask(WRITABLE, write_of(2, 0, 3, "x")), EINVAL);
    assert_int_equal(ask(WRITABLE, write_of(2, INT64_MAX, 1, "x")), EFBIG);
    assert_int_equal(ask(WRITABLE, request_of(UINT32_MAX, 1, NULL, 0, NULL)), ENOSYS);

    assert_int_equal(ask(READ_ONLY, joined(write_of(2, 0, 1, "x"), lookup(2, "f"))), EINVAL);
    assert_int_equal(ask(WRITABLE, joined(write_of(2, 0, 1, "x"), write_of(3, 0, 1, "x"))), EINVAL);
    guest_request *many = write_of(2, 0, 1, "x");
    for (int i = 0; i < PD_MOUNTS_MAX_WRITES; i++)
        joined(many, write_of(2, 0, 1, "x"));
    assert_int_equal(ask(WRITABLE, many), EINVAL);
    guest_request *unslotted = write_of(2, 0, 1, "x");
    unslotted->slot = PD_MOUNTS_SLOTS;
    assert_int_equal(ask(WRITABLE, unslotted), EINVAL);

    assert_int_equal(the.store.batch_calls, 0);
    assert_int_equal(ask(READ_ONLY, lookup(1, "f")), 0);
    assert_int_equal(ask(READ_ONLY, lookup(1, "...")), ENOENT);
}

/* The sanitizers watch the parser, which gets each request in memory of exactly its size. */
static void test_damaged_requests_are_refused_or_well_formed(void **state)
{
    (void)state;
    uint64_t seed = 6;
    unsigned accepted = 0, refused = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t noise[120];
        for (size_t i = 0; i < sizeof noise; i++)
            noise[i] = next_random(&seed) % 3 ? 0 : (uint8_t)next_random(&seed);
        guest_request *request = request_of((uint32_t)(next_random(&seed) % 50), 1, noise,
                                            next_random(&seed) % sizeof noise, "name");
        if (round % 4 == 0)
            request->fuse.data[next_random(&seed) % 8] ^= (uint8_t)next_random(&seed);
        request->fuse.len -= round % 5 ? 0 : next_random(&seed) % request->fuse.len;
        pd_autofree uint8_t *exact = pd_alloc(request->fuse.len);
        request->fuse.data = memcpy(exact, request->fuse.data, request->fuse.len);
        translation asked;
        if (translate_request(request, &the.arena, &asked) == 0) {
            pd_autobuffer pd_buffer encoded = {0};
            pd_message_encode(&asked.batch->base, &encoded);
            assert_int_equal(asked.batch->n_operations, 1);
            assert_in_range(encoded.length, 1, 2 * request->fuse.len);
            assert_in_range(asked.room, 0, PD_MOUNTS_MAX_TRANSFER);
            accepted++;
        } else {
            refused++;
        }
        pd_arena_done(&the.arena);
    }
    assert_true(accepted > 1000 && refused > 1000);
}

static void test_a_flood_has_a_few_calls_in_the_store(void **state)
{
    (void)state;
    the.store.batch_error = (pd_error){PD_UNAVAILABLE};
    for (int i = 0; i < 100; i++)
        send_on(WRITABLE, lookup(1, "f"));
    size_t sent = pd_stream_backlog(the.guest);
    assert_int_equal(next_error(), UNANSWERED);
    assert_in_range(pd_stream_backlog(the.guest), sent * (100 - PD_MOUNTS_SLOTS) / 100, sent - 1);
    the.store.batch_error.code = PD_OK;
    for (int i = 0; i < 100; i++)
        assert_int_equal(await_error(), 0);
}

static void test_a_guest_that_takes_no_answers_gets_no_more(void **state)
{
    (void)state;
    memory_volume_write(mock_store_volume(&the.store, "data"), "f",
                        pd_arena_format(&the.arena, "%*d", PD_MOUNTS_MAX_TRANSFER, 0));
    for (int i = 0; i < 100; i++)
        send_on(WRITABLE, read_of(PD_MOUNTS_MAX_TRANSFER));
    settle();
    assert_in_range(the.store.read_batches, 1, PD_MOUNTS_SLOTS);
}

static void test_writes_to_one_file_run_in_their_order(void **state)
{
    (void)state;
    the.store.lose_answers = true;
    send_on(WRITABLE, write_of(2, 0, 4, "1111"));
    guest_request *second = write_of(2, 0, 2, "22");
    second->slot = 1;
    send_on(WRITABLE, second);
    while (the.store.repeats == 0)
        settle();
    assert_int_equal(the.store.write_batches, 1);
    the.store.lose_answers = false;
    assert_int_equal(await_error(), 0);
    assert_int_equal(await_error(), 0);
    assert_string_equal(memory_volume_read(mock_store_volume(&the.store, "data"), "f"), "2211");
}

static void test_an_oversized_message_ends_the_call(void **state)
{
    (void)state;
    pd_stream *holding = volume_relay_hold(the.relay, true);
    assert_int_equal(ask(WRITABLE, lookup(1, pd_arena_format(&the.arena, "%*d", 2 << 20, 0))),
                     UNANSWERED);
    assert_non_null(pd_stream_status(the.guest));
    assert_contains(pd_stream_status(holding)->message, "over the limit");
    pd_stream_cancel(holding);
}

static void test_a_guest_cannot_choose_the_status_of_a_start(void **state)
{
    (void)state;
    pd_stream *mounting = volume_relay_await_mounts(the.relay);
    pd_stream_close(pd_take(the.guest), &(pd_error){PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND});
    settle();
    assert_int_equal(pd_stream_status(mounting)->code, PD_INTERNAL);
    assert_string_equal(pd_stream_status(mounting)->reason, "");
    pd_stream_cancel(mounting);
}

static void test_a_create_that_loses_a_race_looks_again(void **state)
{
    (void)state;
    struct fuse_create_in create = {.flags = O_CREAT};
    assert_int_equal(ask(WRITABLE, request_of(FUSE_CREATE, 1, &create, sizeof create, "f")),
                     ESTALE);
    create.flags |= O_EXCL;
    assert_int_equal(ask(WRITABLE, request_of(FUSE_CREATE, 1, &create, sizeof create, "f")),
                     EEXIST);
}

static void test_final_failures_become_errors(void **state)
{
    (void)state;
    const struct {
        pd_error cause;
        int error;
    } cases[] = {
        {{PD_NOT_FOUND, PD_REASON_VOLUME_NOT_FOUND}, ESTALE},
        {{PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION}, EIO},
        {{PD_RESOURCE_EXHAUSTED, PD_REASON_STORE_FULL}, ENOSPC},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        the.store.batch_error = cases[i].cause;
        assert_int_equal(ask(WRITABLE, lookup(1, "f")), cases[i].error);
    }
}

static void test_a_grant_is_kept_renewed_and_lost(void **state)
{
    (void)state;
    assert_int_equal(ask(WRITABLE, lookup(1, "f")), 0);
    the.store.grant_error = (pd_error){PD_UNAVAILABLE};
    assert_int_equal(ask(WRITABLE, lookup(1, "f")), 0);
    assert_int_equal(the.store.grant_calls, 1);

    the.store.batch_error = (pd_error){PD_UNAUTHENTICATED};
    assert_int_equal(ask(WRITABLE, lookup(1, "f")), UNANSWERED);
    while (the.store.grant_calls < 3)
        settle();
    the.store.grant_error.code = the.store.batch_error.code = PD_OK;
    assert_int_equal(await_error(), 0);

    the.store.grant_error = (pd_error){PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION};
    assert_int_equal(ask(READ_ONLY, lookup(1, "f")), EIO);
}

static void test_plans_are_checked(void **state)
{
    (void)state;
    Paddock__V1__VolumeMount *mounts[] = {mount_of("data", "/a", false), mount_of("", "/a", false),
                                          mount_of("data", "a", false),
                                          mount_of("data", "/", false)};
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(mounts); i++)
        assert_int_equal(volume_plan_check(&(volume_plan){{0}, &mounts[i], 1}, &err), i ? -1 : 0);
    assert_int_equal(volume_plan_check(&(volume_plan){{0}, mounts, PD_MOUNTS_MAX + 1}, &err), -1);
    assert_contains(err.message, "at most 16");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_bad_requests_never_reach_the_store),
        TEST(test_damaged_requests_are_refused_or_well_formed),
        TEST(test_a_flood_has_a_few_calls_in_the_store),
        TEST(test_a_guest_that_takes_no_answers_gets_no_more),
        TEST(test_writes_to_one_file_run_in_their_order),
        TEST(test_an_oversized_message_ends_the_call),
        TEST(test_a_guest_cannot_choose_the_status_of_a_start),
        TEST(test_a_create_that_loses_a_race_looks_again),
        TEST(test_final_failures_become_errors),
        TEST(test_a_grant_is_kept_renewed_and_lost),
        TEST(test_plans_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
