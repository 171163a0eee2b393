#include "services/api-gateway/dispatch/call.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/reason.h"

static void time_out(void *user)
{
    call_fail(user, &(pd_error){.code = PD_DEADLINE_EXCEEDED,
                                .message = "the call's deadline passed before it was done"});
}

struct call *call_new(struct dispatcher *dispatcher, const pd_method *method, const char *peer,
                      int64_t timeout_ms, pd_stream *incoming)
{
    struct call *call = pd_new(struct call);
    *call = (struct call){.dispatcher = dispatcher, .method = method, .incoming = incoming};
    pd_open_call_begin(&call->served, method);
    call->peer = pd_arena_strdup(&call->arena, peer);
    call->waiter.user = call;
    pd_list_init(&call->waiter.link);
    pd_list_init(&call->catching_up.link);
    pd_list_append(&dispatcher->calls, &call->link);
    if (timeout_ms > 0) {
        call->deadline_ms = pd_monotonic_ms() + timeout_ms;
        call->timer = pd_timer_new(dispatcher->loop, time_out, call);
        pd_timer_start(call->timer, timeout_ms);
    }
    return call;
}

void call_free(struct call *call, const pd_error *status)
{
    auditing_end(call, status);
    /* A call that no limit counts gets no line of its own, or anyone could fill the log. */
    if (!call->account)
        call->served.request_id = (pd_request_id){""};
    pd_open_call_end(&call->served, status);
    if (call->account)
        limiter_close(&call->dispatcher->tenants, call->account);
    if (call->account && call->visitor.name)
        limiter_close(&call->dispatcher->visitors, call->sandbox_id);
    pd_list_remove(&call->waiter.link);
    pd_list_remove(&call->catching_up.link);
    pd_unary_cancel(call->snapshotting);
    pd_list_remove(&call->link);
    pd_timer_free(call->timer);
    pd_timer_free(call->detour_timer);
    replay_forget(&call->replay);
    pd_arena_done(&call->arena);
    free(call);
}

void call_fail(struct call *call, const pd_error *status)
{
    if (call->pump) {
        pd_pump_stop(call->pump, status);
        return;
    }
    pd_stream *incoming = call->incoming;
    pd_error copy = *status; /* it may be the stream's own */
    call_free(call, &copy);
    pd_stream_close(incoming, &copy);
}

static int too_many_failures(pd_error *err)
{
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                          "too many calls from this address have failed to authenticate; fix "
                          "their keys, and try again in a second");
}

void call_count_failure(struct call *call, pd_error *err)
{
    if (!limiter_spend(&call->dispatcher->failures, call->peer, pd_monotonic_ms()))
        too_many_failures(err);
}

int call_check_failures(const struct call *call, pd_error *err)
{
    if (!limiter_allows(&call->dispatcher->failures, call->peer, pd_monotonic_ms()))
        return too_many_failures(err);
    return 0;
}

int call_count_against(struct call *call, const char *account, pd_error *err)
{
    if (limiter_open(&call->dispatcher->tenants, account, pd_monotonic_ms(), err) < 0)
        return -1;
    call->account = pd_arena_strdup(&call->arena, account);
    buffering_watch(call->dispatcher);
    return 0;
}

int call_refuse(struct call *call, pd_error *err)
{
    if (!call->account)
        call_count_failure(call, err);
    return -1;
}

int call_look_up(struct call *call, struct cache *cache, const char *key,
                 const ProtobufCMessage *request, pd_unary_callback *done, pd_error *err)
{
    if (!call->account && call_check_failures(call, err) < 0)
        return -1;
    call->waiter.done = done;
    PD_REQUEST_SCOPE(&call->served.request_id);
    return cache_fetch(cache, key, request, pd_monotonic_ms(), &call->waiter, err);
}

/* The cause names internal addresses, and the caller may be anyone. */
void call_fail_lookup(struct call *call, const pd_error *cause)
{
    pd_log_debug("a lookup failed: %s", cause->message);
    call_fail(call, &(pd_error){.code = PD_UNAVAILABLE,
                                .message = "the gateway cannot reach the scheduler; try again"});
}
