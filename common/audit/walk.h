/* A walk along a tenant's hash chain. A step that does not follow from the last is PD_DATA_LOSS. */
#pragma once

#include "common/audit/statement.h"

typedef struct pd_audit_walk {
    const pd_audit_keys *keys;
    const char *tenant_id;
    pd_audit_mark at;
} pd_audit_walk;

/* Steps over a record that says that it gives `hash`. */
int pd_audit_walk_link(pd_audit_walk *walk, const pd_audit_link *link, const char *hash,
                       pd_error *err);

/* Steps over expired records, or checks that a checkpoint or a seal is of where the walk is. */
int pd_audit_walk_statement(pd_audit_walk *walk, pd_audit_claim claim, const char *token,
                            pd_audit_statement *statement, pd_arena *arena, pd_error *err);
