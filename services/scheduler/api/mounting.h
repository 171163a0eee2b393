/* The volumes that a request names, on their way into a new sandbox's record. */
#pragma once

#include "services/scheduler/api/call.h"
#include "services/scheduler/policy/mounts.h"

struct mounting {
    volume_mount **mounts; /* with each volume's name and id */
    size_t count;
    pd_error refusal; /* PD_OK unless they are refused */
};

/* Before the call's transaction: checks the mounts, and asks the store for their volumes. As with a
 * proposal, a refusal waits for mounting_adopt. */
void mounting_prepare(struct mounting *mounting, const struct call *call,
                      volume_mount *const *given, size_t count);

int mounting_adopt(const struct mounting *mounting, sandbox_makeup *makeup, pd_error *err);
