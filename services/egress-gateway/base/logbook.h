/* What sandbox_log has gathered of one sandbox, on its way to the gateway. */
#pragma once

#include "services/egress-gateway/base/sandbox.h"
#include "services/egress-gateway/base/uplink.h"

/* In a second, this many different entries are kept whole. */
#define LOGBOOK_WHOLE_ENTRIES 500
/* This many more are kept without their paths. */
#define LOGBOOK_BRIEF_ENTRIES 100
/* This many more only say where traffic went, and with which secrets. No refusal or lookup takes
 * their room, so a flood of those hides nothing that was sent. The rest are only counted. */
#define LOGBOOK_BARE_ENTRIES 100

typedef struct logbook logbook;

/* `sandbox_id` and `notes`, which may be NULL, must outlast it. */
logbook *logbook_new(pd_loop *loop, const char *sandbox_id, uplink *gateway, slate *notes);
/* Sends what it holds, as it does by itself a second after the first entry. */
void logbook_flush(logbook *book);
/* Flushes it first. Accepts NULL. */
void logbook_free(logbook *book);
