/* Calls between two honest sides, over a wire that gets cut. */
#include "common/channel/frame.h"
#include "tests/unit/channel/rig.h"
#include "tests/unit/unit.h"

/* An echo call whose messages follow from its seed. */
struct caller {
    pd_stream *stream;
    uint64_t send_seed;
    uint64_t check_seed;
    unsigned to_send;
    unsigned to_check;
};

static pd_buffer next_message(uint64_t *seed)
{
    size_t bound = (size_t)1 << next_random(seed) % 19;
    size_t length = next_random(seed) % bound;
    pd_buffer message = {0};
    uint8_t *bytes = pd_buffer_reserve(&message, length + sizeof(uint64_t));
    for (size_t i = 0; i < length; i += sizeof(uint64_t))
        memcpy(bytes + i, &(uint64_t){next_random(seed)}, sizeof(uint64_t));
    pd_buffer_commit(&message, length);
    return message;
}

static struct caller caller_start(struct rig *rig, unsigned messages)
{
    uint64_t seed = next_random(&rig->seed);
    return (struct caller){pd_channel_call(rig->host, &echo_method), seed, seed, messages,
                           messages};
}

static void caller_send(struct caller *caller)
{
    for (; caller->to_send > 0 && pd_stream_writable(caller->stream); caller->to_send--) {
        pd_buffer message = next_message(&caller->send_seed);
        pd_stream_send_bytes(caller->stream, &message);
    }
    if (caller->to_send == 0)
        pd_stream_end(caller->stream);
}

/* Returns whether the call goes on. */
static bool caller_step(struct caller *caller)
{
    if (!caller->stream)
        return false;
    caller_send(caller);
    pd_autobuffer pd_buffer message = {0};
    pd_stream_event event = pd_stream_receive_bytes(caller->stream, &message);
    if (event == PD_STREAM_MESSAGE) {
        pd_autobuffer pd_buffer expected = next_message(&caller->check_seed);
        assert_int_equal(message.length, expected.length);
        assert_true(message.length == 0 || !memcmp(message.data, expected.data, message.length));
        caller->to_check--;
    } else if (event == PD_STREAM_CLOSED) {
        const pd_error *status = pd_stream_status(caller->stream);
        assert_string_equal(status->message, echo_status.message);
        assert_string_equal(status->reason, echo_status.reason);
        assert_int_equal(status->code, echo_status.code);
        assert_int_equal(caller->to_check, 0);
        pd_stream_close(pd_take(caller->stream), NULL);
    }
    return caller->stream != NULL;
}

static void echo(struct rig *rig, unsigned messages)
{
    struct caller caller = caller_start(rig, messages);
    while (caller_step(&caller))
        rig_step(rig);
}

/* As with virtio-serial: the guest has got some of what was sent, and sees no hang-up. */
static void reconnect_unnoticed(struct rig *rig)
{
    pd_buffer stale = pd_buffer_take(&rig->for_host);
    pd_buffer_done(&rig->for_guest);
    rig_connect_host(rig);
    pd_buffer_consume(&stale, next_random(&rig->seed) % (stale.length + 1));
    rig->for_host = stale;
}

static void cut(struct rig *rig)
{
    if (next_random(&rig->seed) % 2) {
        reconnect_unnoticed(rig);
    } else {
        rig_connect_host(rig);
        rig_connect_guest(rig);
    }
}

static void test_calls_survive_cuts_at_random_offsets(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct rig rig;
        rig_init(&rig, seed, 0);
        struct caller callers[5];
        for (size_t i = 0; i < PD_COUNT(callers); i++)
            callers[i] = caller_start(&rig, 40);
        unsigned cuts = 0;
        for (bool busy = true; busy; rig_step(&rig)) {
            busy = false;
            for (size_t i = 0; i < PD_COUNT(callers); i++)
                busy |= caller_step(&callers[i]);
            if (cuts < 15 && next_random(&rig.seed) % 30 == 0) {
                cuts++;
                cut(&rig);
            }
        }
        assert_true(cuts > 0);
        assert_int_equal(rig.failure.code, PD_OK);
        rig_done(&rig);
    }
}

/* Gives the guest only the first `length` bytes that a new session sends. */
static bool start_cut_session(struct rig *rig, size_t length, size_t message_size)
{
    rig_new_host(rig, 0);
    reconnect_unnoticed(rig);
    pd_stream *stream = pd_channel_call(rig->host, &echo_method);
    pd_buffer message = {0};
    memset(pd_buffer_reserve(&message, message_size), 'x', message_size);
    pd_buffer_commit(&message, message_size);
    pd_stream_send_bytes(stream, &message);
    rig_spin(rig);
    wire_fill(rig->to_host, &rig->for_guest);
    bool is_whole = length >= rig->for_guest.length;
    wire_drain(rig->to_guest, &rig->for_guest, length);
    rig_spin(rig);
    pd_stream_cancel(stream);
    return !is_whole;
}

