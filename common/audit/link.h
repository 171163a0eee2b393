/* The hash chain of a tenant's audit log. Each record's link holds the digest of its event, not the
 * event, so the chain still holds once that is purged. Hashes are SHA-256, in hex. */
#pragma once

#include "common/json/json.h"

/* It goes into the first hash, and heads an export. */
#define PD_AUDIT_FORMAT "paddock-audit/1"

typedef struct pd_audit_hash {
    char text[65];
} pd_audit_hash;

/* A place in the log: after this many records, the chain has this hash. */
typedef struct pd_audit_mark {
    int64_t position;
    pd_audit_hash hash;
} pd_audit_mark;

/* What a purge leaves of a record. */
typedef struct pd_audit_link {
    int64_t position;
    const char *arrive_time; /* RFC 3339 */
    const char *kind;        /* a word, such as "command" */
    const char *sandbox_id;  /* or "" */
    const char *digest;
} pd_audit_link;

/* Text that is no hash gives one that equals no real hash. */
pd_audit_hash pd_audit_hash_of_text(const char *text);
bool pd_audit_marks_equal(const pd_audit_mark *a, const pd_audit_mark *b);

pd_audit_mark pd_audit_origin(const char *tenant_id);
pd_audit_hash pd_audit_link_hash(const pd_audit_hash *previous, const pd_audit_link *link);

/* Appends an event's JSON in the one form of RFC 8785. Its names are ASCII, and its numbers whole.
 */
void pd_audit_canonicalize(const json_t *event, pd_buffer *out);
/* The salt goes with a purge, so that the digest cannot confirm a guess at the event. */
pd_audit_hash pd_audit_digest(const char *salt, const pd_buffer *canonical);

/* The form of `arrive_time`. */
char *pd_audit_time(int64_t unix_us, pd_arena *arena);
