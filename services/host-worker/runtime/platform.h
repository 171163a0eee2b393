/* What a snapshot's memory needs of a host. Pure. */
#pragma once

#include "common/base/arena.h"
#include "common/platform/platform.h"
#include "services/host-worker/launch/cpu.h"

typedef pd_platform vm_platform;

/* Fills `cpu_features` from the text of /proc/cpuinfo: the vendor, and the flags that name
 * instructions or state which a guest on KVM would come to rely on. */
void platform_add_cpu(vm_platform *platform, const char *cpuinfo, pd_arena *arena);

/* Leaves only the features that a guest is shown under `baseline`, and records that. */
void platform_apply_baseline(vm_platform *platform, cpu_baseline baseline);
/* The one that it records. Fails as runtime_check_platform if only a later release has that. */
int platform_baseline(const vm_platform *platform, cpu_baseline *baseline, pd_error *err);
