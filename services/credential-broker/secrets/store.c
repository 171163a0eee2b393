#include "services/credential-broker/secrets/store.h"

#include <strings.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/secret_name.h"

#define COLUMNS "description, sealed_value, sealed_previous"

static char *lower_case(const char *text, pd_arena *arena)
{
    return pd_text_lower(pd_arena_strdup(arena, text));
}

static ProtobufCBinaryData next_bytes(pd_db_rows *rows)
{
    ProtobufCBinaryData bytes = {0};
    bytes.data = pd_db_next_bytes(rows, &bytes.len);
    return bytes;
}

static int read_description(ProtobufCBinaryData bytes, Paddock__V1__Secret **description,
                            pd_arena *arena, pd_error *err)
{
    if (pd_message_decode(&paddock__v1__secret__descriptor, bytes.data, bytes.len, arena,
                          description, NULL) < 0 ||
        !(*description)->binding)
        return pd_fail(err, PD_DATA_LOSS,
                       "a stored secret is damaged; restore the credential-broker's database");
    return 0;
}

static int read_row(pd_db_rows *rows, struct stored_secret *secret, pd_arena *arena, pd_error *err)
{
    ProtobufCBinaryData description = next_bytes(rows);
    secret->sealed_value = next_bytes(rows);
    secret->sealed_previous = next_bytes(rows);
    return read_description(description, &secret->description, arena, err);
}

int secrets_lock_tenant(pd_db_transaction *transaction, const char *tenant_id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT 1 FROM tenant_keys WHERE tenant_id = $1 AND wrapped IS NOT NULL "
                           "FOR UPDATE",
                           pd_db_text(tenant_id)),
                    &arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "the API key's tenant has been deleted");
    return 0;
}

int secrets_fail_not_found(const char *name, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SECRET_NOT_FOUND,
                          "secret '%.128s' was not found; `paddock secret list` shows the names",
                          name);
}

int secrets_find(pd_db_transaction *transaction, const char *tenant_id, const char *id_or_name,
                 struct stored_secret *secret, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT " COLUMNS " FROM secrets WHERE tenant_id = $1 AND "
                           "(id = $2 OR lower_name = $3) ORDER BY id = $2 DESC LIMIT 1",
                           pd_db_text(tenant_id), pd_db_text(id_or_name),
                           pd_db_text(lower_case(id_or_name, arena))),
                    arena, &rows, err) < 0)
        return -1;
    return rows.count ? read_row(&rows, secret, arena, err)
                      : secrets_fail_not_found(id_or_name, err);
}

int secrets_find_named(pd_db *db, const char *tenant_id, const char *const *names, size_t count,
                       struct stored_secret **secrets, pd_arena *arena, pd_error *err)
{
    *secrets = pd_arena_array(arena, count, sizeof **secrets);
    pd_autobuffer pd_buffer list = {0};
    for (size_t i = 0; i < count; i++)
        if (pd_secret_name_check(names[i], NULL) == 0)
            pd_buffer_printf(&list, "%s,", lower_case(names[i], arena));
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT " COLUMNS " FROM secrets WHERE tenant_id = $1 AND "
                         "lower_name = ANY (string_to_array($2, ','))",
                         pd_db_text(tenant_id), pd_db_text(pd_buffer_text(&list))),
                  arena, &rows, err) < 0)
        return -1;
    for (size_t row = 0; row < rows.count; row++) {
        struct stored_secret secret;
        if (read_row(&rows, &secret, arena, err) < 0)
            return -1;
        for (size_t i = 0; i < count; i++)
            if (strcasecmp(names[i], secret.description->name) == 0)
                (*secrets)[i] = secret;
    }
    return 0;
}

