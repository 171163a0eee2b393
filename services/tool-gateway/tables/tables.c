#include "services/tool-gateway/tables/tables.h"

#include <string.h>

#include "common/base/log.h"
#include "services/tool-gateway/catalogue/listing.h"

/* Sandboxes read these errors, and libpq's words say where the database is. */
static int hide_address(pd_error *err)
{
    if (err->code != PD_UNAVAILABLE)
        return -1;
    pd_log_warn("%s", err->message);
    return pd_fail(err, PD_UNAVAILABLE, "the catalogue of tools is not available");
}

int tables_run(const struct tables *tables, pd_db_statement statement, pd_db_rows *rows,
               pd_error *err)
{
    if (tables->change)
        return pd_db_query(tables->change, statement, tables->arena, rows, err);
    return pd_db_run(tables->db, statement, tables->arena, rows, err) < 0 ? hide_address(err) : 0;
}

struct attempt {
    struct tables tables;
    tables_work *work;
    void *user;
};

static int attempt(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct attempt *self = user;
    struct tables *tables = &self->tables;
    tables->change = transaction;
    pd_db_rows lock;
    if (tables_ask(tables, &lock, err,
                   "INSERT INTO tool_tenants (id) VALUES ($1) "
                   "ON CONFLICT (id) DO UPDATE SET id = $1 WHERE NOT tool_tenants.erased "
                   "RETURNING id", ) < 0)
        return -1;
    return lock.count ? self->work(tables, self->user, err)
                      : pd_fail(err, PD_NOT_FOUND, "the tenant has been deleted");
}

int tables_change(const struct tables *tables, tables_work *work, void *user, pd_error *err)
{
    struct attempt first = {*tables, work, user};
    return pd_db_transact(tables->db, attempt, &first, err) < 0 ? hide_address(err) : 0;
}

int tables_revision(const struct tables *tables, int64_t *revision, pd_error *err)
{
    pd_db_rows rows;
    if (tables_ask(tables, &rows, err, "SELECT revision FROM tool_tenants WHERE id = $1", ) < 0)
        return -1;
    *revision = rows.count ? pd_db_next_int(&rows) : 0;
    return 0;
}

int tables_revise(const struct tables *tables, pd_error *err)
{
    return tables_ask(tables, NULL, err,
                      "UPDATE tool_tenants SET revision = revision + 1 WHERE id = $1", );
}

static pd_db_value request_digest(const struct tables *tables, const pd_caller *caller,
                                  const void *request)
{
    pd_autofree char *text = pd_idempotency_text(caller, request);
    return pd_db_text(digest_of(text, tables->arena));
}

int tables_recall(const struct tables *tables, const pd_caller *caller, const void *request,
                  void *response, pd_error *err)
{
    const char *key = pd_idempotency_key(request, err);
    pd_db_rows rows = {0};
    if (!key || (*key && tables_ask(tables, &rows, err,
                                    "SELECT request_digest = $3, response FROM tool_changes "
                                    "WHERE tenant_id = $1 AND idempotency_key = $2",
                                    pd_db_text(key), request_digest(tables, caller, request)) < 0))
        return -1;
    if (rows.count == 0)
        return 0;
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)response)->descriptor;
    void *earlier;
    if (!pd_db_next_bool(&rows))
        return pd_idempotency_fail_reused(err);
    if (pd_db_next_message(&rows, type, tables->arena, &earlier, err) < 0)
        return -1;
    memcpy(response, earlier, type->sizeof_message);
    return 1;
}

int tables_remember(const struct tables *tables, const pd_caller *caller, const void *request,
                    const void *response, pd_error *err)
{
    const char *key = pd_message_string(request, "idempotency_key");
    return *key ? tables_ask(tables, NULL, err, "INSERT INTO tool_changes VALUES ($1, $2, $3, $4)",
                             pd_db_text(key), request_digest(tables, caller, request),
                             pd_db_message(response, tables->arena))
                : 0;
}

static int erase(const struct tables *tables, void *user, pd_error *err)
{
    (void)user;
    return tables_ask(
        tables, NULL, err,
        "WITH servers AS (DELETE FROM tool_servers WHERE tenant_id = $1), "
        "  sandboxes AS (DELETE FROM tool_sandboxes WHERE tenant_id = $1), "
        "  changes AS (DELETE FROM tool_changes WHERE tenant_id = $1) "
        "UPDATE tool_tenants SET erased = true, revision = revision + 1 WHERE id = $1", );
}

int tables_erase(const struct tables *tables, pd_error *err)
{
    return tables_change(tables, erase, NULL, err) == 0 || err->code == PD_NOT_FOUND ? 0 : -1;
}

/* No sandbox idles for more than a day. */
int tables_trim(pd_db *db, pd_error *err)
{
    return pd_db_run(
        db,
        PD_SQL_PLAIN("WITH changes AS "
                     "  (DELETE FROM tool_changes WHERE time < now() - interval '1 day') "
                     "DELETE FROM tool_sandboxes WHERE use_time < now() - interval '2 days'"),
        NULL, NULL, err);
}
