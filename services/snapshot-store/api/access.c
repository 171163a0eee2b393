#include "services/snapshot-store/api/access.h"

#include <stdlib.h>

#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "services/snapshot-store/store.h"

enum { MAX_ID = 64, MAX_REMEMBERED = 4096 };

struct access {
    const pd_token_key *key;
    pd_monitor monitor;
    /* Grants that have been verified, by their text. */
    pd_map snapshots;
    pd_map volumes;
    pd_arena arena;
};

struct access *access_new(const pd_token_key *key)
{
    struct access *access = pd_new(struct access);
    access->key = key;
    pd_monitor_init(&access->monitor);
    return access;
}

static void forget(struct access *access)
{
    pd_map_done(&access->snapshots, NULL);
    pd_map_done(&access->volumes, NULL);
    pd_arena_done(&access->arena);
}

void access_free(struct access *access)
{
    if (!access)
        return;
    forget(access);
    pd_monitor_done(&access->monitor);
    free(access);
}

/* Under the lock: room for a grant. */
static void *remember(struct access *access, pd_map *grants, const char *text, size_t size)
{
    if (grants->count == MAX_REMEMBERED)
        forget(access);
    void *kept = pd_arena_alloc(&access->arena, size);
    pd_map_put(grants, text, kept);
    return kept;
}

static pd_snapshot_grant copy_of(const pd_snapshot_grant *grant, pd_arena *arena)
{
    return (pd_snapshot_grant){pd_arena_strdup(arena, grant->tenant_id),
                               pd_arena_strdup(arena, grant->snapshot_id),
                               pd_arena_strdup(arena, grant->host_id),
                               grant->write,
                               grant->expire_ms,
                               grant->past_quota};
}

static bool recall(struct access *access, const char *text, int64_t now_ms,
                   pd_snapshot_grant *grant, pd_arena *arena)
{
    PD_LOCK(&access->monitor);
    const pd_snapshot_grant *kept = pd_map_get(&access->snapshots, text);
    if (!kept || now_ms >= kept->expire_ms)
        return false;
    *grant = copy_of(kept, arena);
    return true;
}

static int verify(struct access *access, const char *text, int64_t now_ms, pd_snapshot_grant *grant,
                  pd_arena *arena, pd_error *err)
{
    if (recall(access, text, now_ms, grant, arena))
        return 0;
    if (pd_snapshot_grant_verify(access->key, text, now_ms, grant, arena, err) < 0 ||
        check_id(grant->tenant_id, "the grant's tenant", err) < 0)
        return -1;
    PD_LOCK(&access->monitor);
    pd_snapshot_grant *kept = remember(access, &access->snapshots, text, sizeof *kept);
    *kept = copy_of(grant, &access->arena);
    return 0;
}

const char *access_holder(const pd_identity *peer)
{
    return pd_text_equal(peer->service, "template-builder") ? PD_GRANT_HOLDER_BUILDER : peer->host;
}

int access_check(struct access *access, const SnapshotAccess *shown, const char *host, bool write,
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
    if (verify(access, shown->grant, now_ms, &grant, arena, err) < 0)
        return -1;
    if (!pd_text_equal(grant.host_id, host) ||
        !pd_text_equal(grant.snapshot_id, shown->snapshot_id) || (write && !grant.write))
        return pd_fail(err, PD_PERMISSION_DENIED, "the grant does not let the host %s %s %s", host,
                       write ? "write" : "read", shown->snapshot_id);
    *key = (struct snapshot_key){grant.tenant_id, grant.snapshot_id};
    return 0;
}

bool access_waives_quota(struct access *access, const SnapshotAccess *shown, int64_t now_ms)
{
    pd_autoarena pd_arena arena = {0};
    pd_snapshot_grant grant;
    return verify(access, shown->grant, now_ms, &grant, &arena, NULL) == 0 && grant.past_quota;
}

static pd_volume_grant copy_of_volume_grant(pd_volume_grant grant, pd_arena *arena)
{
    grant.sandbox.tenant_id = pd_arena_strdup(arena, grant.sandbox.tenant_id);
    grant.sandbox.sandbox_id = pd_arena_strdup(arena, grant.sandbox.sandbox_id);
    grant.sandbox.host_id = pd_arena_strdup(arena, grant.sandbox.host_id);
    grant.volume_id = pd_arena_strdup(arena, grant.volume_id);
    return grant;
}

static bool recall_volume(struct access *access, const char *text, int64_t now_ms,
                          pd_volume_grant *grant, pd_arena *arena)
{
    PD_LOCK(&access->monitor);
    const pd_volume_grant *kept = pd_map_get(&access->volumes, text);
    if (!kept || now_ms >= kept->sandbox.expire_ms)
        return false;
    *grant = copy_of_volume_grant(*kept, arena);
    return true;
}

static int verify_volume(struct access *access, const char *text, int64_t now_ms,
                         pd_volume_grant *grant, pd_arena *arena, pd_error *err)
{
    if (recall_volume(access, text, now_ms, grant, arena))
        return 0;
    if (pd_volume_grant_verify(access->key, text, now_ms, grant, arena, err) < 0 ||
        check_id(grant->sandbox.sandbox_id, "the grant's sandbox", err) < 0)
        return -1;
    PD_LOCK(&access->monitor);
    pd_volume_grant *kept = remember(access, &access->volumes, text, sizeof *kept);
    *kept = copy_of_volume_grant(*grant, &access->arena);
    return 0;
}

int access_check_volume(struct access *access, const char *text, const char *host, int64_t now_ms,
                        pd_volume_grant *grant, pd_arena *arena, pd_error *err)
{
    if (verify_volume(access, text, now_ms, grant, arena, err) < 0)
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
