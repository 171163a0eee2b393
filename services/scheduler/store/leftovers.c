#include "services/scheduler/store/leftovers.h"

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "services/scheduler/store/cells.h"

/* For string_to_array. Ids have no commas. */
static const char *join(const struct id_batch *batch, pd_buffer *text)
{
    for (size_t i = 0; i < batch->count; i++)
        pd_buffer_printf(text, "%s%s", i ? "," : "", batch->ids[i]);
    return pd_buffer_text(text);
}

int leftovers_find_unneeded(pd_db *db, const char *tenant_id, struct id_batch *batch,
                            pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "SELECT tenant_id, id FROM snapshots own "
        "WHERE state = 'hidden' AND coalesce(tenant_id = $1, true) "
        "AND NOT EXISTS (SELECT FROM sandboxes WHERE has_vm AND origin_id = own.id) "
        "AND NOT EXISTS (SELECT FROM sandboxes "
        "  WHERE id = own.sandbox_id AND has_vm AND head_id = own.id) "
        "AND NOT EXISTS (SELECT FROM snapshots "
        "  WHERE data_id = own.id AND data_id <> id AND state = 'ready') "
        "ORDER BY tenant_id LIMIT $2";
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(sql, pd_db_text(tenant_id), pd_db_int(LEFTOVER_BATCH)), arena, &rows,
                  err) < 0)
        return -1;
    *batch = (struct id_batch){.ids = pd_arena_array(arena, rows.count, sizeof *batch->ids)};
    while (batch->count < rows.count) {
        const char *owner = pd_db_next_text(&rows);
        if (batch->tenant_id && !pd_text_equal(owner, batch->tenant_id))
            break;
        batch->tenant_id = owner;
        batch->ids[batch->count++] = pd_db_next_text(&rows);
    }
    return 0;
}

int leftovers_note_dropped(pd_db *db, const struct id_batch *batch, pd_error *err)
{
    static const char sql[] =
        "WITH dropped AS (DELETE FROM snapshots WHERE id = ANY (string_to_array($1, ',')) "
        "    RETURNING id, tenant_id, host_ids, erase),"
        "  noted AS (INSERT INTO erasures (tenant_id) "
        "    SELECT DISTINCT tenant_id FROM dropped WHERE erase) "
        "INSERT INTO evictions (host_id, snapshot_id) "
        "SELECT unnest(array_remove(host_ids, '')), id FROM dropped";
    pd_autobuffer pd_buffer ids = {0};
    return pd_db_run(db, PD_SQL(sql, pd_db_text(join(batch, &ids))), NULL, NULL, err);
}

int leftovers_find_erasure(pd_db *db, const char *tenant_id, struct erasure *erasure,
                           pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "SELECT tenant_id, string_agg(position::text, ','), "
        "  NOT EXISTS (SELECT FROM tenants WHERE id = erasures.tenant_id) AND "
        "  NOT EXISTS (SELECT FROM snapshots WHERE tenant_id = erasures.tenant_id) "
        "FROM erasures WHERE coalesce(tenant_id = $1, true) "
        "GROUP BY tenant_id ORDER BY random() LIMIT 1";
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(sql, pd_db_text(tenant_id)), arena, &rows, err) < 0)
        return -1;
    *erasure = (struct erasure){0};
    if (rows.count > 0) {
        erasure->tenant_id = pd_db_next_text(&rows);
        erasure->positions = pd_db_next_text(&rows);
        erasure->tenant_is_gone = pd_db_next_bool(&rows);
    }
    return 0;
}

int leftovers_note_erased(pd_db *db, const struct erasure *erasure, pd_error *err)
{
    return pd_db_run(
        db,
        PD_SQL("DELETE FROM erasures WHERE position = ANY (string_to_array($1, ',')::bigint[])",
               pd_db_text(erasure->positions)),
        NULL, NULL, err);
}

int leftovers_find_evictions(pd_db *db, const char *host_id, struct id_batch *batch,
                             pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT snapshot_id FROM evictions WHERE host_id = $1 LIMIT $2",
                         pd_db_text(host_id), pd_db_int(LEFTOVER_BATCH)),
                  arena, &rows, err) < 0)
        return -1;
    *batch = (struct id_batch){.ids = pd_arena_array(arena, rows.count, sizeof *batch->ids)};
    while (batch->count < rows.count)
        batch->ids[batch->count++] = pd_db_next_text(&rows);
    return 0;
}

int leftovers_note_evicted(pd_db *db, const char *host_id, const struct id_batch *batch,
                           pd_error *err)
{
    pd_autobuffer pd_buffer ids = {0};
    return pd_db_run(db,
                     PD_SQL("DELETE FROM evictions "
                            "WHERE host_id = $1 AND snapshot_id = ANY (string_to_array($2, ','))",
                            pd_db_text(host_id), pd_db_text(join(batch, &ids))),
                     NULL, NULL, err);
}

void leftovers_add_detachment(pd_db_transaction *transaction, const struct sandbox *sandbox)
{
    pd_autoarena pd_arena arena = {0};
    if (sandbox->makeup->n_volume_mounts > 0)
        pd_db_queue(transaction,
                    PD_SQL("INSERT INTO detachments VALUES ($1, $2, $3)", pd_db_text(sandbox->id),
                           pd_db_text(sandbox->tenant_id), message_value(sandbox->makeup, &arena)));
}

int leftovers_find_detachment(pd_db *db, struct detachment *detachment, pd_arena *arena,
                              pd_error *err)
{
    pd_db_rows rows;
    *detachment = (struct detachment){0};
    if (pd_db_run(db,
                  PD_SQL_PLAIN("SELECT sandbox_id, tenant_id, makeup FROM detachments "
                               "ORDER BY random() LIMIT 1"),
                  arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    detachment->sandbox_id = pd_db_next_text(&rows);
    detachment->tenant_id = pd_db_next_text(&rows);
    return next_message(&rows, &paddock__internal__v1__makeup__descriptor, &detachment->makeup,
                        arena, err);
}

int leftovers_note_detached(pd_db *db, const struct detachment *detachment, pd_error *err)
{
    return pd_db_run(
        db,
        PD_SQL("DELETE FROM detachments WHERE sandbox_id = $1", pd_db_text(detachment->sandbox_id)),
        NULL, NULL, err);
}
