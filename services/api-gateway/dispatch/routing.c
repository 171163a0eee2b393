/* A call looks its sandbox up, is authorized against what it finds, and only then acts on the
 * sandbox's state. Waking it, waiting for it to start, saving it before a command and being turned
 * away by a host are detours, after each of which the call begins here again. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "paddock/internal/v1/trail.methods.h"
#include "paddock/v1/processes.methods.h"
#include "services/api-gateway/dispatch/call.h"

enum { MAX_SANDBOX_ID = 63, SNAPSHOT_TIMEOUT_MS = 600000 };

static void start_again(void *user)
{
    struct call *call = user;
    pd_error err;
    if (routing_start(call, &err) < 0)
        call_fail(call, &err);
}

bool routing_retry(struct call *call)
{
    int64_t delay_ms = policy_detour_delay_ms(call->detours++);
    if (delay_ms < 0)
        return false;
    cache_drop(call->dispatcher->sandboxes, call->sandbox_id);
    if (!call->detour_timer)
        call->detour_timer = pd_timer_new(call->dispatcher->loop, start_again, call);
    pd_timer_start(call->detour_timer, delay_ms);
    return true;
}

static void on_woken(void *user, const void *response, const pd_error *cause)
{
    struct call *call = user;
    if (response && routing_retry(call))
        return;
    pd_error err = {.code = PD_UNAVAILABLE, .message = "it keeps being paused; try again"};
    if (cause)
        err = *cause;
    pd_error_prefix(&err, "cannot wake sandbox '%s'", call->sandbox_id);
    call_fail(call, &err);
}

static int wake_sandbox(struct call *call, pd_error *err)
{
    Paddock__Internal__V1__WakeSandboxRequest request =
        PADDOCK__INTERNAL__V1__WAKE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)call->sandbox_id;
    return call_look_up(call, call->dispatcher->wakings, call->sandbox_id, &request.base, on_woken,
                        err);
}

static void on_snapshot(void *user, const void *answer, const pd_error *cause)
{
    struct call *call = user;
    const Paddock__Internal__V1__SnapshotBeforeCommandResponse *response = answer;
    call->snapshotting = NULL;
    if (cause) {
        pd_error err = *cause;
        if (err.code == PD_UNAVAILABLE && !*err.reason)
            pd_error_set(&err, PD_UNAVAILABLE, "", "the scheduler or the store is away; try again");
        pd_error_prefix(&err, "the command was not run, since the snapshot before it failed");
        call_fail(call, &err);
        return;
    }
    if (!response->snapshot) {
        if (!routing_retry(call))
            call_fail(call, &(pd_error){PD_UNAVAILABLE, .message = "the sandbox keeps stopping"});
        return;
    }
    pd_audit_event *event = auditing_event(call);
    event->time = pd_timestamp_new(&call->arena, pd_wall_us());
    pd_audit_detail(event, PD_AUDIT_SNAPSHOT_DETAIL, response->snapshot->id, &call->arena);
    call->has_snapshot = true;
    start_again(call);
}

static void take_snapshot(struct call *call, const sandbox_record *sandbox)
{
    const pd_method *method = &pd_method_snapshot_before_command;
    Paddock__Internal__V1__SnapshotBeforeCommandRequest request =
        PADDOCK__INTERNAL__V1__SNAPSHOT_BEFORE_COMMAND_REQUEST__INIT;
    request.tenant_id = sandbox->tenant_id;
    request.sandbox_id = (char *)call->sandbox_id;
    PD_REQUEST_SCOPE(&call->served.request_id);
    pd_stream *stream = pd_rpc_open(call->dispatcher->backends.scheduler, method,
                                    &(pd_rpc_options){.timeout_ms = SNAPSHOT_TIMEOUT_MS});
    call->snapshotting =
        pd_unary_start(stream, &request.base, method->response, 0, on_snapshot, call);
}

static int go_to_host(struct call *call, const sandbox_record *sandbox, pd_error *err)
{
    if (call->method == &pd_method_start_process && sandbox->snapshot_before_commands &&
        !call->has_snapshot) {
        take_snapshot(call, sandbox);
        return 0;
    }
    if (auditing_begin(call, err) < 0)
        return -1;
    relay_to_host(call, sandbox->route);
    return 0;
}

static int authorize(struct call *call, const sandbox_record *sandbox, pd_error *err)
{
    if (call->visit)
        return ports_check_visit(call, sandbox, err) < 0 ? call_refuse(call, err) : 0;
    if (call->key)
        return policy_check_key(sandbox, call->sandbox_id, call->key, err);
    if (policy_check_token(sandbox, call->token, err) < 0)
        return call_refuse(call, err);
    if (call->account)
        return 0;
    return call->visitor.name ? ports_count_visitor(call, sandbox, err)
                              : rates_count_call(call, sandbox->tenant_id, err);
}

static int use_sandbox(struct call *call, const sandbox_record *sandbox, pd_error *err)
{
    if (authorize(call, sandbox, err) < 0)
        return -1;
    auditing_meet_sandbox(call, sandbox);
    if (ports_answers(call))
        return auditing_begin(call, err) < 0 ? -1 : ports_answer(call, sandbox, err);
    enum next_step step = policy_next_step(sandbox);
    if (step == STEP_RELAY)
        return go_to_host(call, sandbox, err);
    if (step == STEP_WAKE)
        return wake_sandbox(call, err);
    if (step == STEP_WAIT && routing_retry(call))
        return 0;
    return policy_not_running(sandbox, call->sandbox_id, err);
}

static int no_such_sandbox(struct call *call, pd_error *err)
{
    policy_no_such_sandbox(call->sandbox_id, err);
    return call_refuse(call, err);
}

static void on_sandbox(void *user, const void *sandbox, const pd_error *cause)
{
    struct call *call = user;
    pd_error err;
    if (!sandbox && cause->code != PD_NOT_FOUND)
        call_fail_lookup(call, cause);
    else if ((sandbox ? use_sandbox(call, sandbox, &err) : no_such_sandbox(call, &err)) < 0)
        call_fail(call, &err);
}

static Paddock__Internal__V1__ResolveSandboxRequest sandbox_request(const char *sandbox_id)
{
    Paddock__Internal__V1__ResolveSandboxRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)sandbox_id;
    return request;
}

int routing_start(struct call *call, pd_error *err)
{
    const char *id = call->sandbox_id;
    if (pd_text_empty(id))
        return pd_fail(err, PD_INVALID_ARGUMENT, "sandbox_id is required");
    if (!pd_text_is_name(id, MAX_SANDBOX_ID))
        return no_such_sandbox(call, err);
    struct cache *cache = call->dispatcher->sandboxes;
    Paddock__Internal__V1__ResolveSandboxRequest request = sandbox_request(id);
    const sandbox_record *sandbox = cache_get(cache, id, pd_monotonic_ms());
    if (sandbox && ports_may_use_cached(call, sandbox))
        return use_sandbox(call, sandbox, err);
    return call_look_up(call, cache, id, &request.base, on_sandbox, err);
}

void routing_prepare(struct dispatcher *dispatcher, const char *sandbox_id)
{
    Paddock__Internal__V1__ResolveSandboxRequest request = sandbox_request(sandbox_id);
    cache_fetch(dispatcher->sandboxes, sandbox_id, &request.base, pd_monotonic_ms(), NULL, NULL);
}
