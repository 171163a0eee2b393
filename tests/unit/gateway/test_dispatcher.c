#include "common/base/clock.h"
#include "common/base/reason.h"
#include "grpc/health/v1/health.methods.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/v1/files.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "services/api-gateway/dispatch/limiter.h"
#include "services/api-gateway/dispatch/policy.h"
#include "tests/unit/gateway/stage.h"

static pd_error refusal(struct stage *stage, const char *secret, const char *sandbox_id)
{
    return stage_outcome(stage, stage_ask(stage, &pd_method_stat_file, secret, sandbox_id));
}

/* Has the backend answer a call to "mine" with `count` empty messages and `status`. */
static pd_error answered(struct stage *stage, const char *secret, int count, const pd_error *status)
{
    pd_stream *call = stage_ask(stage, &pd_method_stat_file, secret, "mine");
    pd_stream *backend = stage_accept(stage);
    for (int i = 0; i < count; i++)
        pd_stream_send_bytes(backend, &(pd_buffer){0});
    pd_stream_close(backend, status);
    return stage_outcome(stage, call);
}

static void backends_hear_who_calls_from_the_gateway_alone(void **state)
{
    struct stage *stage = *state;
    assert_int_equal(answered(stage, KEY, 1, NULL).code, PD_OK);
    assert_string_equal(stage->relayed_grant, "grant-for-mine");
    assert_string_equal(stage->relayed_tenant, "");

    pd_stream *call = stage_ask(stage, &pd_method_list_sandboxes, KEY, "");
    pd_stream_cancel(stage_accept(stage));
    stage_outcome(stage, call);
    assert_string_equal(stage->relayed_tenant, "ours");
    assert_string_equal(stage->relayed_grant, "");
}

static void another_tenants_sandbox_looks_like_none(void **state)
{
    struct stage *stage = *state;
    stage->theirs_is_deleted = true;
    pd_error unknown = refusal(stage, KEY, "theirs");
    stage->theirs_is_deleted = false;
    pd_error foreign = refusal(stage, KEY, "theirs");
    assert_int_equal(foreign.code, PD_NOT_FOUND);
    assert_string_equal(foreign.reason, PD_REASON_SANDBOX_NOT_FOUND);
    assert_memory_equal(&foreign, &unknown, sizeof foreign);
    assert_int_equal(refusal(stage, TOKEN, "theirs").code, PD_UNAUTHENTICATED);
}

static void a_later_message_cannot_switch_sandbox(void **state)
{
    struct stage *stage = *state;
    pd_stream *call = stage_ask(stage, &pd_method_write_file, TOKEN, "mine");
    pd_stream *backend = stage_accept(stage);
    send_sandbox_id(call, &pd_method_write_file, "theirs");
    assert_contains(stage_outcome(stage, call).message, "cannot change its sandbox");
    stage_until(stage, pd_stream_status(backend));
    assert_null(pd_stream_peek(backend));
    pd_stream_cancel(backend);
}

static void a_route_is_kept_until_its_host_disowns_it(void **state)
{
    struct stage *stage = *state;
    answered(stage, TOKEN, 1, NULL);
    answered(stage, TOKEN, 0, &(pd_error){PD_NOT_FOUND, PD_REASON_FILE_NOT_FOUND});
    pd_error stale = {PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION};
    assert_int_equal(answered(stage, TOKEN, 0, &stale).code, PD_FAILED_PRECONDITION);
    assert_int_equal(stage->sandbox_lookups, 1);
    answered(stage, TOKEN, 1, NULL);
    assert_int_equal(stage->sandbox_lookups, 2);
}

static void a_new_sandboxs_route_is_fetched_before_it_is_needed(void **state)
{
    struct stage *stage = *state;
    Paddock__V1__Sandbox sandbox = PADDOCK__V1__SANDBOX__INIT;
    Paddock__V1__CreateSandboxResponse response = PADDOCK__V1__CREATE_SANDBOX_RESPONSE__INIT;
    sandbox.id = "mine";
    response.sandbox = &sandbox;
    pd_stream *call = stage_ask(stage, &pd_method_create_sandbox, KEY, "");
    pd_stream *backend = stage_accept(stage);
    pd_stream_send(backend, &response.base);
    pd_stream_close(backend, NULL);
    assert_int_equal(stage_outcome(stage, call).code, PD_OK);
    stage_until(stage, stage->sandbox_lookups == 1);
    answered(stage, KEY, 1, NULL);
    assert_int_equal(stage->sandbox_lookups, 1);
}

static void what_a_sandbox_answers_is_checked(void **state)
{
    struct stage *stage = *state;
    assert_int_equal(answered(stage, TOKEN, 0, NULL).code, PD_INTERNAL);
    assert_int_equal(answered(stage, TOKEN, 2, NULL).code, PD_INTERNAL);
    pd_error odd = {PD_ABORTED, "WHY", "100% \xc3\xa9\r\ngrpc-status: 0"};
    pd_error told = answered(stage, TOKEN, 1, &odd);
    assert_memory_equal(&told, &odd, sizeof odd);

    pd_stream *call = stage_ask(stage, &pd_method_read_file, TOKEN, "mine");
    pd_stream *backend = stage_accept(stage);
    pd_buffer garbage = {0};
    pd_buffer_append_text(&garbage, "\xff\xff");
    pd_stream_send_bytes(backend, &garbage);
    assert_contains(stage_outcome(stage, call).message, "the answer is malformed");
    assert_int_equal(stage_outcome(stage, backend).code, PD_CANCELLED);
}

