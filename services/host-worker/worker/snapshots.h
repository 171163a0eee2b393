/* The memory snapshots that sandboxes are restored from: one for each template and shape, made on
 * first use. Any thread but the loop's may call. */
#pragma once

#include "services/host-worker/worker/guest.h"
#include "services/host-worker/worker/templates.h"

typedef struct snapshots snapshots;
typedef struct snapshot snapshot;

/* Takes up those that an earlier worker made under the same runtime, and removes the rest. Beyond
 * `limit`, the one that has gone unused longest is removed. */
snapshots *snapshots_open(const char *host_dir, runtime *rt, guest_group *guests, size_t limit,
                          pd_error *err);
void snapshots_free(snapshots *cache);

/* Makes it if need be, which takes a boot; callers who want the same one share that. */
snapshot *snapshots_acquire(snapshots *cache, const disk_template *source, const vm_shape *shape,
                            pd_error *err);
void snapshot_release(snapshot *held);
PD_DEFINE_CLEANUP(snapshot, snapshot_release)

const char *snapshot_id(const snapshot *held);

/* A new running VM. A snapshot that fails several times in a row is made again on its next use. */
guest *snapshot_restore(snapshot *held, pd_error *err);
