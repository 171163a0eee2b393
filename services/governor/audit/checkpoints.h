/* The governor's signed word on how a log ends. */
#pragma once

#include "common/audit/statement.h"
#include "common/db/db.h"

/* The token, or NULL. */
char *checkpoint_sign(const pd_audit_keys *keys, const char *tenant_id, pd_audit_mark end,
                      int64_t now_us, pd_arena *arena, pd_error *err);

/* Adds one to each log that has grown since its last. Replicas may run it at the same time. */
int checkpoints_add(pd_db *db, const pd_audit_keys *keys, int64_t now_us, pd_error *err);
