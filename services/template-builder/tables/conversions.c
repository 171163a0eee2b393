#include "services/template-builder/tables/conversions.h"

#include <string.h>

#include "common/message/time.h"
#include "services/template-builder/policy/names.h"
#include "services/template-builder/tables/cache.h"

int conversions_name(const struct scope *scope, const char *name, const struct image_name *image,
                     pd_error *err)
{
    return scope_query(
        scope,
        PD_SQL("INSERT INTO image_names SELECT DISTINCT $1, name, $3, $4, $5 "
               "FROM unnest(ARRAY[$2, $4]) name "
               "WHERE NOT EXISTS (SELECT FROM builder_tenants WHERE id = $1 AND erased) "
               "ORDER BY name ON CONFLICT (tenant_id, name) DO UPDATE "
               "SET key = $3, pinned = $4, digest = $5, update_time = now()",
               pd_db_text(scope->tenant_id), pd_db_text(name), pd_db_text(image->key),
               pd_db_text(image->pinned), pd_db_text(image->digest)),
        NULL, err);
}

#define FIND_BY(column)                                                                            \
    "WITH found AS (SELECT key, pinned, n.digest, snapshot_id, seed, disk_mib, config "            \
    "FROM image_names n JOIN conversions c USING (tenant_id, key) "                                \
    "JOIN held_snapshots h ON h.id = snapshot_id WHERE n.tenant_id = $1 AND " column " = $2 "      \
    "LIMIT 1), used AS (UPDATE conversions SET use_time = now() WHERE tenant_id = $1 "             \
    "AND key IN (SELECT key FROM found) AND " USED_A_WHILE_AGO ") TABLE found"

int conversions_find(const struct scope *scope, const char *name, struct conversion *conversion,
                     pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL(is_digest(name) ? FIND_BY("n.digest") : FIND_BY("name"),
                           pd_db_text(scope->tenant_id), pd_db_text(name)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    *conversion = (struct conversion){.name.key = pd_db_next_text(&rows)};
    conversion->name.pinned = pd_db_next_text(&rows);
    conversion->name.digest = pd_db_next_text(&rows);
    conversion->origin.snapshot_id = pd_db_next_text(&rows);
    conversion->origin.seed = pd_db_next_text(&rows);
    conversion->disk_mib = (uint32_t)pd_db_next_int(&rows);
    return pd_db_next_message(&rows, &paddock__v1__template_config__descriptor, scope->arena,
                              &conversion->origin.config, err) < 0
               ? -1
               : 1;
}

int conversions_put(const struct scope *scope, const struct conversion *conversion, pd_error *err)
{
    const struct origin *origin = &conversion->origin;
    return scope_query(scope,
                       PD_SQL("INSERT INTO conversions VALUES ($1, $2, $3, $4, $5, $6, $7, $8) "
                              "ON CONFLICT DO NOTHING",
                              pd_db_text(scope->tenant_id), pd_db_text(conversion->name.key),
                              pd_db_text(conversion->name.digest), pd_db_text(origin->snapshot_id),
                              pd_db_message(origin->config, scope->arena), pd_db_text(origin->seed),
                              pd_db_int((int64_t)conversion->layer_bytes),
                              pd_db_int((int64_t)conversion->stored_bytes)),
                       NULL, err);
}

int conversions_count_boot(const struct scope *scope, const char *key, uint64_t enough,
                           pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("UPDATE conversions SET uses = uses + 1 "
                           "WHERE tenant_id = $1 AND key = $2 AND uses + 1 < $3 RETURNING uses",
                           pd_db_text(scope->tenant_id), pd_db_text(key),
                           pd_db_int((int64_t)enough)),
                    &rows, err) < 0)
        return -1;
    return rows.count == 0;
}

static int next_image(pd_db_rows *rows, int64_t max_age_ms, pd_arena *arena,
                      Paddock__V1__Image **result, pd_error *err)
{
    Paddock__V1__Image *image = *result = pd_message_new(arena, &paddock__v1__image__descriptor);
    image->digest = pd_db_next_text(rows);
    image->layer_bytes = (uint64_t)pd_db_next_int(rows);
    image->stored_bytes = (uint64_t)pd_db_next_int(rows);
    image->create_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    int64_t use_time = pd_db_next_time(rows);
    image->use_time = pd_timestamp_new(arena, use_time);
    image->expire_time = pd_timestamp_new(arena, use_time + max_age_ms * 1000);
    char *names = pd_db_next_text(rows);
    image->references = pd_arena_array(arena, (size_t)pd_db_next_int(rows), sizeof(char *));
    while (names)
        image->references[image->n_references++] = strsep(&names, " ");
    return pd_db_next_message(rows, &paddock__v1__template_config__descriptor, arena,
                              &image->config, err);
}

int conversions_list(const struct scope *scope, pd_page page, int64_t max_age_ms,
                     Paddock__V1__ListImagesResponse *response, pd_error *err)
{
    /* One more row than fits, by count or by bytes, tells that there is another page. */
    pd_db_rows rows;
    if (scope_query(
            scope,
            PD_SQL("SELECT key, bytes <= $5, digest, layer_bytes, stored_bytes, create_time, "
                   "use_time, names, count, CASE WHEN bytes <= $5 THEN config END FROM ("
                   "SELECT *, sum(length(config) + coalesce(length(names), 0)) "
                   "OVER (ORDER BY create_time DESC, key DESC) AS bytes FROM conversions c, "
                   "LATERAL (SELECT string_agg(name, ' ' ORDER BY name) AS names, count(*) FROM ("
                   "SELECT name FROM image_names n WHERE n.tenant_id = $1 AND n.key = c.key "
                   "AND name NOT LIKE '" ARCHIVE_NAME_PREFIX "%' "
                   "ORDER BY update_time DESC LIMIT 100) latest) listed "
                   "WHERE tenant_id = $1 AND ($3 IS NULL OR (create_time, key) < ($2, $3)) "
                   "ORDER BY create_time DESC, key DESC LIMIT $4) page "
                   "ORDER BY create_time DESC, key DESC",
                   pd_db_text(scope->tenant_id), pd_db_time(page.after_time),
                   pd_db_text(page.after_name), pd_db_int((int64_t)page.size + 1),
                   pd_db_int(PD_MAX_PAGE_BYTES)),
            &rows, err) < 0)
        return -1;
    response->images = pd_arena_array(scope->arena, rows.count, sizeof(void *));
    const char *last_key = NULL;
    for (size_t i = 0; i < rows.count; i++) {
        const char *key = pd_db_next_text(&rows);
        bool fits = pd_db_next_bool(&rows);
        if (i > 0 && (i == page.size || !fits)) {
            int64_t time = pd_timestamp_us(response->images[i - 1]->create_time);
            response->next_page_token = pd_page_token(time, last_key, scope->arena);
            break;
        }
        last_key = key;
        if (next_image(&rows, max_age_ms, scope->arena, &response->images[i], err) < 0)
            return -1;
        response->n_images++;
    }
    return 0;
}

int conversions_delete(const struct scope *scope, const char *key, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("WITH names AS (DELETE FROM image_names "
                              "WHERE tenant_id = $1 AND key = $2) "
                              "DELETE FROM conversions WHERE tenant_id = $1 AND key = $2",
                              pd_db_text(scope->tenant_id), pd_db_text(key)),
                       NULL, err);
}
