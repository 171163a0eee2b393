#include "services/governor/webhooks/table.h"

#include <string.h>

#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/web/url.h"
#include "services/governor/webhooks/signature.h"

enum { MAX_NAME = 63, MAX_URL = 2048, MAX_WEBHOOKS = 8 };

typedef Paddock__V1__SetApprovalWebhookRequest set_request;

int webhooks_fail_missing(const char *name, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_WEBHOOK_NOT_FOUND,
                          "there is no webhook '%.64s'", name);
}

static int check_name(const char *name, pd_error *err)
{
    if (!pd_text_is_name(name, MAX_NAME))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a webhook's name is 1 to %d lower-case letters, digits and hyphens",
                       MAX_NAME);
    return 0;
}

static int check_url(const char *text, pd_arena *arena, pd_error *err)
{
    pd_web_url url;
    if (strlen(text) > MAX_URL || !pd_web_url_parse(text, NULL, arena, &url))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a webhook's URL starts with https:// or http://, and has at most %d bytes",
                       MAX_URL);
    if (url.username || url.password)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a webhook's URL has no login; its receiver checks the signature");
    return 0;
}

/* A message that is still waiting says as much as a new one would. */
static void post_test(pd_db_transaction *transaction, const char *tenant_id, const record_key *key,
                      char *name, int64_t now_us)
{
    Paddock__V1__ApprovalWebhook data = PADDOCK__V1__APPROVAL_WEBHOOK__INIT;
    data.name = name;
    pd_db_queue(transaction, PD_SQL("DELETE FROM webhook_messages"
                                    " WHERE tenant_id = $1 AND name = $2 AND approval_id IS NULL",
                                    pd_db_text(tenant_id), pd_db_text(name)));
    webhooks_post(transaction,
                  &(struct webhook_message){tenant_id, key, name, NULL, "webhook.test", &data.base},
                  now_us);
}

int webhooks_set(pd_db_transaction *transaction, const char *tenant_id, const record_key *key,
                 const set_request *request, int64_t now_us, const char **secret, pd_arena *arena,
                 pd_error *err)
{
    if (check_name(request->name, err) < 0 || check_url(request->url, arena, err) < 0)
        return -1;
    const char *name = request->name, *fresh = webhook_new_secret(arena);
    pd_db_value sealed_url =
        record_seal(key, (record_label){"URL", name}, pd_bytes_of(request->url), arena);
    pd_db_value sealed_secret =
        record_seal(key, (record_label){"secret", name}, pd_bytes_of(fresh), arena);
    pd_db_rows rows;
    if (pd_db_query(
            transaction,
            PD_SQL("INSERT INTO webhooks VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant_id, name)"
                   " DO UPDATE SET url = $3, update_time = $5, attempt_time = NULL, failure = '',"
                   " secret = CASE WHEN $6 THEN $4 ELSE webhooks.secret END RETURNING secret = $4,"
                   " (SELECT count(*) FROM webhooks WHERE tenant_id = $1 AND name <> $2)",
                   pd_db_text(tenant_id), pd_db_text(name), sealed_url, sealed_secret,
                   pd_db_time(now_us), pd_db_bool(request->rotate_secret)),
            arena, &rows, err) < 0)
        return -1;
    *secret = pd_db_next_bool(&rows) ? fresh : "";
    if (pd_db_next_int(&rows) >= MAX_WEBHOOKS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "a tenant has at most %d webhooks",
                       MAX_WEBHOOKS);
    post_test(transaction, tenant_id, key, request->name, now_us);
    return 0;
}

int webhooks_list(pd_db *db, tenant_keys *keys, const char *tenant_id,
                  Paddock__V1__ListApprovalWebhooksResponse *list, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT name, url, update_time, attempt_time, failure FROM webhooks"
                         " WHERE tenant_id = $1 ORDER BY name COLLATE \"C\"",
                         pd_db_text(tenant_id)),
                  arena, &rows, err) < 0)
        return -1;
    const record_key *key = NULL;
    if (rows.count > 0 && !(key = tenant_keys_get(keys, tenant_id, arena, err)))
        return -1;
    list->webhooks = pd_arena_array(arena, rows.count, sizeof *list->webhooks);
    while (list->n_webhooks < rows.count) {
        Paddock__V1__ApprovalWebhook *webhook = list->webhooks[list->n_webhooks++] =
            pd_message_new(arena, &paddock__v1__approval_webhook__descriptor);
        webhook->name = pd_db_next_text(&rows);
        webhook->url = record_open_text(key, (record_label){"URL", webhook->name},
                                        record_next_bytes(&rows), arena, err);
        if (!webhook->url)
            return -1;
        webhook->update_time = pd_timestamp_new(arena, pd_db_next_time(&rows));
        int64_t attempt_us = pd_db_next_time(&rows);
        webhook->attempt_time = attempt_us ? pd_timestamp_new(arena, attempt_us) : NULL;
        webhook->failure = pd_db_next_text(&rows);
    }
    return 0;
}

int webhooks_remove(pd_db_transaction *transaction, const char *tenant_id, const char *name,
                    pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (check_name(name, err) < 0 ||
        pd_db_query(transaction,
                    PD_SQL("DELETE FROM webhooks WHERE tenant_id = $1 AND name = $2 RETURNING true",
                           pd_db_text(tenant_id), pd_db_text(name)),
                    &arena, &rows, err) < 0)
        return -1;
    return rows.count ? 0 : webhooks_fail_missing(name, err);
}

