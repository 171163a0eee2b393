#include "services/template-builder/tables/expiry.h"

#include "common/db/array.h"
#include "services/template-builder/tables/builds.h"

#define OLDEST_KEPT "now() - $1 * interval '1 millisecond'"

/* Deletes the rows among `candidates` that were last used over $1 ms ago, or that lie beyond $2
 * when a tenant's are added up by `weight`, the latest first. A row that is used meanwhile stays.
 */
#define EXPIRE(table, weight, candidates)                                                          \
    "DELETE FROM " table " x USING (SELECT ctid AS place, use_time, sum(" weight ") OVER "         \
    "(PARTITION BY tenant_id ORDER BY use_time DESC ROWS UNBOUNDED PRECEDING) AS total "           \
    "FROM " table " m WHERE " candidates ") ranked WHERE x.ctid = place "                          \
    "AND x.use_time = ranked.use_time AND (total > $2 OR x.use_time < " OLDEST_KEPT ")"

#define BUILD_OF_MEMORY "SELECT FROM builds b WHERE b.tenant_id = m.tenant_id AND b.seed = m.seed"

int expiry_remove_rows(pd_db *db, const struct lifetimes *keep, pd_error *err)
{
    const pd_db_value cache_ms = pd_db_int(keep->cache_ms);
    const pd_db_value cache_entries = pd_db_int((int64_t)keep->cache_entries);
    const pd_db_statement statements[] = {
        PD_SQL_PLAIN("DELETE FROM builder_calls WHERE create_time < now() - interval '1 day'"),
        PD_SQL_PLAIN("DELETE FROM builder_jobs "
                     "WHERE coalesce(end_time, lease_end) < now() - interval '5 minutes'"),
        /* A small upload counts as 1 MiB, which bounds their number too. */
        PD_SQL(EXPIRE("uploads", "greatest(size, 1048576)", "true"), pd_db_int(keep->upload_ms),
               pd_db_int((int64_t)(keep->upload_total_mib * PD_MIB))),
        PD_SQL(EXPIRE("cached_steps", "1", "true"), cache_ms, cache_entries),
        PD_SQL(EXPIRE("conversions", "1", "true"), pd_db_int(keep->image_ms),
               pd_db_int((int64_t)keep->image_count)),
        PD_SQL_PLAIN("DELETE FROM image_names n WHERE update_time < now() - interval '1 day' "
                     "AND NOT EXISTS (SELECT FROM conversions c "
                     "WHERE c.tenant_id = n.tenant_id AND c.key = n.key)"),
        PD_SQL("DELETE FROM builds b WHERE (state = $2 AND create_time < now() - interval '1 day') "
               "OR (end_time IS NOT NULL AND use_time < " OLDEST_KEPT " "
               "AND NOT EXISTS (SELECT FROM template_tags WHERE build_id = b.id))",
               pd_db_int(keep->build_ms), pd_db_int(BUILD_STATE(DRAFT))),
        PD_SQL("DELETE FROM templates t WHERE update_time < " OLDEST_KEPT " "
               "AND NOT EXISTS (SELECT FROM builds WHERE template_id = t.id)",
               pd_db_int(keep->build_ms)),
        /* A build keeps the memory of its own shape, as its start may not succeed again. */
        PD_SQL(EXPIRE("memories", "1", "NOT EXISTS (" BUILD_OF_MEMORY " AND b.shape = m.shape)"),
               cache_ms, cache_entries),
        PD_SQL_PLAIN("DELETE FROM memories m WHERE NOT EXISTS (" BUILD_OF_MEMORY ") "
                     "AND NOT EXISTS (SELECT FROM conversions c "
                     "WHERE c.tenant_id = m.tenant_id AND c.seed = m.seed)"),
    };
    int result = 0;
    for (size_t i = 0; i < PD_COUNT(statements); i++)
        if (pd_db_run(db, statements[i], NULL, NULL, err) < 0) {
            result = -1;
            if (err->code == PD_UNAVAILABLE)
                break;
        }
    return result;
}

struct releasing {
    snapshots_release *release;
    void *user;
    size_t count;
};

#define DELETE_LOOSE_OF_ONE_TENANT                                                                 \
    "WITH loose AS (SELECT id, tenant_id FROM held_snapshots h "                                   \
    "WHERE NOT EXISTS (SELECT FROM job_pins WHERE snapshot_id = h.id) "                            \
    "AND NOT EXISTS (SELECT FROM uploads WHERE snapshot_id = h.id) "                               \
    "AND NOT EXISTS (SELECT FROM cached_steps WHERE snapshot_id = h.id) "                          \
    "AND NOT EXISTS (SELECT FROM conversions WHERE snapshot_id = h.id) "                           \
    "AND NOT EXISTS (SELECT FROM memories WHERE snapshot_id = h.id) "                              \
    "AND NOT EXISTS (SELECT FROM builds WHERE snapshot_id = h.id) "                                \
    "ORDER BY tenant_id LIMIT 1000 FOR UPDATE SKIP LOCKED) "                                       \
    "DELETE FROM held_snapshots WHERE id IN (SELECT id FROM loose "                                \
    "WHERE tenant_id = (SELECT min(tenant_id) FROM loose)) RETURNING tenant_id, id"

/* The rows are deleted first, so that nothing can come to refer to them during the release. */
static int attempt_release(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct releasing *releasing = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL_PLAIN(DELETE_LOOSE_OF_ONE_TENANT), &arena, &rows, err) < 0)
        return -1;
    releasing->count = rows.count;
    const char *tenant_id = NULL;
    char **ids = pd_arena_array(&arena, rows.count, sizeof(char *));
    for (size_t i = 0; i < rows.count; i++) {
        tenant_id = pd_db_next_text(&rows);
        ids[i] = pd_db_next_text(&rows);
    }
    return tenant_id ? releasing->release(releasing->user, tenant_id, ids, rows.count, err) : 0;
}

int expiry_release_some(pd_db *db, snapshots_release *release, void *user, pd_error *err)
{
    struct releasing releasing = {release, user};
    return pd_db_transact(db, attempt_release, &releasing, err) < 0 ? -1 : releasing.count > 0;
}

int expiry_find_strays(const struct scope *scope, const pd_db_value *ids, size_t count,
                       pd_db_rows *strays, pd_error *err)
{
    return scope_query(
        scope,
        PD_SQL("SELECT n - 1 FROM unnest($1) WITH ORDINALITY AS given (id, n) "
               "WHERE NOT EXISTS (SELECT FROM held_snapshots h WHERE h.id = given.id)",
               pd_db_array(ids, count, scope->arena)),
        strays, err);
}
