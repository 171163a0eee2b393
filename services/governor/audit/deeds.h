/* Services' notes. A deed has one from before it, which is kept aside, and one from after, which
 * takes its place. So it gets one record if all goes well, and at least one whatever dies. */
#pragma once

#include "paddock/internal/v1/trail.pb-c.h"
#include "services/governor/audit/append.h"

typedef Paddock__Internal__V1__AuditNote audit_note;

/* Each note has its `tenant_id`. All or nothing, and nothing if the batch was stored before. */
int deeds_store(pd_db *db, const char *sender, const char *batch_id, audit_note *const *notes,
                size_t count, int64_t now_us, pd_error *err);

/* Records the notes that have been kept aside since before `before_us`. */
int deeds_record_overdue(pd_db *db, int64_t before_us, int64_t now_us, pd_error *err);
