/* Saving running sandboxes: a short capture on the host, then an upload that the VM does not wait
 * for. Calls block, and `err` may not be NULL. */
#pragma once

#include "services/host-worker/worker/worker.h"

typedef struct saver saver;

saver *saver_new(worker *host);
void saver_free(saver *self);

int saver_take(saver *self, const Paddock__Internal__V1__TakeSnapshotRequest *request,
               Paddock__Internal__V1__TakeSnapshotResponse *response, pd_arena *lasting,
               pd_error *err);

/* Lets a held sandbox run, once any snapshot of it that is under way is over. */
int saver_release(saver *self, const char *sandbox_id, uint32_t generation, pd_error *err);
