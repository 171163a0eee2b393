/* Building the events of the audit log. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/audit.pb-c.h"

#define PD_AUDIT_KIND(name) PADDOCK__V1__AUDIT_KIND__AUDIT_KIND_##name

/* Encoded. */
#define PD_MAX_AUDIT_EVENT (128 * PD_KIB)
#define PD_MAX_AUDIT_DETAIL (16 * PD_KIB)

/* A purge's event, by which an export accounts for the events that it lacks. It is about a sandbox,
 * or with the detail about one record. */
#define PD_AUDIT_PURGE_ACTION "purged"
#define PD_AUDIT_PURGE_DETAIL "position"

/* Of a command: the snapshot that was taken before it. */
#define PD_AUDIT_SNAPSHOT_DETAIL "snapshot_id"

typedef Paddock__V1__AuditEvent pd_audit_event;

/* Its outcome is "ok". It borrows `action`. */
pd_audit_event *pd_audit_event_new(Paddock__V1__AuditKind kind, const char *action, int64_t time_us,
                                   pd_arena *arena);

/* Adds a copy of a detail, unless that is empty or NULL. `name` is ASCII. A value that is too long
 * is cut, and says how long it was. */
void pd_audit_detail(pd_audit_event *event, const char *name, const char *value, pd_arena *arena);

/* Any bytes as text: if they are not UTF-8, percent-encoded. Beyond `limit` of them, it is cut. */
char *pd_audit_text(const void *data, size_t length, size_t limit, pd_arena *arena);

/* From a word such as "secret_use", in any letter case; 0 if it is no kind. */
Paddock__V1__AuditKind pd_audit_kind_parse(const char *word);
