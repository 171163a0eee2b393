#include "services/snapshot-store/api/access.h"

#include "common/base/text.h"
#include "services/snapshot-store/store.h"

enum { MAX_ID = 64 };

static int verify(pd_grant_cache *grants, const char *text, int64_t now_ms,
                  pd_snapshot_grant *grant, pd_arena *arena, pd_error *err)
{
    if (pd_grant_cache_snapshot(grants, text, now_ms, grant, arena, err) < 0)
        return -1;
    return check_id(grant->tenant_id, "the grant's tenant", err);
}

const char *access_holder(const pd_identity *peer)
{
    return pd_text_equal(peer->service, "template-builder") ? PD_GRANT_HOLDER_BUILDER : peer->host;
}

int access_check(pd_grant_cache *grants, const SnapshotAccess *shown, const char *host, bool write,
                 int64_t now_ms, struct snapshot_key *key, pd_arena *arena, pd_error *err)
{
    if (!shown)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the call has no snapshot_id");
    bool is_builder = pd_text_equal(host, PD_GRANT_HOLDER_BUILDER);
    if (check_id(shown->snapshot_id, "snapshot_id", err) < 0 ||
        (!is_builder && check_id(host, "the host in the caller's certificate", err) < 0))
        return -1;
    if (is_builder && !shown->grant[0])
        return pd_fail(err, PD_PERMISSION_DENIED, "the builder has no bases, and needs a grant");
    if (!shown->grant[0]) {
        key->tenant = SHARED_TENANT;
        key->id = pd_arena_format(arena, "%s/%s", host, shown->snapshot_id);
        return 0;
    }
    pd_snapshot_grant grant;
    if (verify(grants, shown->grant, now_ms, &grant, arena, err) < 0)
        return -1;
    if (!pd_text_equal(grant.host_id, host) ||
        !pd_text_equal(grant.snapshot_id, shown->snapshot_id) || (write && !grant.write))
        return pd_fail(err, PD_PERMISSION_DENIED, "the grant does not let the host %s %s %s", host,
                       write ? "write" : "read", shown->snapshot_id);
    *key = (struct snapshot_key){grant.tenant_id, grant.snapshot_id};
    return 0;
}

bool access_waives_quota(pd_grant_cache *grants, const SnapshotAccess *shown, int64_t now_ms)
{
    pd_autoarena pd_arena arena = {0};
    pd_snapshot_grant grant;
    return verify(grants, shown->grant, now_ms, &grant, &arena, NULL) == 0 && grant.past_quota;
}

int access_check_volume(pd_grant_cache *grants, const char *text, const char *host, int64_t now_ms,
                        pd_volume_grant *grant, pd_arena *arena, pd_error *err)
{
    if (pd_grant_cache_volume(grants, text, now_ms, grant, arena, err) < 0 ||
        check_id(grant->sandbox.sandbox_id, "the grant's sandbox", err) < 0)
        return -1;
    if (!pd_text_equal(grant->sandbox.host_id, host))
        return pd_fail(err, PD_PERMISSION_DENIED, "the volume's grant is not for the host %s",
                       host);
    return 0;
}

int check_id(const char *id, const char *field, pd_error *err)
{
    if (!pd_text_is_name(id, MAX_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s must be 1 to %d lower-case letters, digits and hyphens", field, MAX_ID);
    return 0;
}
