/* The table of providers, with the signing keys that were last read from each. Records that are
 * read live in `arena`. */
#pragma once

#include "common/db/db.h"
#include "services/scheduler/policy/provider.h"

struct known_provider {
    Paddock__V1__Provider *provider; /* NULL if there is none */
    const char *revision;
    const char *jwks;
    int64_t read_time;
    int64_t reading_since; /* 0 unless a replica has set out to read them again */
};

int providers_find(pd_db *db, const char *issuer, struct known_provider *known, pd_arena *arena,
                   pd_error *err);

/* By name. */
int providers_list(pd_db *db, Paddock__V1__Provider ***providers, size_t *count, pd_arena *arena,
                   pd_error *err);

/* Sets `changed` unless the provider was there already, just so. */
int providers_save(pd_db_transaction *transaction, const Paddock__V1__Provider *provider,
                   const char *jwks, bool *changed, pd_error *err);
int providers_remove(pd_db_transaction *transaction, const char *name, pd_error *err);

/* Keeps the provider as it is until the transaction ends. `held` is false if it has changed. */
int providers_hold(pd_db_transaction *transaction, const struct known_provider *known, bool *held,
                   pd_error *err);

/* Sets `won` if no replica has begun to read its keys in the last `pause_ms`, or is still at it
 * since less than `patience_ms`. The caller then does, and ends with the keys, or NULL if it got
 * none. */
int providers_begin_reading(pd_db *db, const struct known_provider *known, int64_t pause_ms,
                            int64_t patience_ms, bool *won, pd_error *err);
int providers_end_reading(pd_db *db, const struct known_provider *known, const char *jwks,
                          pd_error *err);
