/* The guest's end of the sandbox's log and metrics: entries wait here until the host takes them. */
#pragma once

#include "common/message/sandbox_log.h"
#include "services/guest-agent/call/call.h"

struct outbox *outbox_new(pd_loop *loop);
void outbox_free(struct outbox *outbox);

void serve_monitor_guest(struct call *call);

/* For a guest that is about to be saved or pooled: reads now the totals that its first sample will
 * start from, which would otherwise hold up its first command. Nothing if the host listens. */
void outbox_read_ahead(struct outbox *outbox);

/* Whether there is room for one more entry of `source`, by its rate and the queue's size. If not,
 * `loss` is counted as dropped: bytes of output, or else entries. */
bool outbox_admit(struct outbox *outbox, Paddock__V1__SandboxLogSource source, size_t loss);

/* Queues a copy of an entry that was admitted. It is sent within moments. */
void outbox_add(struct outbox *outbox, pd_log_entry *entry);

/* Sends what is queued, for when the sandbox may be deleted next. */
void outbox_send(struct outbox *outbox);

/* Sends all that, and a sample, for when it may be paused next. */
void outbox_flush(struct outbox *outbox);

/* Forgets what is queued. After a restore, that has been sent already, or is another sandbox's. */
void outbox_reset(struct outbox *outbox);
