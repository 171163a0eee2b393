/* What this machine can give to sandboxes. */
#pragma once

#include "services/host-worker/worker/sandboxes/admission.h"

typedef struct overcommit {
    uint64_t memory_percent;
    uint64_t cpu_percent; /* 0 for no limit */
} overcommit;

uint64_t capacity_cores(void);

/* Takes from the machine what the operator has left at 0, and works out the totals. */
void capacity_complete(host_capacity *capacity, overcommit ratios);

/* For admit_shape. 0 if it cannot be read, and if memory is not overcommitted. */
uint64_t capacity_available_mib(const host_capacity *capacity);
