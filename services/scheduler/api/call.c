#include "services/scheduler/api/call.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/policy/scope.h"
#include "services/scheduler/store/idempotency.h"
#include "services/scheduler/store/keys.h"
#include "services/scheduler/store/network.h"
#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/tenants.h"

int call_begin(struct call *call, pd_rpc_context *context, const void *request, void *response,
               pd_error *err)
{
    *call = (struct call){.scheduler = context->user,
                          .uses = pd_role_includes(context->method->role, PD_ROLE(MEMBER)),
                          .deadline_ms = context->deadline_ms,
                          .arena = context->arena,
                          .request = request,
                          .response = response};
    return pd_caller_of(context, &call->caller, err);
}

struct attempt {
    struct call call;
    call_work *work;
    bool mutates;
    struct idempotency idempotency;
};

static int attempt_call(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct attempt *attempt = user;
    ProtobufCMessage *response = attempt->call.response;
    protobuf_c_message_init(response->descriptor, response);
    bool found = false;
    if (attempt->mutates && idempotency_find(transaction, &attempt->idempotency, &found, response,
                                             attempt->call.arena, err) < 0)
        return -1;
    if (found)
        return 0;
    if (attempt->work(transaction, &attempt->call, err) < 0)
        return -1;
    idempotency_record(transaction, &attempt->idempotency, response);
    return 0;
}

int call_run(const struct call *call, call_work *work, pd_error *err)
{
    struct attempt attempt = {*call, work,
                              pd_message_string(call->request, "idempotency_key") != NULL};
    if (attempt.mutates &&
        idempotency_init(&attempt.idempotency, &call->scheduler->secret, &call->caller,
                         call->is_personal, call->request, err) < 0)
        return -1;
    return pd_db_transact(call->scheduler->db, attempt_call, &attempt, err);
}

int call_transact(pd_rpc_context *context, const void *request, void *response, call_work *work,
                  pd_error *err)
{
    struct call call;
    return call_begin(&call, context, request, response, err) < 0 ? -1 : call_run(&call, work, err);
}

int call_find_tenant(pd_db_transaction *transaction, const struct call *call,
                     const char *id_or_name, Paddock__V1__Tenant **tenant, pd_error *err)
{
    const char *wanted = *id_or_name ? id_or_name : call->caller.tenant_id;
    if (tenants_find(transaction, wanted, tenant, call->arena, err) < 0)
        return -1;
    if (!*tenant || !access_sees_tenant(&call->caller, (*tenant)->id))
        return pd_fail(err, PD_NOT_FOUND, "tenant '%.80s' was not found", wanted);
    return 0;
}

static int resolve_tenant(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct call *call = user;
    Paddock__V1__Tenant *tenant;
    if (call_find_tenant(transaction, call, pd_message_string(call->request, "tenant"), &tenant,
                         err) < 0)
        return -1;
    call->named_tenant_id = tenant->id;
    return 0;
}

int call_resolve_tenant(struct call *call, pd_error *err)
{
    return pd_db_transact(call->scheduler->db, resolve_tenant, call, err);
}

int call_check_sandbox(const struct call *call, const struct sandbox *sandbox, enum reach reach,
                       pd_error *err)
{
    if (!pd_text_equal(sandbox->tenant_id, call->caller.tenant_id) ||
        sandbox->for_build != call->for_build ||
        (reach == LIVE_ONLY && sandbox_is_gone(sandbox, pd_wall_us())))
        return sandbox_fail_not_found(sandbox->id, err);
    return call_check_owner(call, sandbox, err);
}

int call_check_owner(const struct call *call, const struct sandbox *sandbox, pd_error *err)
{
    if (!call->uses)
        return 0;
    return access_check_use(&call->caller, sandbox, err);
}

int call_lock_sandbox(pd_db_transaction *transaction, const struct call *call, const char *id,
                      enum reach reach, struct sandbox *sandbox, pd_error *err)
{
    if (sandboxes_lock(transaction, id, sandbox, call->arena, err) < 0)
        return -1;
    return call_check_sandbox(call, sandbox, reach, err);
}

void call_stop_vm(const struct call *call, const char *id)
{
    struct scheduler *scheduler = call->scheduler;
    scoped_seat struct seat seat = {0};
    struct sandbox sandbox;
    pd_error err;
    if (sandboxes_get(scheduler->db, id, &sandbox, call->arena, &err) < 0 ||
        workers_take_seat(scheduler->workers, call->caller.tenant_id, &seat, &err) < 0 ||
        workers_stop_sandbox(scheduler->workers, worker_of(&sandbox), id, sandbox.generation,
                             &err) < 0)
        pd_log_warn("the reconciler will stop any VM of sandbox %s: %s", id, err.message);
}

int call_find_key(pd_db_transaction *transaction, const struct call *call, Paddock__V1__Key **key,
                  pd_error *err)
{
    if (keys_find(transaction, call->caller.key_id, key, call->arena, err) < 0)
        return -1;
    return *key ? 0 : pd_fail(err, PD_UNAUTHENTICATED, "the API key has been revoked");
}

int call_find_scope(pd_db_transaction *transaction, const struct call *call,
                    const Paddock__V1__Scope **scope, pd_error *err)
{
    *scope = NULL;
    if (!pd_chain_agent(call->caller.chain))
        return 0;
    Paddock__V1__Key *key;
    if (call_find_key(transaction, call, &key, err) < 0)
        return -1;
    *scope = key->scope;
    return 0;
}

const Paddock__V1__Scope *call_narrow_scope(pd_db_transaction *transaction, const struct call *call,
                                            const Paddock__V1__Scope *outer,
                                            const Paddock__V1__Scope *given, pd_error *err)
{
    const Paddock__V1__Scope *wish = scope_normal_copy(given, call->arena, err);
    struct rule_set_list included;
    if (!wish || rule_sets_peek(transaction, scope_includes(wish, call->arena), &included,
                                call->arena, err) < 0)
        return NULL;
    return scope_narrow(outer, wish, included, call->arena, err);
}
