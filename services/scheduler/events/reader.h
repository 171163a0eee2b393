/* One watcher's way through the journal of events. These calls block. */
#pragma once

#include "paddock/v1/sandboxes.pb-c.h"
#include "services/scheduler/scheduler.h"

#define EVENTS_PER_BATCH 16

struct event_reader {
    const char *tenant_id;
    const Paddock__V1__WatchEventsRequest *request;
    uint64_t position; /* all up to here has been read */
};

struct event_batch {
    pd_arena arena;
    Paddock__V1__WatchEventsResponse *items[EVENTS_PER_BATCH];
    size_t count;
};

/* Checks the request, and gives the message that says that the watch is in place. */
int event_reader_open(struct event_reader *reader, struct scheduler *scheduler,
                      struct event_batch *batch, pd_error *err);

/* Gives the next events, some even if it then fails. After a full batch there may be more.
 * PD_OUT_OF_RANGE means that events have been dropped unread. */
int event_reader_next(struct event_reader *reader, pd_bus *bus, struct event_batch *batch,
                      pd_error *err);
