/* The upkeep of audit logs, on threads of its own. */
#pragma once

#include "services/governor/audit/expiry.h"

struct audit_upkeep {
    struct audit_retention keep;
    int64_t trim_interval_ms;
    int64_t checkpoint_interval_ms;
    int64_t patience_ms; /* for the end of a deed */
};

typedef struct audit_chores audit_chores;

audit_chores *audit_chores_start(pd_db *db, const pd_audit_keys *keys, struct audit_upkeep upkeep);
void audit_chores_stop(audit_chores *chores);
PD_DEFINE_CLEANUP(audit_chores, audit_chores_stop)
