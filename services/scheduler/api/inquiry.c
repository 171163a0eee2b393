#include "services/scheduler/api/inquiry.h"

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "paddock/internal/v1/builder.rpc.h"
#include "services/scheduler/fleet/roster.h"
#include "services/scheduler/policy/request.h"
#include "services/scheduler/policy/stock.h"

#define MIN_DELAY_MS 20
#define MAX_DELAY_MS 1000
/* Long enough for the builder to restart, or for heartbeats to come again. */
#define SILENCE_MS 15000
#define MAX_REJECTIONS 2

static const pd_rpc_options builder_call = {.timeout_ms = 10000};

/* What the hosts offer to one create. */
struct offer {
    const struct call *call;
    pd_arena *arena;
    char **runtimes;
    size_t runtime_count;
    bool is_unmet;      /* there are hosts, and none meets the create's requirements */
    const char *advice; /* if the template turns out to be missing */
};

static void note_runtimes(struct host_list hosts, void *user)
{
    struct offer *offer = user;
    const Paddock__V1__CreateSandboxRequest *create = offer->call->request;
    offer->runtimes = placement_runtimes(hosts, create->placement, pd_wall_us(),
                                         &offer->runtime_count, offer->arena);
    for (size_t i = 0; i < offer->runtime_count; i++)
        offer->runtimes[i] = pd_arena_strdup(offer->arena, offer->runtimes[i]);
    offer->is_unmet = hosts.count > 0;
    for (size_t i = 0; offer->is_unmet && i < hosts.count; i++)
        offer->is_unmet = !requirements_are_met(create->placement, hosts.items[i].report);
}

static void note_advice(struct host_list hosts, void *user)
{
    struct offer *offer = user;
    const Paddock__V1__CreateSandboxRequest *create = offer->call->request;
    offer->advice = stock_advise(hosts, create->template_, offer->arena);
}

static int find_runtimes(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct offer *offer = user;
    return roster_consult(offer->call->scheduler->roster, transaction, note_runtimes, user, err);
}

static int find_advice(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct offer *offer = user;
    return roster_consult(offer->call->scheduler->roster, transaction, note_advice, user, err);
}

static uint32_t wished(const Google__Protobuf__UInt32Value *size)
{
    return size ? size->value : 0;
}

static int call_builder(const struct inquiry *inquiry, const struct call *call,
                        const struct offer *offer, resolved_source **answer, pd_arena *arena,
                        pd_error *err)
{
    const Paddock__V1__CreateSandboxRequest *create = call->request;
    Paddock__Internal__V1__ResolveSourceRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_SOURCE_REQUEST__INIT;
    request.tenant_id = (char *)call->caller.tenant_id;
    if (create->image) {
        request.source_case = PADDOCK__INTERNAL__V1__RESOLVE_SOURCE_REQUEST__SOURCE_IMAGE;
        request.image = create->image;
    } else {
        request.source_case = PADDOCK__INTERNAL__V1__RESOLVE_SOURCE_REQUEST__SOURCE_TEMPLATE;
        request.template_ = create->template_;
    }
    request.shape = shape_describe(
        (struct shape){wished(create->vcpus), wished(create->memory_mib), wished(create->disk_mib)},
        arena);
    request.runtimes = offer->runtimes;
    request.n_runtimes = offer->runtime_count;
    request.ticket = inquiry->ticket;
    request.unloadable_snapshot_id = inquiry->unloadable_id;
    return pd_call_resolve_source(call->scheduler->builder, &builder_call, &request, arena, answer,
                                  err);
}

static bool is_patient(struct inquiry *inquiry)
{
    if (!inquiry->silent_since_ms)
        inquiry->silent_since_ms = pd_monotonic_ms();
    return pd_monotonic_ms() - inquiry->silent_since_ms < SILENCE_MS;
}

/* Succeeds if it is worth asking again. */
static int bear_failure(struct inquiry *inquiry, struct offer *offer, pd_error *err)
{
    if (pd_error_is(err, PD_REASON_TEMPLATE_NOT_FOUND) &&
        pd_db_transact(offer->call->scheduler->db, find_advice, offer, NULL) == 0)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND, "%s; %s",
                              err->message, offer->advice);
    /* With a reason, it is the builder's own word on a registry or on the hosts. */
    if (*err->reason || (err->code != PD_UNAVAILABLE && err->code != PD_DEADLINE_EXCEEDED))
        return -1;
    if (is_patient(inquiry))
        return 0;
    return pd_fail(err, PD_UNAVAILABLE,
                   "the template-builder, which keeps images and built templates, is "
                   "unavailable: %s",
                   err->message);
}

static int ask(struct inquiry *inquiry, const struct call *call, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const Paddock__V1__CreateSandboxRequest *create = call->request;
    struct offer offer = {call, &arena};
    resolved_source *answer;
    if (pd_db_transact(call->scheduler->db, find_runtimes, &offer, err) < 0)
        return -1;
    if (offer.is_unmet)
        return requirements_fail_unmet(create->placement, err);
    if (offer.runtime_count == 0)
        return is_patient(inquiry) ? 0 : placement_fail_none_ready(err);
    if (call_builder(inquiry, call, &offer, &answer, &arena, err) < 0)
        return bear_failure(inquiry, &offer, err);
    inquiry->silent_since_ms = 0;
    if (!answer->pending)
        inquiry->answer = pd_message_copy(call->arena, &answer->base);
    else if (!pd_text_equal(inquiry->ticket, answer->ticket))
        inquiry->ticket = pd_arena_strdup(call->arena, answer->ticket);
    return 0;
}

int inquiry_ask(struct inquiry *inquiry, const struct call *call, int64_t *delay_ms, pd_error *err)
{
    struct scheduler *scheduler = call->scheduler;
    if (!inquiry->begin_ms)
        inquiry->begin_ms = pd_monotonic_ms();
    /* So waiting adds at most a tenth to the time that the work takes. */
    *delay_ms = PD_MIN(MIN_DELAY_MS + (pd_monotonic_ms() - inquiry->begin_ms) / 10, MAX_DELAY_MS);
    int result = ++scheduler->inquiries <= MAX_INQUIRIES ? ask(inquiry, call, err) : 0;
    scheduler->inquiries--;
    return result;
}

bool inquiry_reject(struct inquiry *inquiry, const pd_error *failure)
{
    bool unloadable = pd_error_is(failure, PD_REASON_MEMORY_NOT_LOADABLE);
    if (!(unloadable || pd_error_is(failure, PD_REASON_SNAPSHOT_NOT_FOUND)) ||
        inquiry->rejections++ == MAX_REJECTIONS)
        return false;
    if (unloadable)
        inquiry->unloadable_id = inquiry->answer->snapshot_id;
    inquiry->answer = NULL;
    inquiry->ticket = NULL;
    return true;
}
