/* RUN --mount without mounting: what is at a target is set aside for the step, and what the step
 * saw there is removed afterwards. */
#pragma once

#include "services/template-builder/steps/copy.h"

/* Zeroed, it has none. */
struct mounts {
    struct mount *items;
    size_t count;
};

/* For the scope's step. `source_ids` has each mount's disk, or NULL. */
int mounts_prepare(struct mounts *mounts, struct bench *bench, struct scope *scope,
                   const char *const *source_ids, struct key *key, pd_error *err);
void mounts_done(struct mounts *mounts);

int mounts_enter(struct mounts *mounts, struct guest *guest, pd_error *err);
int mounts_leave(struct mounts *mounts, struct guest *guest, pd_error *err);
