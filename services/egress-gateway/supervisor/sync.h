/* Asks the scheduler about sandboxes: at once when there is cause, and about all of them every few
 * seconds, for their leases. Calls go one at a time and are numbered, as rounds. */
#pragma once

#include "services/egress-gateway/supervisor/attachment.h"

typedef struct syncer syncer;

syncer *syncer_new(supervisor *owner);
/* Accepts NULL. */
void syncer_free(syncer *self);

/* For a sandbox that is new. */
void syncer_add(syncer *self, attachment *sandbox);
/* Has a call that begins after now ask about it. */
void syncer_ask(syncer *self, attachment *sandbox);

/* The number of the next call to begin. */
uint64_t syncer_next_round(const syncer *self);
