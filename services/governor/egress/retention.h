/* Removing entries of the egress log. It goes in steps, so that no statement runs for long. */
#pragma once

#include <stdatomic.h>

#include "common/db/db.h"

struct egress_retention {
    int64_t max_age_ms;
    uint64_t max_entries; /* for each tenant */
};

/* Removes what is too old, too much, or left over from an erasure. Ends early once `*stop` is set.
 * Replicas may run it at the same time. */
int egress_trim(pd_db *db, struct egress_retention keep, int64_t now_us, const atomic_bool *stop,
                pd_error *err);

/* From its first step on, nothing of the tenant's is listed or added any more. */
int egress_erase(pd_db *db, const char *tenant_id, pd_error *err);
