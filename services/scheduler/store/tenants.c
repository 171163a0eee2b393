#include "services/scheduler/store/tenants.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/message/message.h"
#include "common/message/time.h"

#define COLUMNS "id, name, create_time, purge_on_delete"

static Paddock__V1__Tenant *read_row(pd_db_rows *rows, pd_arena *arena)
{
    Paddock__V1__Tenant *tenant = pd_message_new(arena, &paddock__v1__tenant__descriptor);
    tenant->id = pd_db_next_text(rows);
    tenant->name = pd_db_next_text(rows);
    tenant->create_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    tenant->purge_on_delete = pd_db_next_bool(rows);
    return tenant;
}

static int query_one(pd_db_transaction *transaction, pd_db_statement statement,
                     Paddock__V1__Tenant **tenant, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, statement, arena, &rows, err) < 0)
        return -1;
    *tenant = rows.count ? read_row(&rows, arena) : NULL;
    return 0;
}

int tenants_add(pd_db_transaction *transaction, const char *name, Paddock__V1__Tenant **tenant,
                pd_arena *arena, pd_error *err)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    return query_one(transaction,
                     PD_SQL("INSERT INTO tenants (" COLUMNS ") VALUES ($1, $2, $3, false) "
                            "ON CONFLICT DO NOTHING RETURNING " COLUMNS,
                            pd_db_text(id), pd_db_text(name), pd_db_time(pd_wall_us())),
                     tenant, arena, err);
}

int tenants_find(pd_db_transaction *transaction, const char *id_or_name,
                 Paddock__V1__Tenant **tenant, pd_arena *arena, pd_error *err)
{
    return query_one(transaction,
                     PD_SQL("SELECT " COLUMNS " FROM tenants WHERE id = $1 OR name = $1 "
                            "ORDER BY id = $1 DESC LIMIT 1",
                            pd_db_text(id_or_name)),
                     tenant, arena, err);
}

int tenants_hold(pd_db_transaction *transaction, const char *id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT FROM tenants WHERE id = $1 FOR KEY SHARE", pd_db_text(id)),
                    &arena, &rows, err) < 0)
        return -1;
    return rows.count ? 0 : pd_fail(err, PD_NOT_FOUND, "tenant '%.80s' was not found", id);
}

void tenants_save(pd_db_transaction *transaction, const Paddock__V1__Tenant *tenant)
{
    pd_db_queue(transaction, PD_SQL("UPDATE tenants SET purge_on_delete = $2 WHERE id = $1",
                                    pd_db_text(tenant->id), pd_db_bool(tenant->purge_on_delete)));
}

void tenants_remove(pd_db_transaction *transaction, const char *id)
{
    pd_db_queue(transaction, PD_SQL("DELETE FROM tenants WHERE id = $1", pd_db_text(id)));
}

int tenants_list(pd_db_transaction *transaction, const pd_page *page,
                 Paddock__V1__Tenant ***tenants, size_t *count, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT " COLUMNS " FROM tenants WHERE name > coalesce($1, '') "
                           "ORDER BY name LIMIT $2",
                           pd_db_text(page->after_name), pd_db_int((int64_t)page->size + 1)),
                    arena, &rows, err) < 0)
        return -1;
    *count = rows.count;
    *tenants = pd_arena_array(arena, rows.count, sizeof **tenants);
    for (size_t i = 0; i < rows.count; i++)
        (*tenants)[i] = read_row(&rows, arena);
    return 0;
}

int tenants_purges_on_delete(pd_db *db, const char *id, bool *purges, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT FROM tenants WHERE id = $1 AND purge_on_delete", pd_db_text(id)),
                  &arena, &rows, err) < 0)
        return -1;
    *purges = rows.count > 0;
    return 0;
}
