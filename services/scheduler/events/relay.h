/* Moves events from the outbox into the journal: at least once, which the journal makes once, and
 * in order for each sandbox. While NATS is down they wait in Postgres. */
#pragma once

#include "common/bus/journal.h"
#include "common/db/db.h"

/* A notice's subject is this, the tenant's id, a dot, and the sandbox's id. */
#define NOTICE_SUBJECT_PREFIX "paddock.notice.v1."

extern const pd_journal event_journal;

struct relay *relay_start(pd_db *db, pd_bus *bus);
void relay_stop(struct relay *relay);

/* From any thread, after a commit that added events. Without it they leave within a second. */
void relay_notify(struct relay *relay);
