/* The lines of an export. Each is a JSON object: a heading, then records and statements, and last a
 * seal. */
#pragma once

#include "common/audit/statement.h"

/* An event of control characters grows sixfold. */
#define PD_MAX_AUDIT_LINE PD_MIB

void pd_audit_write_heading(pd_buffer *out, const char *tenant_id, const pd_audit_mark *start);
/* `event` is JSON on one line. It and `salt` are NULL once they are purged. */
void pd_audit_write_record(pd_buffer *out, const pd_audit_link *link, const char *hash,
                           const char *salt, const char *event);
void pd_audit_write_statement(pd_buffer *out, pd_audit_claim claim, const char *token);

/* What is read borrows from `line`. A member that is unknown or missing is PD_DATA_LOSS. */

int pd_audit_read_heading(json_t *line, const char **tenant_id, pd_audit_mark *start,
                          pd_error *err);

typedef struct pd_audit_record {
    pd_audit_link link;
    const char *hash;
    const char *salt; /* NULL if it is purged, as the next is */
    json_t *event;
} pd_audit_record;

int pd_audit_read_record(json_t *line, pd_audit_record *record, pd_error *err);

/* The token, or NULL if the line is no statement. */
const char *pd_audit_find_statement(const json_t *line, pd_audit_claim *claim);
