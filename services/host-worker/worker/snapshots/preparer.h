/* Makes the bases in which a template's start command runs. One can take minutes, so a thread makes
 * them in turn, and that of each template's own shape before anybody asks. */
#pragma once

#include "services/host-worker/worker/snapshots/bases.h"

typedef struct preparer preparer;

preparer *preparer_new(bases *origins, const char *templates_dir);
/* From any thread: ends the waits of creates. Accepts NULL. */
void preparer_stop(preparer *self);
/* Waits for the base that is being made, so interrupt the guests first. Accepts NULL. */
void preparer_free(preparer *self);

/* As bases_acquire, but it waits only for a while, and then fails with reason TEMPLATE_STARTING.
 * Once a failure has been reported, the next call tries again. Not for the loop's thread. */
base *preparer_acquire(preparer *self, const disk_template *source, const vm_shape *shape,
                       pd_error *err);

/* From any thread: sets `unprepared` on the heartbeat's templates. */
void preparer_describe(preparer *self, Paddock__Internal__V1__Heartbeat *heartbeat);
