/* What the handlers of public calls share. */
#pragma once

#include "paddock/v1/audit.pb-c.h"
#include "services/scheduler/policy/access.h"
#include "services/scheduler/policy/sandbox.h"
#include "services/scheduler/scheduler.h"

struct call {
    struct scheduler *scheduler;
    pd_caller caller;
    bool for_build;   /* the template-builder's, which finds its own sandboxes and no others */
    bool uses;        /* it does more than look, so a sandbox must be open to its caller */
    bool is_personal; /* no other key gets its result by its idempotency key */
    int64_t deadline_ms;
    pd_arena *arena;
    const void *request;
    void *response;
    const struct proposal *proposal;       /* if the request gives a sandbox a policy */
    const Paddock__V1__AuditEvent *event;  /* if the request goes back to before one */
    const struct known_provider *provider; /* if it sets one */
    const char *named_tenant_id;           /* once call_resolve_tenant has found it */
};

/* Learns from the gateway's headers who calls, and checks the method's role once more. */
int call_begin(struct call *call, pd_rpc_context *context, const void *request, void *response,
               pd_error *err);

/* The body of a call, which fills its response. It may run more than once. */
typedef int call_work(pd_db_transaction *transaction, struct call *call, pd_error *err);

/* Begins the call and runs `work` in a transaction. If the request has an idempotency key, the
 * response is recorded in the same transaction, and a repeat gets that instead of running `work`.
 */
int call_transact(pd_rpc_context *context, const void *request, void *response, call_work *work,
                  pd_error *err);

/* The same for a call that has begun. */
int call_run(const struct call *call, call_work *work, pd_error *err);

/* A tenant that the caller may know of. An empty `id_or_name` is the caller's own. */
int call_find_tenant(pd_db_transaction *transaction, const struct call *call,
                     const char *id_or_name, Paddock__V1__Tenant **tenant, pd_error *err);

/* The same in a transaction of its own, for the request's field `tenant`. */
int call_resolve_tenant(struct call *call, pd_error *err);

/* The caller's own, unless it has been revoked since the gateway looked. */
int call_find_key(pd_db_transaction *transaction, const struct call *call, Paddock__V1__Key **key,
                  pd_error *err);

/* That of the caller's key. */
int call_find_scope(pd_db_transaction *transaction, const struct call *call,
                    const Paddock__V1__Scope **scope, pd_error *err);
/* What a request's scope comes to below `outer`. Both may be NULL. */
const Paddock__V1__Scope *call_narrow_scope(pd_db_transaction *transaction, const struct call *call,
                                            const Paddock__V1__Scope *outer,
                                            const Paddock__V1__Scope *given, pd_error *err);

/* Which sandboxes of the caller's tenant a call finds. */
enum reach { LIVE_ONLY, DELETED_TOO };

int call_check_sandbox(const struct call *call, const struct sandbox *sandbox, enum reach reach,
                       pd_error *err);
/* Only the part of that check that is about the sandbox's owner and chain. */
int call_check_owner(const struct call *call, const struct sandbox *sandbox, pd_error *err);
int call_lock_sandbox(pd_db_transaction *transaction, const struct call *call, const char *id,
                      enum reach reach, struct sandbox *sandbox, pd_error *err);

/* Stops the VM of a sandbox that has been deleted. What fails is left to the reconciler. */
void call_stop_vm(const struct call *call, const char *id);
