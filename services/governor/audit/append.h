/* Adding to tenants' audit logs. Each call locks its tenants' logs until the transaction ends, so
 * it should come last in that. The log of a deleted tenant takes nothing, and that is no error. */
#pragma once

#include "common/audit/event.h"
#include "common/audit/link.h"
#include "common/db/db.h"

int audit_append(pd_db_transaction *transaction, const char *tenant_id,
                 pd_audit_event *const *events, size_t count, int64_t now_us, pd_error *err);

struct audit_entry {
    const char *tenant_id;
    pd_audit_event *event;
};

/* For any tenants. Each one's events keep their order. */
int audit_append_all(pd_db_transaction *transaction, const struct audit_entry *entries,
                     size_t count, int64_t now_us, pd_error *err);
