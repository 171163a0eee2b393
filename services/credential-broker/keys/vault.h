/* Tenants' keys in Postgres, for any number of threads and replicas.
 *
 * The database, and not a replica's file, says which master key wraps new keys. So once a rotation
 * has returned, nothing depends on an older master key, whatever other replicas were doing. */
#pragma once

#include "common/db/migrate.h"
#include "services/credential-broker/keys/wrap.h"

extern const pd_db_schema broker_schema;

/* Fails if a stored key needs a master key that `keyring` lacks. */
int vault_check(pd_db *db, const struct keyring *keyring, pd_error *err);

/* With `create`, a tenant that never had a key gets one. PD_NOT_FOUND only if there is no key. */
int vault_get(pd_db *db, const struct keyring *keyring, const char *tenant_id, bool create,
              struct tenant_key *key, pd_error *err);

/* For good, and also for a tenant that has no key yet. Harmless when repeated. */
int vault_destroy(pd_db *db, const char *tenant_id, pd_error *err);

/* Wraps every key with the keyring's first, and counts those that were not yet. If it is cut short,
 * each key is wrapped by the old master key or the new one, and a repeat does the rest. */
int vault_rotate(pd_db *db, const struct keyring *keyring, uint64_t *count, pd_error *err);