void webhooks_post(pd_db_transaction *transaction, const struct webhook_message *message,
                   int64_t now_us)
{
    pd_autoarena pd_arena arena = {0};
    pd_auto(json_t) json_t *value =
        json_pack("{s:s, s:o, s:o}", "type", message->type, "timestamp",
                  pd_json_from_message(&pd_timestamp_new(&arena, now_us)->base, 0), "data",
                  pd_json_from_message(message->data, 0));
    pd_autobuffer pd_buffer payload = {0};
    pd_json_print(value, 0, &payload);
    char id[PD_ID_SIZE];
    pd_random_id(id);
    pd_db_value sealed_payload = record_seal(message->key, (record_label){"message", id},
                                             pd_bytes_of(pd_buffer_text(&payload)), &arena);
    /* The lock keeps a webhook that is just being deleted from failing the transaction. */
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO webhook_messages"
                       " (id, tenant_id, name, approval_id, payload, due_time)"
                       " SELECT $1, tenant_id, name, $4, $5, $6 FROM webhooks"
                       " WHERE tenant_id = $2 AND ($3 IS NULL OR name = $3) FOR KEY SHARE",
                       pd_db_text(id), pd_db_text(message->tenant_id), pd_db_text(message->name),
                       pd_db_text(message->approval_id), sealed_payload, pd_db_time(now_us)));
}

/* Within a tenant, webhooks that work come first, and then first tries. */
static const char take_sql[] =
    "WITH turn AS (UPDATE approval_tenants SET deliver_time = $2 WHERE tenant_id = ("
    "  SELECT tenant_id FROM approval_tenants WHERE deliver_time <= $1"
    "  AND tenant_id IN (SELECT tenant_id FROM webhook_messages WHERE due_time <= $1)"
    "  ORDER BY deliver_time LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED) RETURNING tenant_id)"
    " SELECT id, tenant_id, name, attempts, url, secret, payload"
    " FROM turn JOIN webhook_messages USING (tenant_id) JOIN webhooks USING (tenant_id, name)"
    " WHERE due_time <= $1 ORDER BY failure <> '', attempts, due_time LIMIT 1";

int webhooks_take(pd_db *db, int64_t now_us, int64_t until_us, struct delivery *taken,
                  pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    *taken = (struct delivery){0};
    if (pd_db_run(db, PD_SQL(take_sql, pd_db_time(now_us), pd_db_time(until_us)), arena, &rows,
                  err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    taken->id = pd_db_next_text(&rows);
    taken->tenant_id = pd_db_next_text(&rows);
    taken->name = pd_db_next_text(&rows);
    taken->attempts = pd_db_next_int(&rows);
    taken->sealed.url = record_next_bytes(&rows);
    taken->sealed.secret = record_next_bytes(&rows);
    taken->sealed.payload = record_next_bytes(&rows);
    return 0;
}

int webhooks_open(tenant_keys *keys, struct delivery *taken, pd_arena *arena, pd_error *err)
{
    const record_key *key = tenant_keys_get(keys, taken->tenant_id, arena, err);
    const record_label url = {"URL", taken->name}, secret = {"secret", taken->name},
                       payload = {"message", taken->id};
    if (!key || !(taken->url = record_open_text(key, url, taken->sealed.url, arena, err)) ||
        !(taken->secret = record_open_text(key, secret, taken->sealed.secret, arena, err)) ||
        !(taken->payload = record_open_text(key, payload, taken->sealed.payload, arena, err)))
        return -1;
    return 0;
}

struct settlement {
    const struct delivery *tried;
    const char *failure;
    int64_t now_us, retry_us;
};

#define THAT_MESSAGE " WHERE tenant_id = $1 AND name = $2 AND id = $3"

static int settle_work(pd_db_transaction *transaction, void *user, pd_error *err)
{
    (void)err;
    const struct settlement *work = user;
    pd_db_value tenant = pd_db_text(work->tried->tenant_id), name = pd_db_text(work->tried->name),
                id = pd_db_text(work->tried->id), now = pd_db_time(work->now_us);
    pd_db_queue(
        transaction,
        PD_SQL("UPDATE approval_tenants SET deliver_time = $2 WHERE tenant_id = $1", tenant, now));
    pd_db_queue(transaction,
                PD_SQL("UPDATE webhooks SET attempt_time = $3, failure = $4"
                       " WHERE tenant_id = $1 AND name = $2 AND url = $5",
                       tenant, name, now, pd_db_text(work->failure),
                       pd_db_bytes(work->tried->sealed.url.data, work->tried->sealed.url.len)));
    if (work->retry_us)
        pd_db_queue(transaction, PD_SQL("UPDATE webhook_messages SET attempts = attempts + 1,"
                                        " due_time = $4" THAT_MESSAGE,
                                        tenant, name, id, pd_db_time(work->retry_us)));
    else
        pd_db_queue(transaction,
                    PD_SQL("DELETE FROM webhook_messages" THAT_MESSAGE, tenant, name, id));
    return 0;
}

int webhooks_settle(pd_db *db, const struct delivery *tried, const char *failure, int64_t now_us,
                    int64_t retry_us, pd_error *err)
{
    return pd_db_transact(db, settle_work, &(struct settlement){tried, failure, now_us, retry_us},
                          err);
}
