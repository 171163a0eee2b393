/* Exports, page by page. They show the table as it is: finding damage is for their verifier. */
#pragma once

#include "common/audit/statement.h"
#include "common/db/db.h"

struct audit_export {
    const char *tenant_id;
    int64_t after; /* the position that it starts from */
    /* What a page leaves for the next. */
    bool begun;
    int64_t reached;
    int64_t checkpoint_count;
    bool sealed;
};

/* Appends the next lines, under 4 MiB of them. PD_ABORTED if records expire under its hands. */
int audit_export_page(pd_db *db, const pd_audit_keys *keys, struct audit_export *export,
                      int64_t now_us, pd_buffer *out, pd_error *err);
