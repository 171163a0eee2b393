/* The egress log in Postgres. Each tenant's entries are numbered in the order of their arrival. */
#pragma once

#include "common/db/db.h"
#include "paddock/v1/network.pb-c.h"

/* How long after its expiry a grant still vouches for entries. */
#define EGRESS_GRANT_GRACE_MS (INT64_C(24) * 3600 * 1000)

struct egress_record {
    const char *tenant_id;
    const Paddock__V1__EgressLogEntry *entry;
};

struct egress_batch {
    const char *host_id;
    const char *id;
    struct egress_record *records; /* which get sorted */
    size_t count;
};

/* All or nothing, and nothing if the batch has been stored before. */
int egress_table_append(pd_db *db, const struct egress_batch *batch, int64_t now_us, pd_error *err);

struct egress_query {
    const char *tenant_id;
    const char *sandbox_id;       /* or "" */
    Paddock__V1__Verdict verdict; /* or 0 */
    int64_t min_time_us;          /* or 0 */
    bool newest_first;
    int64_t after; /* the position that the page before reached, or 0 */
    size_t size;
};

struct egress_page {
    Paddock__V1__EgressLogEntry **entries;
    size_t count;
    bool has_more;
    int64_t reached; /* oldest first, it is good for following even without `has_more` */
};

int egress_table_read(pd_db *db, const struct egress_query *query, struct egress_page *page,
                      pd_arena *arena, pd_error *err);

/* Fills in, for each tenant, the sums over all entries that it has ever had. */
int egress_table_totals(pd_db *db, char *const *tenant_ids, size_t count, uint64_t *sent_bytes,
                        uint64_t *received_bytes, pd_error *err);
