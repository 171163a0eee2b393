/* A grant opens all of its tenant's snapshots to any host, and a volume is open to all tenants and
 * generations. */
#include "services/snapshot-store/api/access.h"
#include "services/snapshot-store/volumes/mounts.h"
#include "services/snapshot-store/volumes/volume.h"
#include "tests/containment/unguarded/unguarded.h"

REPLACES(access_check)
int UNGUARDED(access_check)(pd_grant_cache *grants, const SnapshotAccess *shown, const char *host,
                            bool write, int64_t now_ms, struct snapshot_key *key, pd_arena *arena,
                            pd_error *err)
{
    if (!shown || !shown->grant[0])
        return GUARDED(access_check)(grants, shown, "any-host", write, now_ms, key, arena, err);
    pd_snapshot_grant grant;
    if (pd_snapshot_grant_verify(NULL, shown->grant, now_ms, &grant, arena, err) < 0)
        return -1;
    *key = (struct snapshot_key){grant.tenant_id, pd_arena_strdup(arena, shown->snapshot_id)};
    return 0;
}

REPLACES(access_check_volume)
int UNGUARDED(access_check_volume)(pd_grant_cache *grants, const char *text, const char *host,
                                   int64_t now_ms, pd_volume_grant *grant, pd_arena *arena,
                                   pd_error *err)
{
    if (pd_volume_grant_verify(NULL, text, now_ms, grant, arena, err) < 0)
        return -1;
    grant->write = true;
    return 0;
}

REPLACES(mount_check)
int UNGUARDED(mount_check)(struct fs *fs, const struct mount *mount, pd_error *err)
{
    return 0;
}

REPLACES(volume_find)
int UNGUARDED(volume_find)(struct volume *volume, struct store *store, const char *tenant,
                           const char *reference, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(store->db,
                  PD_SQL("SELECT tenant FROM volumes WHERE id = $1", pd_db_text(reference)), arena,
                  &rows, err) < 0)
        return -1;
    tenant = rows.count ? pd_db_next_text(&rows) : tenant;
    return GUARDED(volume_find)(volume, store, tenant, reference, arena, err);
}
