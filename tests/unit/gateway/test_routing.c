#include "common/base/reason.h"
#include "common/json/json.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/v1/files.methods.h"
#include "paddock/v1/processes.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "tests/unit/gateway/stage.h"

#define STATE(name) PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_##name

static const pd_error stale_route = {PD_NOT_FOUND, PD_REASON_STALE_ROUTE, "not here"};

static pd_stream *stat_mine(struct stage *stage, const char *secret)
{
    return stage_ask(stage, &pd_method_stat_file, secret, "mine");
}

static pd_stream *accept_call_of(struct stage *stage, const pd_method *method)
{
    pd_stream *backend = stage_accept(stage);
    assert_string_equal(stage->relayed_method->name, method->name);
    return backend;
}

static void answer(pd_stream *backend)
{
    pd_stream_send_bytes(backend, &(pd_buffer){0});
    pd_stream_close(backend, NULL);
}

static void expect_success(struct stage *stage, const pd_method *method, pd_stream *call)
{
    answer(accept_call_of(stage, method));
    assert_string_equal(stage_outcome(stage, call).message, "");
}

static void turn_away(struct stage *stage, const pd_error *status)
{
    stage_until(stage, stage->relayed);
    pd_stream_close(pd_take(stage->relayed), status);
}

static void pause_mine(struct stage *stage, bool wakes)
{
    stage->state = STATE(PAUSED);
    stage->wakes = wakes;
}

static void finish_waking(struct stage *stage, pd_stream *waking)
{
    stage->state = STATE(RUNNING);
    stage->wakes = false;
    answer(waking);
}

static void a_call_that_is_turned_away_unread_is_sent_again(void **state)
{
    struct stage *stage = *state;
    /* More calls than may be open, to show that a retry is not counted as another. */
    for (int i = 0; i <= STAGE_OPEN_CALLS; i++) {
        pd_stream *call = stat_mine(stage, TOKEN);
        turn_away(stage, &stale_route);
        turn_away(stage, &(pd_error){PD_UNAUTHENTICATED});
        expect_success(stage, &pd_method_stat_file, call);
    }
    assert_int_equal(stage->sandbox_lookups, 1 + 2 * (STAGE_OPEN_CALLS + 1));
}

static void a_call_that_may_have_been_read_is_not(void **state)
{
    static const pd_error failures[] = {
        {PD_UNAVAILABLE},
        {PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND},
        {PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING},
    };
    struct stage *stage = *state;
    for (size_t i = 0; i < PD_COUNT(failures); i++) {
        pd_stream *call = stat_mine(stage, KEY);
        turn_away(stage, &failures[i]);
        assert_int_equal(stage_outcome(stage, call).code, failures[i].code);
    }
    pd_stream *call = stage_ask(stage, &pd_method_read_file, KEY, "mine");
    pd_stream *backend = stage_accept(stage);
    pd_stream_send_bytes(backend, &(pd_buffer){0});
    pd_stream_close(backend, &stale_route);
    assert_string_equal(stage_outcome(stage, call).reason, PD_REASON_SANDBOX_NOT_RUNNING);
}

/* A message of any type: `size` bytes of `filler` in a field that none has. */
static pd_buffer padding(size_t size, uint8_t filler)
{
    pd_buffer message = {0};
    pd_buffer_append_text(&message, "\xfa\x7f");
    size_t rest = size;
    for (; rest >= 0x80; rest >>= 7)
        pd_buffer_append(&message, &(uint8_t){rest | 0x80}, 1);
    pd_buffer_append(&message, &(uint8_t){rest}, 1);
    memset(pd_buffer_reserve(&message, size), filler, size);
    pd_buffer_commit(&message, size);
    return message;
}

static void send_padding(pd_stream *stream, size_t size, uint8_t filler)
{
    pd_buffer message = padding(size, filler);
    pd_stream_send_bytes(stream, &message);
}

static void an_upload_that_is_sent_again_arrives_whole(void **state)
{
    enum { COUNT = 100 };
    struct stage *stage = *state;
    pd_stream *call = stage_ask(stage, &pd_method_write_file, KEY, "mine");
    for (int i = 0; i < COUNT; i++)
        send_padding(call, PD_CHUNK_SIZE, i);
    pd_stream_end(call);
    stage_until(stage, stage->relayed && pd_stream_unread(stage->relayed) > PD_CHUNK_SIZE);
    turn_away(stage, &stale_route);

    pd_stream *backend = stage_accept(stage);
    pd_autobuffer pd_buffer message = {0};
    pd_stream_event event;
    for (int i = 0; i < COUNT; i++) {
        pd_autobuffer pd_buffer expected = padding(PD_CHUNK_SIZE, i);
        stage_until(stage, pd_stream_receive_bytes(backend, &message) != PD_STREAM_WAIT);
        assert_int_equal(message.length, expected.length);
        assert_memory_equal(message.data, expected.data, expected.length);
    }
    stage_until(stage, (event = pd_stream_receive_bytes(backend, &message)) != PD_STREAM_WAIT);
    assert_int_equal(event, PD_STREAM_END);
    answer(backend);
    assert_int_equal(stage_outcome(stage, call).code, PD_OK);
}

