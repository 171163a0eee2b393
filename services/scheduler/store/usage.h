/* The tables of usage, whose times are by Postgres's clock. A `tenant_id` is NULL for all tenants.
 * Any replica may make any of these calls at any time: nothing is booked twice. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "services/scheduler/policy/quota.h"
#include "services/scheduler/policy/sandbox.h"

#define USAGE_RETENTION (400 * (24 * US_PER_HOUR))

struct tenant_batch {
    char **ids;
    size_t count;
};

/* The next of the tenants whose meters may still move, after the last in `batch`, which starts
 * zeroed. It is empty at the end. */
int usage_next_tenants(pd_db *db, const char *tenant_id, struct tenant_batch *batch,
                       pd_arena *arena, pd_error *err);

/* Each array has a number for each tenant: what it stores now, and all that it has ever moved. */
int usage_note_storage(pd_db *db, const struct tenant_batch *batch, const uint64_t *stored_bytes,
                       pd_error *err);
int usage_note_egress(pd_db *db, const struct tenant_batch *batch, const uint64_t *sent_bytes,
                      const uint64_t *received_bytes, pd_error *err);

/* Adds the time up to now to the hours. */
int usage_book(pd_db *db, const char *tenant_id, pd_error *err);

/* Gives up to one more than the page's size, in `arena`. */
int usage_list(pd_db *db, const char *tenant_id, const struct usage_range *range,
               const pd_page *page, Paddock__V1__Usage ***items, size_t *count, pd_arena *arena,
               pd_error *err);
