/* The table of quotas. A transaction that would take a tenant over its quota of sandboxes, vCPUs or
 * memory fails at its commit, with the reason QUOTA_EXCEEDED. Records that are read live in
 * `arena`. */
#pragma once

#include "common/db/db.h"
#include "services/scheduler/policy/quota.h"

/* Both give a quota without limits to a tenant that has none. NULL on failure. */
Paddock__V1__Quota *quotas_find(pd_db_transaction *transaction, const char *tenant_id,
                                pd_arena *arena, pd_error *err);
Paddock__V1__Quota *quotas_lock(pd_db_transaction *transaction, const char *tenant_id,
                                pd_arena *arena, pd_error *err);

/* Queued, for one that is locked. */
void quotas_save(pd_db_transaction *transaction, const char *tenant_id, Paddock__V1__Quota *quota);

/* All but the stored bytes. NULL on failure. */
Paddock__V1__QuotaUse *quotas_count_use(pd_db_transaction *transaction, const char *tenant_id,
                                        pd_arena *arena, pd_error *err);

/* 0 if it has no such quota. */
int quotas_call_rate(pd_db *db, const char *tenant_id, uint64_t *per_second, pd_error *err);

/* A quota on stored bytes that the store has yet to confirm. */
struct delivery {
    char *tenant_id; /* NULL if there is none */
    quota_limit *stored_bytes;
    int64_t revision;
};

/* `tenant_id` is NULL for anyone's. */
int quotas_find_undelivered(pd_db *db, const char *tenant_id, struct delivery *delivery,
                            pd_arena *arena, pd_error *err);
int quotas_note_delivered(pd_db *db, const struct delivery *delivery, pd_error *err);
