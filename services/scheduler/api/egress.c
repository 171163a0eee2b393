/* EgressDirectoryService. For sandboxes whose policies have not changed it reads only revisions, in
 * one query for all, and signs nothing. */
#include <sodium.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/budget/budget.h"
#include "paddock/internal/v1/egress.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/fleet/addresses.h"
#include "services/scheduler/policy/scope.h"
#include "services/scheduler/policy/tokens.h"
#include "services/scheduler/store/budgets.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/network.h"
#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/tenants.h"

#define MAX_QUESTIONS 1000
/* For one response, so that it is quick and its grants take little room. */
#define MAX_GRANTS 64
/* A start goes elsewhere once its host has missed HOST_READY_WINDOW of heartbeats, the last of
 * which may have come 2 s before the host was cut off. */
#define STARTING_LEASE_MS (HOST_READY_WINDOW / US_PER_MS - 2000)
#define DIGEST_BYTES 16
#define DAMAGED_RULE "damaged policy"

typedef Paddock__Internal__V1__SyncEgressRequest__Sandbox sync_question;
typedef Paddock__Internal__V1__SyncEgressResponse__Sandbox sync_answer;

struct sync {
    struct scheduler *scheduler;
    const char *host_id;
    const Paddock__Internal__V1__SyncEgressRequest *request;
    Paddock__Internal__V1__SyncEgressResponse *response;
    pd_arena *arena;
    int64_t heartbeat_time;
    pd_map carried;          /* struct carried by sandbox id */
    pd_map bounds;           /* struct bounds by tenant id */
    pd_map budgets;          /* struct tree_budget by tree id */
    pd_egress_grant *grants; /* for each answer; one without `secret_names` is not given */
};

static void forget_lookups(struct sync *sync)
{
    pd_map_done(&sync->carried, NULL);
    pd_map_done(&sync->bounds, NULL);
    pd_map_done(&sync->budgets, NULL);
}

static int find_carried(pd_db_transaction *transaction, struct sync *sync, pd_error *err)
{
    pd_autobuffer pd_buffer ids = {0};
    for (size_t i = 0; i < sync->request->n_sandboxes; i++)
        if (pd_text_is_name(sync->request->sandboxes[i]->sandbox_id, PD_ID_SIZE))
            pd_buffer_printf(&ids, "%s,", sync->request->sandboxes[i]->sandbox_id);
    struct carried_list list;
    if (network_find_carried(transaction, sync->host_id, pd_buffer_text(&ids), &list, sync->arena,
                             err) < 0)
        return -1;
    for (size_t i = 0; i < list.count; i++)
        pd_map_put(&sync->carried, list.items[i].id, &list.items[i]);
    return 0;
}

static const struct bounds *bounds_of(pd_db_transaction *transaction, struct sync *sync,
                                      const char *tenant_id, pd_error *err)
{
    struct bounds *bounds = pd_map_get(&sync->bounds, tenant_id);
    if (bounds)
        return bounds;
    bounds = pd_arena_new(sync->arena, struct bounds);
    if (network_find_bounds(transaction, tenant_id, bounds, sync->arena, err) < 0)
        return NULL;
    pd_map_put(&sync->bounds, tenant_id, bounds);
    return bounds;
}

static effective_policy *read_policy(pd_db_transaction *transaction, struct sync *sync,
                                     const char *sandbox_id, pd_egress_grant *grant, pd_error *err)
{
    struct sandbox sandbox;
    const policy_record *record;
    const struct bounds *bounds;
    if (sandboxes_peek(transaction, sandbox_id, &sandbox, sync->arena, err) < 0 ||
        !(record = unseal_policy(&sync->scheduler->secret, &sandbox, sync->arena, err)) ||
        !(bounds = bounds_of(transaction, sync, sandbox.tenant_id, err)))
        return NULL;
    effective_policy *policy =
        network_resolve(transaction, record->policy, bounds, sync->arena, err);
    if (!policy)
        return NULL;
    scope_bound(sandbox.scope, policy, sync->arena);
    grant->chain = sandbox.chain;
    grant->tokens = tokens_for_grant(sandbox.makeup, record->policy, sync->arena);
    return policy;
}

