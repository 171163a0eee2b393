/* The tables of webhooks, and of the messages that they have yet to get. Times are Unix
 * microseconds, and what is read lives in `arena`. */
#pragma once

#include "common/db/db.h"
#include "paddock/v1/approvals.pb-c.h"
#include "services/governor/keys.h"

/* Fails with the reason WEBHOOK_NOT_FOUND. */
int webhooks_fail_missing(const char *name, pd_error *err);

/* Checks the request, and posts a test message. `secret` is "" unless it has made one. The caller
 * holds the tenant's lock. */
int webhooks_set(pd_db_transaction *transaction, const char *tenant_id, const record_key *key,
                 const Paddock__V1__SetApprovalWebhookRequest *request, int64_t now_us,
                 const char **secret, pd_arena *arena, pd_error *err);

int webhooks_list(pd_db *db, tenant_keys *keys, const char *tenant_id,
                  Paddock__V1__ListApprovalWebhooksResponse *list, pd_arena *arena, pd_error *err);

int webhooks_remove(pd_db_transaction *transaction, const char *tenant_id, const char *name,
                    pd_error *err);

struct webhook_message {
    const char *tenant_id;
    const record_key *key;
    const char *name;        /* of the one webhook that gets it; NULL for all */
    const char *approval_id; /* with which it is erased; may be NULL */
    const char *type;
    const ProtobufCMessage *data;
};

/* Queued. */
void webhooks_post(pd_db_transaction *transaction, const struct webhook_message *message,
                   int64_t now_us);

struct delivery {
    const char *id; /* NULL if none is due */
    const char *tenant_id, *name;
    int64_t attempts; /* before this one */
    struct {
        ProtobufCBinaryData url, secret, payload;
    } sealed;
    const char *url, *secret, *payload; /* set by webhooks_open */
};

/* Tenants take turns, and each has one delivery at a time, so that a slow receiver holds up no
 * other tenant. The turn lasts until webhooks_settle, or else `until_us`. */
int webhooks_take(pd_db *db, int64_t now_us, int64_t until_us, struct delivery *taken,
                  pd_arena *arena, pd_error *err);

int webhooks_open(tenant_keys *keys, struct delivery *taken, pd_arena *arena, pd_error *err);

/* `failure` is "" if it was delivered. With a `retry_us` of 0, the message is dropped. */
int webhooks_settle(pd_db *db, const struct delivery *tried, const char *failure, int64_t now_us,
                    int64_t retry_us, pd_error *err);