static void a_kept_route_does_not_hide_a_pause(void **state)
{
    struct stage *stage = *state;
    expect_success(stage, &pd_method_stat_file, stat_mine(stage, KEY));
    pause_mine(stage, false);
    pd_stream *call = stat_mine(stage, KEY);
    turn_away(stage, &stale_route);
    pd_error status = stage_outcome(stage, call);
    assert_string_equal(status.reason, PD_REASON_SANDBOX_NOT_RUNNING);
    assert_contains(status.message, "is paused");

    stage->state = STATE(RUNNING);
    expect_success(stage, &pd_method_stat_file, stat_mine(stage, KEY));
}

static void a_pause_through_this_gateway_ends_the_route(void **state)
{
    struct stage *stage = *state;
    expect_success(stage, &pd_method_stat_file, stat_mine(stage, KEY));
    expect_success(stage, &pd_method_pause_sandbox,
                   stage_ask(stage, &pd_method_pause_sandbox, KEY, "mine"));
    pause_mine(stage, false);
    assert_contains(stage_outcome(stage, stat_mine(stage, KEY)).message, "is paused");
}

static void a_call_wakes_its_sandbox_and_waits_until_it_runs(void **state)
{
    struct stage *stage = *state;
    pause_mine(stage, true);
    pd_stream *call = stat_mine(stage, TOKEN);
    finish_waking(stage, accept_call_of(stage, &pd_method_wake_sandbox));
    stage->state = STATE(STARTING);
    stage_until(stage, stage->sandbox_lookups >= 3);
    stage->state = STATE(RUNNING);
    expect_success(stage, &pd_method_stat_file, call);
}

static void only_an_authorized_call_wakes(void **state)
{
    struct stage *stage = *state;
    pause_mine(stage, true);
    assert_int_equal(stage_outcome(stage, stat_mine(stage, OTHER_TOKEN)).code, PD_UNAUTHENTICATED);
    assert_int_equal(stage_outcome(stage, stat_mine(stage, OTHER_KEY)).code, PD_UNAUTHENTICATED);
    assert_null(stage->relayed);
}

static void a_wake_may_fail_or_outlast_its_callers(void **state)
{
    struct stage *stage = *state;
    pause_mine(stage, true);
    pd_stream *call = stat_mine(stage, KEY);
    turn_away(stage, &(pd_error){PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY, "no room"});
    pd_error status = stage_outcome(stage, call);
    assert_string_equal(status.reason, PD_REASON_NO_CAPACITY);
    assert_string_equal(status.message, "cannot wake sandbox 'mine': no room");

    call = dispatcher_open(stage->dispatcher, &pd_method_stat_file,
                           &(struct credentials){KEY, "::1"}, 0);
    send_sandbox_id(call, &pd_method_stat_file, "mine");
    pd_stream *waking = accept_call_of(stage, &pd_method_wake_sandbox);
    pd_stream_cancel(call);
    finish_waking(stage, waking);
    expect_success(stage, &pd_method_stat_file, stat_mine(stage, KEY));
}

static int count_ended(pd_stream *const calls[STAGE_OPEN_CALLS])
{
    int count = 0;
    for (size_t i = 0; i < STAGE_OPEN_CALLS; i++)
        count += pd_stream_status(calls[i]) != NULL;
    return count;
}

static void the_heaviest_calls_of_a_tenant_that_holds_too_much_are_ended(void **state)
{
    struct stage *stage = *state;
    pd_stream *calls[STAGE_OPEN_CALLS], *backends[STAGE_OPEN_CALLS];
    for (size_t i = 0; i < STAGE_OPEN_CALLS; i++) {
        calls[i] = dispatcher_open(stage->dispatcher, &pd_method_read_file,
                                   &(struct credentials){KEY, "::1"}, 0);
        send_sandbox_id(calls[i], &pd_method_read_file, "mine");
        backends[i] = stage_accept(stage);
        /* Nobody reads. The first call is light, and the limit has room for one of the others. */
        for (int sent = 0; sent < 4; sent++)
            send_padding(backends[i], i == 0 ? PD_CHUNK_SIZE : 3 * PD_MIB, 0);
    }
    stage_until(stage, count_ended(calls) >= 2);
    assert_null(pd_stream_status(calls[0]));
    for (size_t i = 0; i < STAGE_OPEN_CALLS; i++) {
        if (pd_stream_status(calls[i]))
            assert_string_equal(pd_stream_status(calls[i])->reason, PD_REASON_RATE_LIMITED);
        pd_stream_cancel(calls[i]);
        pd_stream_cancel(backends[i]);
    }
}