static void test_a_new_session_recovers_from_a_cut_at_every_offset(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, 1, 0);
    for (size_t length = 0; start_cut_session(&rig, length, 10); length++) {
        rig_new_host(&rig, 0);
        reconnect_unnoticed(&rig);
        echo(&rig, 1);
        assert_int_equal(rig.open_calls, 0);
    }
    rig_done(&rig);
}

static void test_a_short_session_gets_past_the_rest_of_a_long_frame(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, 1, 0);
    assert_true(start_cut_session(&rig, 200, PD_FRAME_MAX_PAYLOAD));
    rig_new_host(&rig, 0);
    reconnect_unnoticed(&rig);
    echo(&rig, 0);
    rig_done(&rig);
}

static void test_calls_go_out_right_behind_the_greeting(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, 1, 0);
    start_cut_session(&rig, SIZE_MAX, 10);
    assert_int_equal(rig.open_calls, 1);
    rig_done(&rig);
}

static void test_a_stalled_call_is_bounded_and_blocks_no_other(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, 2, 0);
    struct caller stalled = caller_start(&rig, 600);
    for (int i = 0; i < 2000; i++, rig_step(&rig))
        caller_send(&stalled);
    assert_true(stalled.to_send > 400);
    echo(&rig, 100);
    while (caller_step(&stalled))
        rig_step(&rig);
    rig_done(&rig);
}

static void test_cancelling_reaches_the_guest_and_frees_the_slot(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, 3, 0);
    pd_stream *streams[PD_CHANNEL_MAX_CALLS];
    for (size_t i = 0; i < PD_COUNT(streams); i++)
        streams[i] = pd_channel_call(rig.host, &echo_method);
    pd_stream *refused = pd_channel_call(rig.host, &echo_method);
    assert_int_equal(pd_stream_status(refused)->code, PD_RESOURCE_EXHAUSTED);
    pd_stream_cancel(refused);
    while (rig.open_calls < PD_COUNT(streams))
        rig_step(&rig);
    for (size_t i = 0; i < PD_COUNT(streams); i++)
        pd_stream_cancel(streams[i]);
    for (int i = 0; i < 200 || rig.open_calls > 0; i++)
        rig_step(&rig);
    echo(&rig, 3);
    rig_done(&rig);
}

static pd_code echo_one_of_size(struct rig *rig, size_t size, size_t *returned)
{
    pd_stream *stream = pd_channel_call(rig->host, &echo_method);
    pd_autobuffer pd_buffer message = {0};
    memset(pd_buffer_reserve(&message, size), 'x', size);
    pd_buffer_commit(&message, size);
    pd_stream_send_bytes(stream, &message);
    pd_stream_end(stream);
    while (pd_stream_receive_bytes(stream, &message) != PD_STREAM_CLOSED)
        rig_step(rig);
    *returned = message.length;
    pd_code code = pd_stream_status(stream)->code;
    pd_stream_close(stream, NULL);
    return code;
}

static void test_only_a_message_over_the_limit_fails_its_call(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, 4, 0);
    size_t returned;
    assert_int_equal(echo_one_of_size(&rig, PD_MAX_MESSAGE + 1, &returned), PD_RESOURCE_EXHAUSTED);
    assert_int_equal(echo_one_of_size(&rig, PD_MAX_MESSAGE, &returned), echo_status.code);
    assert_int_equal(returned, PD_MAX_MESSAGE);
    rig_done(&rig);
}

static void test_the_owner_hears_of_a_loss_and_the_call_waits(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, 5, 0);
    struct caller caller = caller_start(&rig, 5);
    pd_close(&rig.to_host);
    while (rig.losses == 0)
        rig_spin(&rig);
    assert_null(pd_stream_status(caller.stream));
    rig_connect_host(&rig);
    while (caller_step(&caller))
        rig_step(&rig);
    assert_int_equal(rig.losses, 1);
    rig_done(&rig);
}

static void test_a_session_that_was_replaced_cannot_resume(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, 6, 0);
    echo(&rig, 3);
    pd_channel *first = pd_take(rig.host);
    pd_channel_detach(first);
    rig_new_host(&rig, 0);
    reconnect_unnoticed(&rig);
    echo(&rig, 3);

    pd_channel_free(rig.host, NULL);
    rig.host = first;
    reconnect_unnoticed(&rig);
    while (rig.failure.code == PD_OK)
        rig_step(&rig);
    assert_contains(rig.failure.message, "no longer knows this session");
    rig_done(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_calls_survive_cuts_at_random_offsets),
        cmocka_unit_test(test_a_new_session_recovers_from_a_cut_at_every_offset),
        cmocka_unit_test(test_a_short_session_gets_past_the_rest_of_a_long_frame),
        cmocka_unit_test(test_calls_go_out_right_behind_the_greeting),
        cmocka_unit_test(test_a_stalled_call_is_bounded_and_blocks_no_other),
        cmocka_unit_test(test_cancelling_reaches_the_guest_and_frees_the_slot),
        cmocka_unit_test(test_only_a_message_over_the_limit_fails_its_call),
        cmocka_unit_test(test_the_owner_hears_of_a_loss_and_the_call_waits),
        cmocka_unit_test(test_a_session_that_was_replaced_cannot_resume),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
