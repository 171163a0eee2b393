#pragma once

#include "services/template-builder/steps/bench.h"

/* Carries out the scope's step, which is a COPY or an ADD. `source_id` is the disk that its --from
 * names, or NULL. */
int step_copy(struct bench *bench, struct scope *scope, const char *source_id, pd_error *err);

/* The same in parts, for the mounts of a RUN. */
typedef struct copying copying;

/* Expands `step`, and adds what it does to the key. NULL on failure. */
copying *copying_new(struct bench *bench, struct scope *scope, const struct step *step,
                     const char *source_id, struct key *key, pd_error *err);
void copying_free(copying *self);
PD_DEFINE_CLEANUP(copying, copying_free)

/* Clean and absolute. */
const char *copying_destination(const copying *self);

/* Puts the one source at the destination, which is missing. With none, that is an empty folder. */
int copying_mount(copying *self, struct guest *guest, pd_error *err);
