/* Keeps the keys and routes that are in use fresh, so that they can serve through an outage of the
 * scheduler. It also ends calls to a VM that has been given up, which its host may never do. */
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/api-gateway/dispatch/call.h"

enum { CALL_REVIEW_MS = 2000 };

/* A host that has ended the call may still have sent what the client has yet to read. */
static bool depends_on_host(const struct call *call)
{
    return call->generation && call->pump && !pd_stream_status(call->outgoing);
}

static void review_calls(struct dispatcher *dispatcher, int64_t now_ms)
{
    PD_LIST_EACH (node, &dispatcher->calls) {
        const struct call *call = PD_CONTAINER(node, struct call, link);
        if (depends_on_host(call) && !cache_get(dispatcher->sandboxes, call->sandbox_id, now_ms))
            routing_prepare(dispatcher, call->sandbox_id);
    }
}

void vigil_keep(void *user)
{
    struct dispatcher *dispatcher = user;
    int64_t now_ms = pd_monotonic_ms();
    cache_tend(dispatcher->keys, now_ms);
    cache_tend(dispatcher->sandboxes, now_ms);
    if (now_ms >= dispatcher->call_review_ms) {
        dispatcher->call_review_ms = now_ms + CALL_REVIEW_MS;
        review_calls(dispatcher, now_ms);
    }
    pd_timer_start(dispatcher->vigil, CACHE_TEND_MS);
}

void vigil_hear(void *user, const char *sandbox_id, const void *record)
{
    struct dispatcher *dispatcher = user;
    const sandbox_record *sandbox = record;
    if (!sandbox->lost_generation)
        return;
    pd_error err;
    if (*sandbox->failure)
        policy_not_running(sandbox, sandbox_id, &err);
    else
        pd_error_set(&err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                     "sandbox '%s' has lost its host, and goes back to its last snapshot",
                     sandbox_id);
    PD_LIST_EACH (node, &dispatcher->calls) {
        struct call *call = PD_CONTAINER(node, struct call, link);
        if (depends_on_host(call) && call->generation <= sandbox->lost_generation &&
            pd_text_equal(call->sandbox_id, sandbox_id))
            call_fail(call, &err);
    }
}
