/* Where a sandbox may mount volumes, and what its host may then do with them. */
#pragma once

#include "services/scheduler/policy/sandbox.h"

#define MAX_MOUNTS 16
#define MAX_MOUNT_PATH_BYTES 1024

typedef Paddock__V1__VolumeMount volume_mount;

/* A refusal is PD_INVALID_ARGUMENT. */
int mounts_check(volume_mount *const *mounts, size_t count, pd_error *err);

/* A host's request to use a volume. */
struct mount_claim {
    const char *host_id;
    uint32_t generation;
    const char *volume_id;
};

/* Whether that activation of the sandbox is the host's and mounts the volume, and if it writes. */
int mounts_check_claim(const struct sandbox *sandbox, const struct mount_claim *claim, bool *write,
                       pd_error *err);
