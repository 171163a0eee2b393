#include "paddock/v1/files.methods.h"
#include "tests/unit/rpc/peers.h"

/* Both ends of one call over a real connection. */
struct call {
    peers *peers;
    pd_rpc_channel *channel;
    pd_stream *caller, *callee;
};

static pd_stream *accepted;

static void keep(pd_rpc_context *context, pd_stream *stream)
{
    (void)context;
    accepted = stream;
}

static struct call open_call(peers *self)
{
    if (!self->address) {
        pd_rpc_server_add_stream(self->server, &pd_method_write_file, keep, NULL);
        peers_listen(self);
    }
    struct call call = {self, peers_connect(self, "api-gateway")};
    call.caller = pd_rpc_open(call.channel, &pd_method_write_file, NULL);
    while (!accepted)
        peers_turn(self);
    call.callee = pd_take(accepted);
    return call;
}

static void call_done(struct call *call)
{
    pd_stream_cancel(call->caller);
    pd_stream_cancel(call->callee);
    pd_rpc_channel_free(call->channel);
}

static void send_number(pd_stream *stream, uint32_t number, size_t size)
{
    pd_buffer message = {0};
    memcpy(memset(pd_buffer_reserve(&message, size), 0, size), &number, sizeof number);
    pd_buffer_commit(&message, size);
    pd_stream_send_bytes(stream, &message);
}

/* Receives numbers from 0 up, and returns how many came before `last`. */
static uint32_t receive_until(peers *self, pd_stream *stream, pd_stream_event last)
{
    pd_autobuffer pd_buffer message = {0};
    for (uint32_t count = 0;;) {
        pd_stream_event event = pd_stream_receive_bytes(stream, &message);
        if (event == PD_STREAM_WAIT) {
            peers_turn(self);
        } else if (event == PD_STREAM_MESSAGE) {
            assert_memory_equal(message.data, &count, sizeof count);
            count++;
        } else {
            assert_int_equal(event, last);
            return count;
        }
    }
}

/* Sends chunks until the stream stays full, and returns how many. */
static uint32_t fill(peers *self, pd_stream *stream)
{
    uint32_t count = 0;
    for (int idle = 0; idle < 100 && count < 1000; idle++, peers_turn(self))
        for (; pd_stream_writable(stream); idle = 0)
            send_number(stream, count++, PD_CHUNK_SIZE);
    return count;
}

static void a_stalled_reader_costs_bounded_memory_in_either_direction(void **state)
{
    pd_cleanup(call_done) struct call call = open_call(*state);
    uint32_t up = fill(*state, call.caller);
    uint32_t down = fill(*state, call.callee);
    assert_in_range(up * PD_CHUNK_SIZE, 1, 2 * PD_MIB);
    assert_in_range(down * PD_CHUNK_SIZE, 1, 2 * PD_MIB);

    pd_stream_end(call.caller);
    assert_int_equal(receive_until(*state, call.callee, PD_STREAM_END), up);
    pd_stream_close(pd_take(call.callee), NULL);
    assert_int_equal(receive_until(*state, call.caller, PD_STREAM_CLOSED), down);
    assert_int_equal(pd_stream_status(call.caller)->code, PD_OK);
}

static void an_error_does_not_overtake_the_messages_before_it(void **state)
{
    pd_cleanup(call_done) struct call call = open_call(*state);
    for (uint32_t i = 0; i < 300; i++)
        send_number(call.callee, i, 1000);
    pd_stream_close(pd_take(call.callee), &(pd_error){PD_DATA_LOSS, "TORN", "it tore"});
    for (int i = 0; i < 500; i++)
        peers_turn(*state);
    assert_int_equal(receive_until(*state, call.caller, PD_STREAM_CLOSED), 300);
    assert_int_equal(pd_stream_status(call.caller)->code, PD_DATA_LOSS);
    assert_string_equal(pd_stream_status(call.caller)->reason, "TORN");
}

static void a_cancelled_upload_never_looks_complete(void **state)
{
    for (int round = 0; round < 30; round++) {
        pd_cleanup(call_done) struct call call = open_call(*state);
        for (uint32_t i = 0; i < (uint32_t)round % 5; i++)
            send_number(call.caller, i, PD_CHUNK_SIZE);
        for (int i = 0; i < round / 3; i++)
            peers_turn(*state);
        pd_stream_cancel(pd_take(call.caller));
        receive_until(*state, call.callee, PD_STREAM_CLOSED);
        assert_int_equal(pd_stream_status(call.callee)->code, PD_CANCELLED);
    }
}

static void a_server_that_stops_ends_its_calls_on_both_sides(void **state)
{
    peers *self = *state;
    pd_cleanup(call_done) struct call call = open_call(self);
    pd_rpc_server_free(pd_take(self->server));
    assert_non_null(pd_stream_status(call.callee));
    receive_until(self, call.caller, PD_STREAM_CLOSED);
    assert_int_equal(pd_stream_status(call.caller)->code, PD_UNAVAILABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_with_peers(a_stalled_reader_costs_bounded_memory_in_either_direction),
        cmocka_unit_test_with_peers(an_error_does_not_overtake_the_messages_before_it),
        cmocka_unit_test_with_peers(a_cancelled_upload_never_looks_complete),
        cmocka_unit_test_with_peers(a_server_that_stops_ends_its_calls_on_both_sides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
