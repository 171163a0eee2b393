/* A folder with one proxy's slate and the grants of its sandboxes: all that it takes to finish the
 * proxy's log, even after the gateway's own death. */
#pragma once

#include "services/egress-gateway/supervisor/log/journal.h"

typedef struct safe safe;

/* `parent`, a directory's descriptor, and `to` must outlast it. If the disk fails, this logs why
 * and gives NULL, which the calls below accept. */
safe *safe_new(int parent, const char *tenant_id, journal *to);
/* Once the proxy is gone: moves what is left on the slate to the journal, and removes the folder.
 */
void safe_close(safe *self);

/* For the proxy; -1 if there is none. */
int safe_slate(const safe *self);
/* The journal has the entries of that Log. */
void safe_mark_taken(safe *self, uint64_t message_id);

/* A grant of NULL removes the sandbox's. */
void safe_keep_grant(safe *self, const char *sandbox_id, const char *grant);

/* Closes those that an earlier gateway has left. */
void safes_recover(int parent, journal *to);
