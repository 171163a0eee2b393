#include "services/host-worker/launch/machine.h"

int vm_shape_check(const vm_shape *shape, pd_error *err)
{
    if (shape->vcpus < 1 || shape->vcpus > MACHINE_MAX_VCPUS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a VM has 1 to %d vCPUs, not %u",
                       MACHINE_MAX_VCPUS, shape->vcpus);
    if (shape->memory_mib < MACHINE_MIN_MEMORY_MIB || shape->memory_mib > MACHINE_MAX_MEMORY_MIB)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a VM has %d to %d MiB of memory, not %u",
                       MACHINE_MIN_MEMORY_MIB, MACHINE_MAX_MEMORY_MIB, shape->memory_mib);
    if (shape->disk_mib == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a VM needs a disk");
    return 0;
}
