/* A mount's batch of operations, as filesystem.proto describes it. */
#pragma once

#include "services/snapshot-store/volumes/mounts.h"

/* The answer is in `arena`. NULL on failure. */
FsAnswer *batch_run(const struct volume *volume, const struct mount *mount, const FsBatch *batch,
                    pd_arena *arena, pd_error *err);
