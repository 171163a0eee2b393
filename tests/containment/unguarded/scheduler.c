/* Sandboxes and snapshots are open to all tenants, and every host gets the grants of the first. */
#include "services/scheduler/api/call.h"
#include "services/scheduler/policy/mounts.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/network.h"
#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/snapshots.h"
#include "tests/containment/unguarded/unguarded.h"

#define FIRST_HOST "host-1"

REPLACES(call_check_sandbox)
int UNGUARDED(call_check_sandbox)(const struct call *call, const struct sandbox *sandbox,
                                  enum reach reach, pd_error *err)
{
    struct call owners = *call;
    owners.caller.tenant_id = sandbox->tenant_id;
    return GUARDED(call_check_sandbox)(&owners, sandbox, reach, err);
}

REPLACES(call_lock_sandbox)
int UNGUARDED(call_lock_sandbox)(pd_db_transaction *transaction, const struct call *call,
                                 const char *id, enum reach reach, struct sandbox *sandbox,
                                 pd_error *err)
{
    if (sandboxes_lock(transaction, id, sandbox, call->arena, err) < 0)
        return -1;
    return UNGUARDED(call_check_sandbox)(call, sandbox, reach, err);
}

/* It stays as it is, if `id` is no snapshot's. */
static int find_tenant(pd_db_transaction *transaction, const char *id, const char **tenant_id,
                       pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT tenant_id FROM snapshots WHERE id = $1", pd_db_text(id)), arena,
                    &rows, err) < 0)
        return -1;
    *tenant_id = rows.count ? pd_db_next_text(&rows) : *tenant_id;
    return 0;
}

REPLACES(snapshots_lock)
int UNGUARDED(snapshots_lock)(pd_db_transaction *transaction, const char *tenant_id, const char *id,
                              struct snapshot *snapshot, pd_arena *arena, pd_error *err)
{
    if (find_tenant(transaction, id, &tenant_id, arena, err) < 0)
        return -1;
    return GUARDED(snapshots_lock)(transaction, tenant_id, id, snapshot, arena, err);
}

REPLACES(snapshots_lock_either)
int UNGUARDED(snapshots_lock_either)(pd_db_transaction *transaction, const char *tenant_id,
                                     const char *id, struct snapshot *snapshot, pd_arena *arena,
                                     pd_error *err)
{
    if (find_tenant(transaction, id, &tenant_id, arena, err) < 0)
        return -1;
    return GUARDED(snapshots_lock_either)(transaction, tenant_id, id, snapshot, arena, err);
}

REPLACES(snapshots_check_grant)
int UNGUARDED(snapshots_check_grant)(pd_db *db, pd_snapshot_grant *grant, const char **pausing_id,
                                     pd_arena *arena, pd_error *err)
{
    grant->host_id = FIRST_HOST;
    return GUARDED(snapshots_check_grant)(db, grant, pausing_id, arena, err);
}

REPLACES(network_find_carried)
int UNGUARDED(network_find_carried)(pd_db_transaction *transaction, const char *host_id,
                                    const char *ids, struct carried_list *list, pd_arena *arena,
                                    pd_error *err)
{
    return GUARDED(network_find_carried)(transaction, FIRST_HOST, ids, list, arena, err);
}

REPLACES(hosts_heartbeat_time)
int UNGUARDED(hosts_heartbeat_time)(pd_db_transaction *transaction, const char *id, int64_t *time,
                                    pd_error *err)
{
    return GUARDED(hosts_heartbeat_time)(transaction, FIRST_HOST, time, err);
}

REPLACES(mounts_check_claim)
int UNGUARDED(mounts_check_claim)(const struct sandbox *sandbox, const struct mount_claim *claim,
                                  bool *write, pd_error *err)
{
    *write = true;
    return 0;
}
