/* Verifying an export, line by line. Every finding is PD_DATA_LOSS. */
#pragma once

#include "common/audit/statement.h"

typedef struct pd_audit_verifier pd_audit_verifier;

/* What a sound export holds. Its texts are the verifier's. */
typedef struct pd_audit_summary {
    pd_audit_statement seal;
    int64_t record_count;
    int64_t purged_count; /* of those */
    int64_t expired_count;
} pd_audit_summary;

/* `keys` must outlast it. */
pd_audit_verifier *pd_audit_verifier_new(const pd_audit_keys *keys);
void pd_audit_verifier_free(pd_audit_verifier *verifier);
PD_DEFINE_CLEANUP(pd_audit_verifier, pd_audit_verifier_free)

/* Before the first line: the export must also agree with this line, which is a checkpoint or the
 * seal of an earlier export. */
int pd_audit_verifier_pin(pd_audit_verifier *verifier, const char *line, size_t length,
                          pd_error *err);

/* Takes the next line, which may be blank. After a failure, only free the verifier. */
int pd_audit_verifier_feed(pd_audit_verifier *verifier, const char *line, size_t length,
                           pd_error *err);
int pd_audit_verifier_finish(pd_audit_verifier *verifier, pd_audit_summary *summary, pd_error *err);
