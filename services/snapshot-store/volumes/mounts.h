/* What the store remembers of a sandbox that uses a volume: its generation, and its last answers.
 */
#pragma once

#include "services/snapshot-store/volumes/messages.h"
#include "services/snapshot-store/volumes/volume.h"

enum { MOUNT_SLOTS = 64 };

struct mount {
    const char *sandbox;
    uint32_t generation;
    bool writable;
};

/* Fails with reason STALE_GENERATION if a later one has entered. */
int mount_check(struct fs *fs, const struct mount *mount, pd_error *err);
/* The same for a change, which then shuts the earlier generations out. */
int mount_enter(struct fs *fs, const struct mount *mount, pd_error *err);

/* Ends a sandbox's holds and slots, and shuts every generation out. An fs_work that needs no keys.
 */
int mount_detach(struct fs *fs, void *sandbox, pd_error *err);

/* Gives the answer if the batch has run before, or else NULL. Fails with PD_ABORTED if it has been
 * overtaken. */
int mount_recall(struct fs *fs, const struct mount *mount, const FsBatch *batch, FsAnswer **answer,
                 pd_error *err);
void mount_remember(struct fs *fs, const struct mount *mount, const FsBatch *batch,
                    const FsAnswer *answer);

/* Forgets the volume's sandboxes that have long been silent. An fs_work that needs no keys. */
#define MOUNT_IS_SILENT "use_time < now() - interval '31 days'"
int mounts_expire(struct fs *fs, void *unused, pd_error *err);
