#include "services/egress-gateway/supervisor/sync.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/message/message.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/egress.methods.h"
#include "services/egress-gateway/supervisor/host/surroundings.h"
#include "services/egress-gateway/supervisor/refresh.h"
#include "services/egress-gateway/supervisor/tenant.h"

enum {
    MAX_BATCH = 1000,
    TIMEOUT_MS = 10000,
    RETRY_MS = 200,
    LONGEST_PERIOD_MS = 2000,
    SHORTEST_PERIOD_MS = 200,
    SYNCS_PER_LEASE = 3,
};

typedef Paddock__Internal__V1__SyncEgressRequest__Sandbox sandbox_question;
typedef Paddock__Internal__V1__SyncEgressResponse__Sandbox sandbox_answer;

struct syncer {
    supervisor *owner;
    pd_list queued;
    pd_list asked;
    pd_task start;
    pd_unary *call;
    uint64_t round;
    int64_t sent_ms; /* on lease_clock_ms, as is the next */
    int64_t renewal_ms;
    pd_timer *renewal;
    pd_timer *retry;
    bool resting; /* until `retry` fires */
    bool failing;
};

uint64_t syncer_next_round(const syncer *self)
{
    return self->round + 1;
}

void syncer_ask(syncer *self, attachment *sandbox)
{
    if (pd_list_empty(&sandbox->queued))
        pd_list_append(&self->queued, &sandbox->queued);
    pd_task_schedule(&self->start);
}

void syncer_add(syncer *self, attachment *sandbox)
{
    sandbox->round = syncer_next_round(self);
    syncer_ask(self, sandbox);
}

static void renew_within(syncer *self, int64_t delay_ms)
{
    int64_t due_ms = lease_clock_ms() + delay_ms;
    if (due_ms >= self->renewal_ms)
        return;
    self->renewal_ms = due_ms;
    pd_timer_start(self->renewal, delay_ms);
}

static void renew_all(void *user)
{
    syncer *self = user;
    pd_autofree attachment **all = (attachment **)pd_map_values(&self->owner->attachments);
    for (attachment **each = all; *each; each++)
        syncer_ask(self, *each);
    self->renewal_ms = INT64_MAX;
    renew_within(self, LONGEST_PERIOD_MS);
}

/* Whether the answer lets the sandbox be served. Only the first must hold everything. */
static bool is_usable(const attachment *sandbox, const sandbox_answer *answer)
{
    return sandbox->owner || (answer->tenant_id[0] && answer->policy && answer->grant[0]);
}

/* Returns whether it was about a sandbox of this call. */
static bool take_answer(syncer *self, const sandbox_answer *answer, int64_t lease_ms)
{
    attachment *sandbox = pd_map_get(&self->owner->attachments, answer->sandbox_id);
    /* One that was attached again since then has not been asked about. */
    if (!sandbox || pd_list_empty(&sandbox->asked))
        return false;
    if (answer->superseded) {
        pd_log_info("generation %u of sandbox %s is not this host's; its egress is closed",
                    sandbox->generation, sandbox->id);
        attachment_end(self->owner, sandbox);
        return true;
    }
    if (!is_usable(sandbox, answer))
        return false;
    pd_list_remove(&sandbox->asked);
    sandbox->round = self->round;
    if (answer->max_lease_milliseconds)
        lease_ms = PD_MIN(lease_ms, answer->max_lease_milliseconds);
    attachment_learn(sandbox, answer, self->sent_ms + lease_ms);
    if (!sandbox->owner)
        tenant_adopt(self->owner, answer->tenant_id, sandbox);
    tenant_update(sandbox->owner, sandbox);
    return true;
}

static size_t take_response(syncer *self, const Paddock__Internal__V1__SyncEgressResponse *response)
{
    surroundings_review(self->owner->surroundings, response->fleet_addresses,
                        response->n_fleet_addresses);
    int64_t lease_ms = response->lease_milliseconds;
    size_t taken = 0;
    for (size_t i = 0; i < response->n_sandboxes; i++)
        taken += take_answer(self, response->sandboxes[i], lease_ms);
    renew_within(self, PD_MAX(lease_ms / SYNCS_PER_LEASE, SHORTEST_PERIOD_MS));
    refreshes_review(self->owner->refreshes);
    return taken;
}

static void answered(void *user, const void *response, const pd_error *err)
{
    syncer *self = user;
    self->call = NULL;
    if (err && !self->failing)
        pd_log_warn("cannot get policies, so egress closes as leases end: %s", err->message);
    if (!err && self->failing)
        pd_log_info("the scheduler gives policies again");
    self->failing = err != NULL;

    size_t taken = response ? take_response(self, response) : 0;
    if (taken == 0 && !pd_list_empty(&self->asked)) {
        self->resting = true;
        pd_timer_start(self->retry, RETRY_MS);
    }
    for (pd_list *node; (node = pd_list_shift(&self->asked));)
        syncer_ask(self, PD_CONTAINER(node, attachment, asked));
    pd_task_schedule(&self->start);
}

static sandbox_question *question_about(const attachment *sandbox, pd_arena *arena)
{
    sandbox_question *question =
        pd_message_new(arena, &paddock__internal__v1__sync_egress_request__sandbox__descriptor);
    question->sandbox_id = sandbox->id;
    question->generation = sandbox->generation;
    question->digest = sandbox->digest;
    question->renew_grant = pd_wall_ms() >= sandbox->renew_grant_unix_ms;
    return question;
}

static void start_call(void *user)
{
    syncer *self = user;
    if (self->call || self->resting || pd_list_empty(&self->queued))
        return;
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__SyncEgressRequest request =
        PADDOCK__INTERNAL__V1__SYNC_EGRESS_REQUEST__INIT;
    request.sandboxes = pd_arena_array(&arena, MAX_BATCH, sizeof(void *));
    while (request.n_sandboxes < MAX_BATCH && !pd_list_empty(&self->queued)) {
        attachment *sandbox = PD_CONTAINER(pd_list_shift(&self->queued), attachment, queued);
        pd_list_append(&self->asked, &sandbox->asked);
        request.sandboxes[request.n_sandboxes++] = question_about(sandbox, &arena);
    }
    self->round++;
    self->sent_ms = lease_clock_ms();
    const pd_method *method = &pd_method_sync_egress;
    const pd_rpc_options options = {.timeout_ms = TIMEOUT_MS};
    self->call = pd_unary_start(pd_rpc_open(self->owner->scheduler, method, &options),
                                &request.base, method->response, 0, answered, self);
}

static void end_rest(void *user)
{
    syncer *self = user;
    self->resting = false;
    start_call(self);
}

syncer *syncer_new(supervisor *owner)
{
    syncer *self = pd_new(syncer);
    *self = (syncer){.owner = owner,
                     .renewal = pd_timer_new(owner->loop, renew_all, self),
                     .retry = pd_timer_new(owner->loop, end_rest, self)};
    pd_list_init(&self->queued);
    pd_list_init(&self->asked);
    pd_task_init(&self->start, owner->loop, start_call, self);
    renew_all(self);
    return self;
}

void syncer_free(syncer *self)
{
    if (!self)
        return;
    pd_unary_cancel(self->call);
    pd_task_cancel(&self->start);
    pd_timer_free(self->renewal);
    pd_timer_free(self->retry);
    free(self);
}
