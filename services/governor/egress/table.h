/* The egress log, which is the audit log's records of that kind, and each tenant's totals. */
#pragma once

#include <stdatomic.h>

#include "common/db/db.h"
#include "paddock/v1/audit.pb-c.h"

struct egress_record {
    const char *tenant_id;
    const Paddock__V1__EgressLogEntry *entry;
    const Paddock__V1__Chain *chain; /* or NULL */
};

struct egress_batch {
    const char *host_id;
    const char *id;
    struct egress_record *records; /* which get sorted */
    size_t count;
};

/* All or nothing, and nothing if the batch has been stored before. */
int egress_table_append(pd_db *db, const struct egress_batch *batch, int64_t now_us, pd_error *err);

/* The outcome of the events whose entries have this verdict. */
const char *egress_outcome(Paddock__V1__Verdict verdict, pd_arena *arena);

/* Fills in, for each tenant, the sums over all entries that it has ever had. */
int egress_table_totals(pd_db *db, char *const *tenant_ids, size_t count, uint64_t *sent_bytes,
                        uint64_t *received_bytes, pd_error *err);

/* Erases a deleted tenant's audit log. Its totals stay, and no longer grow. */
int egress_erase(pd_db *db, const char *tenant_id, pd_error *err);

/* Moves into the audit log what a governor from before that has stored, or erased. Ends early once
 * `*stop` is set. */
int egress_table_adopt(pd_db *db, int64_t now_us, const atomic_bool *stop, pd_error *err);
