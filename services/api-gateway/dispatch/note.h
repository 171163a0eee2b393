/* Events on their way to the governor. */
#pragma once

#include "common/audit/event.h"
#include "common/spool/spool.h"

struct note {
    const char *tenant_id;
    const pd_audit_event *event;
    const char *deed_id; /* pairs it with a provisional one; it may be NULL */
    bool provisional;
};

/* It is on the disk when this returns, and takes from the room of `account`. */
void note_add(pd_spool *spool, const char *account, struct note note);

/* Fails with the reason AUDIT_BACKLOG. */
int note_check_room(const pd_spool *spool, const char *account, const pd_audit_event *event,
                    pd_error *err);
