/* What a snapshot's memory needs of a host. Pure. */
#pragma once

#include "common/base/arena.h"
#include "common/platform/platform.h"

typedef pd_platform vm_platform;

/* Fills `cpu_features` from the text of /proc/cpuinfo: the vendor, and the flags that name
 * instructions or state which a guest on KVM would come to rely on. */
void platform_add_cpu(vm_platform *platform, const char *cpuinfo, pd_arena *arena);
