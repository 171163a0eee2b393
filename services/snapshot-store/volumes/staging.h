/* Pages that go into packs ahead of the change that refers to them. A lease keeps collection from
 * removing them in between. They are under the tenant's own key, so no base is ever needed. */
#pragma once

#include "services/snapshot-store/chunks/packer.h"
#include "services/snapshot-store/volumes/contents.h"

/* Fill in `volume`, and leave the rest zero. It is for one change. */
struct staging {
    const struct volume *volume;
    struct lease lease;
    struct packer *packer; /* NULL until it has pages */
};

void staging_done(struct staging *staging);
#define autostaging pd_cleanup(staging_done) struct staging

/* Names the `count` pages at `data`, and stores those that the store lacks. */
int staging_add(struct staging *staging, const uint8_t *data, size_t count, struct name *names,
                pd_error *err);

/* Stages the whole pages of the writes and sets their names, in `arena`, unless all together are
 * so few that they do better as patches. */
int staging_add_writes(struct staging *staging, struct write *writes, size_t count, pd_arena *arena,
                       pd_error *err);

/* Waits until the pages are durable, and then is fs_change. */
int staging_commit(struct staging *staging, fs_work *work, void *user, pd_arena *arena,
                   pd_error *err);
