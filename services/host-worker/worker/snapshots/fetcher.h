/* Fills the pager's attached images from the store: on demand, and ahead of it. */
#pragma once

#include "services/host-worker/runtime/capture.h"
#include "services/host-worker/worker/snapshots/store.h"

typedef struct fetcher fetcher;

/* From a thread of the fetcher, before the guest that waited is given an I/O error. */
typedef void fetcher_damage_callback(void *user, const char *snapshot_id, const pd_error *cause);

fetcher *fetcher_start(pd_loop *loop, store *remote, runtime *rt, fetcher_damage_callback *damaged,
                       void *user);
/* Not for the loop's thread. Interrupt the store first. Guests wait for the next fetcher. */
void fetcher_free(fetcher *self);

/* Whether any image is in use, and so may be waited for. */
void fetcher_set_needed(fetcher *self, bool needed);

/* Starts to fetch the device state and the working set of a snapshot that has just been attached.
 */
void fetcher_prefetch(fetcher *self, const char *snapshot_id,
                      const snapshot_description *description);

/* For one that this host took: starts to read the working set into the kernel's cache, where the
 * guest would otherwise fault it in piece by piece. */
void fetcher_warm(fetcher *self, const char *snapshot_id, const snapshot_description *description);
