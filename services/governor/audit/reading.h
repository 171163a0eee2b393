/* Listing a tenant's audit records. */
#pragma once

#include "common/audit/event.h"
#include "common/audit/link.h"
#include "common/db/db.h"

#define AUDIT_KINDS(name) (1U << PD_AUDIT_KIND(name))

/* A filter that is NULL, empty or 0 passes all. */
struct audit_query {
    const char *tenant_id;
    const char *sandbox_id;
    unsigned kinds; /* any of these AUDIT_KINDS */
    const char *action;
    const char *outcome;
    const char *actor;
    int64_t start_us, end_us;
    int64_t position;
    bool skip_purged;
    bool newest_first;
    int64_t after; /* the position that the page before reached, or 0 */
    size_t size;
};

struct audit_page {
    Paddock__V1__AuditRecord **records;
    size_t count;
    bool has_more;   /* even if `count` is 0 */
    int64_t reached; /* oldest first, it is good for following even without `has_more` */
    int64_t last_position;
};

/* A page ends early at 2 MiB of events, or after a look at 200,000 positions. */
int audit_read(pd_db *db, const struct audit_query *query, struct audit_page *page, pd_arena *arena,
               pd_error *err);

/* One record, or NULL with the reason AUDIT_RECORD_NOT_FOUND. */
Paddock__V1__AuditRecord *audit_find(pd_db *db, const char *tenant_id, uint64_t position,
                                     pd_arena *arena, pd_error *err);
int audit_fail_not_found(uint64_t position, pd_error *err);

/* Up to where every record has been committed. */
int audit_read_end(pd_db *db, const char *tenant_id, pd_audit_mark *end, pd_error *err);

/* Sets `after` and `size` from a request. A token names its direction, since the other would skip
 * just what was asked for. */
int audit_query_page(struct audit_query *query, uint32_t size, const char *token, pd_error *err);
char *audit_page_token(int64_t reached, bool newest_first, pd_arena *arena);
