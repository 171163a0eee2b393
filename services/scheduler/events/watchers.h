/* Serves WatchEvents on the loop. A watcher reads from the journal only when a notice says that
 * there is news and its client has room, so a slow client falls behind and costs no memory. */
#pragma once

#include "services/scheduler/scheduler.h"

/* On one replica. */
#define MAX_WATCHERS_PER_TENANT 256

struct watchers *watchers_new(struct scheduler *scheduler);

/* After the server is gone. It turns the loop until every watcher has ended. */
void watchers_free(struct watchers *watchers);

/* Takes `stream`, whose first message is the request. */
void watchers_add(struct watchers *watchers, const char *tenant_id, pd_stream *stream);
