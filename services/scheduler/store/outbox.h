/* Events wait here, written in the same transaction as the change that they tell of. */
#pragma once

#include "common/bus/journal.h"
#include "common/db/db.h"
#include "services/scheduler/policy/sandbox.h"

/* An event's subject is this, its tenant's id, a dot, and its sandbox's id. */
#define EVENT_SUBJECT_PREFIX "paddock.event.v1."

/* The sandbox must be new or locked, which keeps its events in order. */
void outbox_add(pd_db_transaction *transaction, const struct sandbox *sandbox,
                const Paddock__V1__Event *event);

typedef int outbox_sender(void *user, const pd_journal_message *messages, size_t count,
                          pd_error *err);

/* Sends every waiting event, in order, and removes it; unless another replica is doing so. After a
 * failure or a crash, an event may be sent again, with the same id. */
int outbox_drain(pd_db *db, outbox_sender *send, void *user, pd_error *err);