int secrets_list(pd_db *db, const char *tenant_id, const pd_page *page,
                 Paddock__V1__ListSecretsResponse *response, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT description FROM secrets WHERE tenant_id = $1 AND lower_name > $2 "
                         "ORDER BY lower_name LIMIT $3",
                         pd_db_text(tenant_id),
                         pd_db_text(page->after_name ? page->after_name : ""),
                         pd_db_int((int64_t)page->size + 1)),
                  arena, &rows, err) < 0)
        return -1;
    Paddock__V1__Secret **listed = pd_arena_array(arena, rows.count, sizeof *listed);
    size_t count = 0;
    for (size_t size = 0; count < PD_MIN(rows.count, page->size) && size < PD_MAX_PAGE_BYTES;) {
        ProtobufCBinaryData description = next_bytes(&rows);
        size += description.len;
        if (read_description(description, &listed[count++], arena, err) < 0)
            return -1;
    }
    response->secrets = listed;
    response->n_secrets = count;
    if (count > 0 && count < rows.count)
        response->next_page_token =
            pd_page_token(0, lower_case(listed[count - 1]->name, arena), arena);
    return 0;
}

int secrets_check_room(pd_db_transaction *transaction, const char *tenant_id, const char *name,
                       pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT bool_or(lower_name = $2), count(*) FROM secrets "
                           "WHERE tenant_id = $1",
                           pd_db_text(tenant_id), pd_db_text(lower_case(name, &arena))),
                    &arena, &rows, err) < 0)
        return -1;
    if (pd_db_next_bool(&rows))
        return pd_fail(err, PD_ALREADY_EXISTS,
                       "secret %s exists already; update it, or choose another name", name);
    if (pd_db_next_int(&rows) >= MAX_TENANT_SECRETS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the tenant has %d secrets, which is the limit; delete one first",
                       MAX_TENANT_SECRETS);
    return 0;
}

void secrets_save(pd_db_transaction *transaction, const char *tenant_id,
                  const struct stored_secret *secret)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer description = {0};
    pd_message_encode(&secret->description->base, &description);
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO secrets VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) "
                       "DO UPDATE SET description = $4, sealed_value = $5, sealed_previous = $6",
                       pd_db_text(secret->description->id), pd_db_text(tenant_id),
                       pd_db_text(lower_case(secret->description->name, &arena)),
                       pd_db_bytes(description.data, description.length),
                       pd_db_bytes(secret->sealed_value.data, secret->sealed_value.len),
                       pd_db_bytes(secret->sealed_previous.data, secret->sealed_previous.len)));
}

void secrets_remove(pd_db_transaction *transaction, const char *id)
{
    pd_db_queue(transaction, PD_SQL("DELETE FROM secrets WHERE id = $1", pd_db_text(id)));
}

int secrets_erase_tenant(pd_db *db, const char *tenant_id, pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL("WITH calls AS (DELETE FROM secret_calls WHERE tenant_id = $1) "
                            "DELETE FROM secrets WHERE tenant_id = $1",
                            pd_db_text(tenant_id)),
                     NULL, NULL, err);
}

struct permit {
    const Paddock__V1__Secret *secret;
    uint32_t wait_ms;
};

#define MINUTE_IS_OVER "used.start_time <= now() - interval '1 minute'"

/* By the database's clock, which all replicas share. */
static int count_request(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct permit *permit = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    pd_db_commit_lazily(transaction);
    if (pd_db_query(
            transaction,
            PD_SQL("INSERT INTO secret_permits AS used VALUES ($1, now(), 1) "
                   "ON CONFLICT (secret_id) DO UPDATE SET "
                   "start_time = CASE WHEN " MINUTE_IS_OVER " THEN now() ELSE used.start_time END, "
                   "count = CASE WHEN " MINUTE_IS_OVER " THEN 1 ELSE least(used.count, $2) + 1 END "
                   "RETURNING count, "
                   "(60000 + extract(epoch FROM start_time - now()) * 1000)::bigint",
                   pd_db_text(permit->secret->id),
                   pd_db_int(permit->secret->binding->requests_per_minute)),
            &arena, &rows, err) < 0)
        return -1;
    bool within = pd_db_next_int(&rows) <= permit->secret->binding->requests_per_minute;
    int64_t left_ms = pd_db_next_int(&rows);
    permit->wait_ms = within ? 0 : (uint32_t)PD_MIN(PD_MAX(left_ms, 1), 60000);
    return 0;
}

int secrets_take_permit(pd_db *db, const Paddock__V1__Secret *secret, uint32_t *wait_ms,
                        pd_error *err)
{
    struct permit permit = {secret};
    if (secret->binding->requests_per_minute && pd_db_transact(db, count_request, &permit, err) < 0)
        return -1;
    *wait_ms = permit.wait_ms;
    return 0;
}
