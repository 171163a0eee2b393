#include "common/stream/pump.h"
#include "common/stream/unary.h"
#include "google/protobuf/wrappers.pb-c.h"
#include "tests/unit/unit.h"

/* A caller and a callee with a pump between them. */
struct line {
    pd_loop *loop;
    pd_stream *caller, *callee;
};

static struct line line_new(const pd_pump_hooks *hooks)
{
    struct line line = {pd_loop_new()};
    pd_stream *incoming, *outgoing;
    pd_stream_pair(line.loop, &line.caller, &incoming);
    pd_stream_pair(line.loop, &outgoing, &line.callee);
    pd_pump(incoming, outgoing, hooks);
    return line;
}

static void line_done(struct line *line)
{
    pd_stream_cancel(line->caller);
    pd_stream_cancel(line->callee);
    pd_loop_free(line->loop);
}

static void settle(const struct line *line)
{
    uv_run(pd_loop_uv(line->loop), UV_RUN_NOWAIT);
}

static void send_chunk(pd_stream *stream, uint8_t mark)
{
    pd_buffer chunk = {0};
    memset(pd_buffer_reserve(&chunk, PD_CHUNK_SIZE), mark, PD_CHUNK_SIZE);
    pd_buffer_commit(&chunk, PD_CHUNK_SIZE);
    pd_stream_send_bytes(stream, &chunk);
}

static void a_slow_reader_holds_up_the_writer_and_misses_nothing(void **state)
{
    (void)state;
    pd_cleanup(line_done) struct line line = line_new(NULL);
    uint8_t sent = 0;
    for (; pd_stream_writable(line.callee) && sent < 100; settle(&line))
        send_chunk(line.callee, sent++);
    assert_in_range(sent, 2, 4);
    pd_stream_close(pd_take(line.callee), &(pd_error){PD_DATA_LOSS, .message = "late"});

    pd_autobuffer pd_buffer message = {0};
    for (uint8_t expected = 0; expected < sent; expected++, settle(&line)) {
        assert_int_equal(pd_stream_receive_bytes(line.caller, &message), PD_STREAM_MESSAGE);
        assert_int_equal(message.data[0], expected);
    }
    assert_int_equal(pd_stream_receive_bytes(line.caller, &message), PD_STREAM_CLOSED);
    assert_string_equal(pd_stream_status(line.caller)->message, "late");
}

static void an_end_passes_and_a_cancel_is_not_taken_for_one(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer message = {0};
    pd_cleanup(line_done) struct line ended = line_new(NULL);
    pd_stream_end(ended.caller);
    settle(&ended);
    assert_int_equal(pd_stream_receive_bytes(ended.callee, &message), PD_STREAM_END);

    pd_cleanup(line_done) struct line cancelled = line_new(NULL);
    pd_stream_cancel(pd_take(cancelled.caller));
    settle(&cancelled);
    assert_int_equal(pd_stream_receive_bytes(cancelled.callee, &message), PD_STREAM_CLOSED);
    assert_int_equal(pd_stream_status(cancelled.callee)->code, PD_CANCELLED);
}

static int refuse(void *user, pd_buffer *message, pd_error *err)
{
    (void)user;
    (void)message;
    return pd_fail(err, PD_PERMISSION_DENIED, "refused");
}

static void a_hook_that_fails_ends_both_calls(void **state)
{
    (void)state;
    pd_cleanup(line_done) struct line line = line_new(&(pd_pump_hooks){.request = refuse});
    send_chunk(line.caller, 0);
    settle(&line);
    assert_null(pd_stream_peek(line.callee));
    assert_int_equal(pd_stream_status(line.callee)->code, PD_CANCELLED);
    assert_int_equal(pd_stream_status(line.caller)->code, PD_PERMISSION_DENIED);
}

static void keep_code(void *user, const void *response, const pd_error *err)
{
    *(int *)user = response ? PD_OK : (int)err->code;
}

/* The outcome of a unary call that gets this many responses, or no answer for -1. */
static int unary_outcome(int responses)
{
    static const Google__Protobuf__BoolValue value = GOOGLE__PROTOBUF__BOOL_VALUE__INIT;
    pd_cleanup(line_done) struct line line = line_new(NULL);
    int code = -1;
    pd_unary_start(pd_take(line.caller), &value.base, value.base.descriptor, responses < 0,
                   keep_code, &code);
    for (int i = 0; i < responses; i++)
        pd_stream_send(line.callee, &value.base);
    if (responses >= 0)
        pd_stream_close(pd_take(line.callee), NULL);
    while (code < 0)
        settle(&line);
    return code;
}

static void a_unary_call_needs_exactly_one_response_in_time(void **state)
{
    (void)state;
    assert_int_equal(unary_outcome(1), PD_OK);
    assert_int_equal(unary_outcome(0), PD_INTERNAL);
    assert_int_equal(unary_outcome(2), PD_INTERNAL);
    assert_int_equal(unary_outcome(-1), PD_DEADLINE_EXCEEDED);
}

static bool read_flag(void *flag)
{
    return *(bool *)flag;
}

static void a_callee_that_only_ends_is_closed_for(void **state)
{
    (void)state;
    for (int way = 0; way < 2; way++) {
        bool at_once = way;
        struct line line = line_new(&(pd_pump_hooks){.end_closes = read_flag, .user = &at_once});
        send_chunk(line.callee, 1);
        pd_stream_end(line.callee);
        settle(&line);
        assert_int_equal(pd_stream_status(line.caller) != NULL, at_once);
        pd_stream_end(line.caller);
        settle(&line);
        assert_non_null(pd_stream_status(line.caller));
        assert_int_equal(pd_stream_status(line.caller)->code, PD_OK);
        assert_non_null(pd_stream_peek(line.caller));
        line_done(&line);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_reader_holds_up_the_writer_and_misses_nothing),
        cmocka_unit_test(an_end_passes_and_a_cancel_is_not_taken_for_one),
        cmocka_unit_test(a_hook_that_fails_ends_both_calls),
        cmocka_unit_test(a_callee_that_only_ends_is_closed_for),
        cmocka_unit_test(a_unary_call_needs_exactly_one_response_in_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
