/* Secrets in Postgres. Results live in `arena`. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "paddock/v1/secrets.pb-c.h"

#define MAX_TENANT_SECRETS 1000

struct stored_secret {
    Paddock__V1__Secret *description;
    ProtobufCBinaryData sealed_value;
    ProtobufCBinaryData sealed_previous; /* empty if there is none */
};

/* Every change begins with this, so a tenant's changes take turns, with each other and with the
 * destruction of its key. Fails if that has been destroyed. */
int secrets_lock_tenant(pd_db_transaction *transaction, const char *tenant_id, pd_error *err);

/* An id counts before a name. Fails as secrets_fail_not_found does. */
int secrets_find(pd_db_transaction *transaction, const char *tenant_id, const char *id_or_name,
                 struct stored_secret *secret, pd_arena *arena, pd_error *err);
int secrets_fail_not_found(const char *name, pd_error *err);

/* One for each name, in the same order; without a description if the tenant has no such secret. */
int secrets_find_named(pd_db *db, const char *tenant_id, const char *const *names, size_t count,
                       struct stored_secret **secrets, pd_arena *arena, pd_error *err);

int secrets_list(pd_db *db, const char *tenant_id, const pd_page *page,
                 Paddock__V1__ListSecretsResponse *response, pd_arena *arena, pd_error *err);

/* Fails if the name is taken, or the tenant has too many. */
int secrets_check_room(pd_db_transaction *transaction, const char *tenant_id, const char *name,
                       pd_error *err);

/* Both are queued. */
void secrets_save(pd_db_transaction *transaction, const char *tenant_id,
                  const struct stored_secret *secret);
void secrets_remove(pd_db_transaction *transaction, const char *id);

/* After the tenant's key has been destroyed. */
int secrets_erase_tenant(pd_db *db, const char *tenant_id, pd_error *err);

/* Counts a request against the secret's rate. `wait_ms` is 0 if it may go. */
int secrets_take_permit(pd_db *db, const Paddock__V1__Secret *secret, uint32_t *wait_ms,
                        pd_error *err);
