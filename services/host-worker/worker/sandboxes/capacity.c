#include "services/host-worker/worker/sandboxes/capacity.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"

#define AVAILABLE "MemAvailable:"

uint64_t capacity_cores(void)
{
    return (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

void capacity_complete(host_capacity *capacity, overcommit ratios)
{
    if (capacity->vcpus == 0)
        capacity->vcpus = PD_MIN(capacity_cores(), MACHINE_MAX_VCPUS);
    if (capacity->memory_mib == 0)
        capacity->memory_mib = (uint64_t)(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / PD_MIB;
    capacity->total_memory_mib = capacity->memory_mib * ratios.memory_percent / 100;
    capacity->total_vcpus = capacity_cores() * ratios.cpu_percent / 100;
}

uint64_t capacity_available_mib(const host_capacity *capacity)
{
    pd_autobuffer pd_buffer text = {0};
    if (capacity->total_memory_mib <= capacity->memory_mib ||
        pd_file_read(AT_FDCWD, "/proc/meminfo", PD_MIB, &text, NULL) < 0)
        return 0;
    const char *line = strstr(pd_buffer_text(&text), AVAILABLE);
    return line ? strtoull(line + strlen(AVAILABLE), NULL, 10) * PD_KIB / PD_MIB : 0;
}
