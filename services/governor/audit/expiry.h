/* Retention. A run of expired records gives way to one row with a signed statement of where the
 * hash chain entered it and where it left, so the rest still verifies.
 *
 * Egress has limits of its own. However much a sandbox sends, it pushes out no other record. */
#pragma once

#include <stdatomic.h>

#include "common/audit/statement.h"
#include "common/db/db.h"

struct audit_limit {
    int64_t max_age_ms;
    uint64_t max_count; /* for each tenant */
};

struct audit_retention {
    struct audit_limit all; /* its count leaves egress out */
    struct audit_limit egress;
};

/* Ends early once `*stop` is set. Replicas may run it at the same time. */
int audit_expire(pd_db *db, const pd_audit_keys *keys, struct audit_retention keep, int64_t now_us,
                 const atomic_bool *stop, pd_error *err);