/* A damaged policy closes its own sandbox, and not all of the host's. */
static effective_policy *policy_of(pd_db_transaction *transaction, struct sync *sync,
                                   const char *sandbox_id, pd_egress_grant *grant, pd_error *err)
{
    effective_policy *policy = read_policy(transaction, sync, sandbox_id, grant, err);
    if (policy || err->code != PD_DATA_LOSS)
        return policy;
    pd_log_warn("nothing may leave sandbox %s: %s", sandbox_id, err->message);
    return network_closed(DAMAGED_RULE, sync->arena);
}

static int add_budget(pd_db_transaction *transaction, struct sync *sync,
                      const struct carried *carried, effective_policy *policy,
                      pd_egress_grant *grant, pd_error *err)
{
    if (!carried->has_budget)
        return 0;
    struct tree_budget *budget = pd_map_get(&sync->budgets, carried->tree_id);
    if (!budget) {
        budget = pd_arena_new(sync->arena, struct tree_budget);
        if (budgets_find(transaction, carried->tree_id, budget, sync->arena, err) < 0)
            return -1;
        pd_map_put(&sync->budgets, carried->tree_id, budget);
    }
    policy->budget = budget->limits;
    grant->budget = pd_budget_to_claim(
        &(pd_budget){carried->tree_id, pd_budget_limits(budget->limits)}, sync->arena);
    return 0;
}

/* Fills in what `grant` says of the sandbox's rights, if the answer is to get a grant. */
static sync_answer *answer_one(pd_db_transaction *transaction, struct sync *sync,
                               const sync_question *question, pd_egress_grant *grant, pd_error *err)
{
    sync_answer *answer = pd_message_new(
        sync->arena, &paddock__internal__v1__sync_egress_response__sandbox__descriptor);
    answer->sandbox_id = question->sandbox_id;
    const struct carried *carried = pd_map_get(&sync->carried, question->sandbox_id);
    answer->superseded = !carried || carried->generation != question->generation;
    if (answer->superseded)
        return answer;

    answer->tenant_id = (char *)carried->tenant_id;
    answer->owner = (char *)carried->owner;
    answer->max_lease_milliseconds = carried->runs ? 0 : STARTING_LEASE_MS;
    answer->digest = (ProtobufCBinaryData){DIGEST_BYTES, pd_arena_alloc(sync->arena, DIGEST_BYTES)};
    crypto_generichash(answer->digest.data, DIGEST_BYTES, (const uint8_t *)carried->revisions,
                       strlen(carried->revisions), NULL, 0);
    bool changed = question->digest.len != DIGEST_BYTES ||
                   memcmp(question->digest.data, answer->digest.data, DIGEST_BYTES) != 0;
    if (!changed && !question->renew_grant)
        return answer;

    effective_policy *policy = policy_of(transaction, sync, carried->id, grant, err);
    if (!policy || add_budget(transaction, sync, carried, policy, grant, err) < 0)
        return NULL;
    answer->policy = changed ? policy : NULL;
    grant->owner = carried->owner;
    grant->secret_names = pd_policy_secret_names(policy->policy, sync->arena);
    return answer;
}

