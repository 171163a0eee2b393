/* What a snapshot's memory needs of a host. Pure. */
#pragma once

#include "common/base/arena.h"
#include "paddock/internal/v1/records.pb-c.h"

typedef Paddock__Internal__V1__Platform vm_platform;

/* Fills `cpu_features` from the text of /proc/cpuinfo: the vendor, and the flags that name
 * instructions or state which a guest on KVM would come to rely on. */
void platform_add_cpu(vm_platform *platform, const char *cpuinfo, pd_arena *arena);

/* As runtime_check_platform. */
int platform_check(const vm_platform *here, const vm_platform *saved, pd_error *err);
