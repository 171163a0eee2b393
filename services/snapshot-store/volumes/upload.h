/* paddock.v1.VolumeFileService.WriteVolumeFile. The file grows without a name, a few MiB with each
 * transaction, and the last one puts it in place. */
#pragma once

#include "services/snapshot-store/volumes/file_call.h"

typedef struct upload upload;

/* Borrows both. `target` may be NULL, which is an error. NULL on failure. */
upload *upload_begin(const struct file_call *call,
                     const Paddock__V1__WriteVolumeFileRequest__Target *target, pd_error *err);
/* Gives back the space of one that was not finished. */
void upload_free(upload *self);
PD_DEFINE_CLEANUP(upload, upload_free)

/* After a failure of either, it can only be freed. */
int upload_add(upload *self, struct span data, pd_error *err);
int upload_finish(upload *self, Paddock__V1__WriteVolumeFileResponse *response, pd_error *err);