static int answer_all(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct sync *sync = user;
    Paddock__Internal__V1__SyncEgressResponse *response = sync->response;
    size_t count = sync->request->n_sandboxes;
    forget_lookups(sync);
    response->n_sandboxes = 0;
    response->sandboxes = pd_arena_array(sync->arena, count, sizeof *response->sandboxes);
    sync->grants = pd_arena_array(sync->arena, count, sizeof *sync->grants);
    network_begin_reading(transaction);
    if (hosts_heartbeat_time(transaction, sync->host_id, &sync->heartbeat_time, err) < 0 ||
        find_carried(transaction, sync, err) < 0)
        return -1;

    for (size_t i = 0, grants = 0, bytes = 0; i < count && grants < MAX_GRANTS; i++) {
        sync_answer *answer =
            answer_one(transaction, sync, sync->request->sandboxes[i], &sync->grants[i], err);
        if (!answer)
            return -1;
        grants += sync->grants[i].secret_names != NULL;
        size_t more =
            answer->policy ? protobuf_c_message_get_packed_size(&answer->policy->base) : 0;
        if (bytes > 0 && bytes + more > MAX_BATCH_BYTES)
            break;
        bytes += more;
        response->sandboxes[response->n_sandboxes++] = answer;
    }
    return 0;
}

static int sign_grants(const struct sync *sync, pd_error *err)
{
    for (size_t i = 0; i < sync->response->n_sandboxes; i++) {
        pd_egress_grant grant = sync->grants[i];
        if (!grant.secret_names)
            continue;
        sync_answer *answer = sync->response->sandboxes[i];
        grant.sandbox = (pd_grant){.tenant_id = answer->tenant_id,
                                   .sandbox_id = answer->sandbox_id,
                                   .generation = sync->request->sandboxes[i]->generation,
                                   .host_id = sync->host_id};
        if (!(answer->grant =
                  grants_issue_egress(sync->scheduler->grants, &grant, sync->arena, err)))
            return -1;
        answer->grant_expire_unix_ms = grant.sandbox.expire_ms;
    }
    return 0;
}

static int sync_egress(pd_rpc_context *context,
                       const Paddock__Internal__V1__SyncEgressRequest *request,
                       Paddock__Internal__V1__SyncEgressResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    if (request->n_sandboxes > MAX_QUESTIONS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "ask about at most %d sandboxes at once",
                       MAX_QUESTIONS);
    const char *host_id = pd_text_equal(context->peer.service, "tool-gateway") ? request->host_id
                                                                               : context->peer.host;
    pd_cleanup(forget_lookups) struct sync sync = {scheduler, host_id, request, response,
                                                   context->arena};
    if (pd_db_transact(scheduler->db, answer_all, &sync, err) < 0 || sign_grants(&sync, err) < 0)
        return -1;
    response->lease_milliseconds = scheduler_lease_ms(scheduler, sync.heartbeat_time);
    response->fleet_addresses =
        addresses_list(scheduler->addresses, &response->n_fleet_addresses, context->arena);
    return 0;
}

struct reach {
    const char *tenant_id;
    pd_arena *arena;
    struct bounds bounds;
};

static int find_reach(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct reach *reach = user;
    pd_db_commit_lazily(transaction);
    if (tenants_hold(transaction, reach->tenant_id, err) < 0)
        return -1;
    return network_find_bounds(transaction, reach->tenant_id, &reach->bounds, reach->arena, err);
}

static int get_tenant_reach(pd_rpc_context *context,
                            const Paddock__Internal__V1__GetTenantReachRequest *request,
                            Paddock__Internal__V1__GetTenantReachResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    struct reach reach = {request->tenant_id, context->arena};
    if (pd_db_transact(scheduler->db, find_reach, &reach, err) < 0)
        return -1;
    response->grant = (Paddock__V1__NetworkGrant *)reach.bounds.grant;
    response->fleet_addresses =
        addresses_list(scheduler->addresses, &response->n_fleet_addresses, context->arena);
    return 0;
}

void api_serve_egress_directory(struct scheduler *scheduler)
{
    static const pd_egress_directory_service_handlers handlers = {
        .sync_egress = sync_egress,
        .get_tenant_reach = get_tenant_reach,
    };
    pd_serve_egress_directory_service(scheduler->server, &handlers, scheduler);
}
