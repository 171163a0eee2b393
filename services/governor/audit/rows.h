/* The log as its hash chain has it, for those who walk along that. */
#pragma once

#include "common/audit/statement.h"
#include "common/db/db.h"

#define AUDIT_ROW_COLUMNS                                                                          \
    "position, first_position, arrive_time, kind, sandbox_id, digest, hash, statement"

struct audit_row {
    pd_audit_link link;
    int64_t first_position; /* 0 unless it stands for expired records */
    int64_t arrive_us;
    const char *hash;
    const char *statement; /* on that expiry, or else a checkpoint or NULL */
};

/* Takes the cells of AUDIT_ROW_COLUMNS. */
struct audit_row audit_next_row(pd_db_rows *rows, pd_arena *arena);