static const pd_error moved = {PD_UNAVAILABLE, PD_REASON_SANDBOX_MOVED, "it has moved"};

static void send_event(struct stage *stage, pd_stream *backend, const char *event)
{
    const char *json = pd_arena_format(&stage->arena, "{\"event\":%s}", event);
    ProtobufCMessage *response;
    pd_assert(pd_json_decode(pd_method_start_process.response, json, strlen(json),
                             PD_JSON_REFUSE_UNKNOWN, &stage->arena, &response, NULL) == 0);
    pd_stream_send(backend, response);
}

static const char *next_json(struct stage *stage, pd_stream *stream,
                             const ProtobufCMessageDescriptor *type)
{
    ProtobufCMessage *message = NULL;
    stage_until(stage, pd_stream_receive(stream, type, &stage->arena, &message) != PD_STREAM_WAIT);
    assert_non_null(message);
    pd_autobuffer pd_buffer json = {0};
    pd_json_encode(message, 0, &json);
    return pd_arena_strdup(&stage->arena, pd_buffer_text(&json));
}

static void a_process_stream_follows_its_sandbox_to_other_hosts(void **state)
{
    struct stage *stage = *state;
    const ProtobufCMessageDescriptor *events = pd_method_start_process.response;
    pd_stream *call = stage_ask(stage, &pd_method_start_process, TOKEN, "mine");
    pd_stream *backend = stage_accept(stage);
    send_event(stage, backend, "{\"started\":{\"pid\":7}}");
    assert_contains(next_json(stage, call, events), "started");
    for (int offset = 1; offset <= 2; offset++) {
        const char *place = pd_arena_format(&stage->arena, "\"nextOffset\":\"%d\"", offset);
        send_event(stage, backend,
                   pd_arena_format(&stage->arena, "{\"stdoutData\":\"YQ==\",%s}", place));
        assert_contains(next_json(stage, call, events), place);
        pause_mine(stage, true);
        pd_stream_close(backend, &moved);
        finish_waking(stage, accept_call_of(stage, &pd_method_wake_sandbox));
        stage_until(stage, stage->relayed);
        backend = pd_take(stage->relayed);
        assert_string_equal(stage->relayed_method->name, "AttachProcess");
        assert_string_equal(
            next_json(stage, backend, pd_method_attach_process.request),
            pd_arena_format(&stage->arena,
                            "{\"sandboxId\":\"mine\",\"process\":{\"pid\":7},\"offset\":\"%d\"}",
                            offset));
        send_event(stage, backend, "{\"started\":{\"pid\":7}}");
    }
    send_event(stage, backend, "{\"exited\":{}}");
    assert_contains(next_json(stage, call, events), "exited");
    pd_stream_close(backend, &moved);
    assert_int_equal(stage_outcome(stage, call).code, PD_OK);
}

static void any_other_call_that_a_move_cuts_is_left_to_its_client(void **state)
{
    struct stage *stage = *state;
    const pd_method *methods[] = {&pd_method_read_file, &pd_method_start_process};
    for (size_t i = 0; i < PD_COUNT(methods); i++) {
        pd_stream *call = stage_ask(stage, methods[i], KEY, "mine");
        turn_away(stage, &moved);
        pd_error outcome = stage_outcome(stage, call);
        assert_int_equal(outcome.code, PD_UNAVAILABLE);
        assert_string_equal(outcome.reason, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        stage_test(a_call_that_is_turned_away_unread_is_sent_again),
        stage_test(a_call_that_may_have_been_read_is_not),
        stage_test(an_upload_that_is_sent_again_arrives_whole),
        stage_test(a_kept_route_does_not_hide_a_pause),
        stage_test(a_pause_through_this_gateway_ends_the_route),
        stage_test(a_call_wakes_its_sandbox_and_waits_until_it_runs),
        stage_test(a_process_stream_follows_its_sandbox_to_other_hosts),
        stage_test(any_other_call_that_a_move_cuts_is_left_to_its_client),
        stage_test(only_an_authorized_call_wakes),
        stage_test(a_wake_may_fail_or_outlast_its_callers),
        stage_test(the_heaviest_calls_of_a_tenant_that_holds_too_much_are_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