static void deadlines_and_cancellation_reach_the_host(void **state)
{
    enum { HOUR_MS = 3600000 };
    struct stage *stage = *state;
    pd_stream *call = stage_call(stage, &pd_method_read_file, KEY, HOUR_MS);
    send_sandbox_id(call, &pd_method_read_file, "mine");
    pd_stream *backend = stage_accept(stage);
    assert_in_range(stage->relayed_deadline_ms - pd_monotonic_ms(), HOUR_MS / 2, 2 * HOUR_MS);
    pd_stream_cancel(call);
    assert_int_equal(stage_outcome(stage, backend).code, PD_CANCELLED);

    call = dispatcher_open(stage->dispatcher, &pd_method_read_file,
                           &(struct credentials){KEY, "::1"}, 1);
    assert_int_equal(stage_outcome(stage, call).code, PD_DEADLINE_EXCEEDED);
}

static void open_calls_share_a_lookup_are_limited_and_end_at_shutdown(void **state)
{
    struct stage *stage = *state;
    pd_stream *calls[STAGE_OPEN_CALLS + 1];
    for (size_t i = 0; i < PD_COUNT(calls); i++)
        calls[i] = dispatcher_open(stage->dispatcher, &pd_method_read_file,
                                   &(struct credentials){KEY, "::1"}, 0);
    assert_string_equal(stage_outcome(stage, calls[STAGE_OPEN_CALLS]).reason,
                        PD_REASON_RATE_LIMITED);
    assert_int_equal(stage->key_lookups, 1);
    assert_string_equal(refusal(stage, TOKEN, "mine").reason, PD_REASON_RATE_LIMITED);

    send_sandbox_id(calls[0], &pd_method_read_file, "mine");
    pd_stream *backend = stage_accept(stage);
    dispatcher_stop(stage->dispatcher);
    for (size_t i = 0; i < STAGE_OPEN_CALLS; i++)
        assert_int_equal(stage_outcome(stage, calls[i]).code, PD_UNAVAILABLE);
    assert_int_equal(stage_outcome(stage, backend).code, PD_CANCELLED);
}

static void guessing_is_cut_off_and_known_secrets_go_on(void **state)
{
    struct stage *stage = *state;
    answered(stage, TOKEN, 1, NULL);
    int guesses = 0;
    pd_error status;
    while ((status = refusal(stage, OTHER_KEY, "mine")).code == PD_UNAUTHENTICATED)
        guesses++;
    assert_string_equal(status.reason, PD_REASON_RATE_LIMITED);
    assert_true(guesses >= STAGE_FAILURES_PER_SECOND * LIMITER_BURST_SECONDS);
    assert_int_equal(stage->key_lookups, guesses);
    assert_int_equal(answered(stage, TOKEN, 1, NULL).code, PD_OK);
}

static void a_probe_learns_only_the_state(void **state)
{
    struct stage *stage = *state;
    pd_stream *call = dispatcher_probe_sandbox(stage->dispatcher, "::1");
    send_sandbox_id(call, &pd_method_resolve_sandbox, "mine");
    pd_stream_end(call);
    sandbox_record *sandbox;
    stage_until(stage, pd_stream_status(call));
    assert_int_equal(
        pd_stream_receive(call, pd_method_resolve_sandbox.response, &stage->arena, &sandbox),
        PD_STREAM_MESSAGE);
    assert_int_equal(sandbox->state, PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING);
    assert_true(!*sandbox->access_token && !*sandbox->tenant_id && !sandbox->route);
    pd_stream_cancel(call);
}

static void health_is_open_and_internal_methods_are_not_served(void **state)
{
    struct stage *stage = *state;
    assert_int_equal(stage_outcome(stage, stage_ask(stage, &pd_method_check, "", "")).code, PD_OK);
    pd_stream *call = stage_ask(stage, &pd_method_resolve_sandbox, KEY, "mine");
    assert_int_equal(stage_outcome(stage, call).code, PD_UNIMPLEMENTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        stage_test(backends_hear_who_calls_from_the_gateway_alone),
        stage_test(another_tenants_sandbox_looks_like_none),
        stage_test(a_later_message_cannot_switch_sandbox),
        stage_test(a_route_is_kept_until_its_host_disowns_it),
        stage_test(a_new_sandboxs_route_is_fetched_before_it_is_needed),
        stage_test(what_a_sandbox_answers_is_checked),
        stage_test(deadlines_and_cancellation_reach_the_host),
        stage_test(open_calls_share_a_lookup_are_limited_and_end_at_shutdown),
        stage_test(guessing_is_cut_off_and_known_secrets_go_on),
        stage_test(a_probe_learns_only_the_state),
        stage_test(health_is_open_and_internal_methods_are_not_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
