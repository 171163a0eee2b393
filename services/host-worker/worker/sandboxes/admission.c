#include "services/host-worker/worker/sandboxes/admission.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/reason.h"

struct stop {
    pd_list link;
    uint32_t generation;
    int64_t time_ms;
    char sandbox_id[];
};

void stop_log_init(stop_log *log)
{
    log->by_sandbox = (pd_map){0};
    pd_list_init(&log->by_age);
}

void stop_log_done(stop_log *log)
{
    pd_map_done(&log->by_sandbox, free);
}

static void expire(stop_log *log, int64_t now_ms)
{
    PD_LIST_EACH (node, &log->by_age) {
        struct stop *stop = PD_CONTAINER(node, struct stop, link);
        if (now_ms - stop->time_ms < STOP_LOG_LIFETIME_MS)
            return;
        pd_list_remove(node);
        free(pd_map_remove(&log->by_sandbox, stop->sandbox_id));
    }
}

void stop_log_add(stop_log *log, const char *sandbox_id, uint32_t generation, int64_t now_ms)
{
    expire(log, now_ms);
    struct stop *stop = pd_map_get(&log->by_sandbox, sandbox_id);
    if (stop) {
        pd_list_remove(&stop->link);
    } else {
        size_t size = strlen(sandbox_id) + 1;
        stop = pd_alloc(sizeof *stop + size);
        memcpy(stop->sandbox_id, sandbox_id, size);
        pd_map_put(&log->by_sandbox, sandbox_id, stop);
    }
    stop->generation = PD_MAX(stop->generation, generation);
    stop->time_ms = now_ms;
    pd_list_append(&log->by_age, &stop->link);
}

int admit_generation(const stop_log *log, const char *sandbox_id, uint32_t generation,
                     uint32_t held, pd_error *err)
{
    const struct stop *stop = pd_map_get(&log->by_sandbox, sandbox_id);
    if (generation < held || (stop && generation <= stop->generation))
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION,
                              "generation %u of the sandbox %s is over", generation, sandbox_id);
    return 0;
}

#define refuse(err, format, ...)                                                                   \
    pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY,                              \
                   format "; try again later, delete some, or add a host", __VA_ARGS__)

static int admit_load(const host_capacity *capacity, const host_load *load, uint64_t available_mib,
                      const vm_shape *shape, pd_error *err)
{
    uint64_t promised_mib = load->memory_mib + shape->memory_mib;
    if (promised_mib > capacity->total_memory_mib)
        return refuse(err, "sandboxes use %ju of this host's %ju MiB", (uintmax_t)load->memory_mib,
                      (uintmax_t)capacity->total_memory_mib);
    if (promised_mib > capacity->memory_mib && shape->memory_mib > available_mib)
        return refuse(err, "this host is overcommitted, and its sandboxes leave only %ju MiB free",
                      (uintmax_t)available_mib);
    if (capacity->total_vcpus && load->vcpus + shape->vcpus > capacity->total_vcpus)
        return refuse(err, "sandboxes use %ju of this host's %ju vCPUs", (uintmax_t)load->vcpus,
                      (uintmax_t)capacity->total_vcpus);
    return 0;
}

int admit_shape(const host_capacity *capacity, const host_load *load, uint64_t available_mib,
                const vm_shape *shape, uint32_t min_disk_mib, pd_error *err)
{
    if (shape->vcpus == 0 || shape->memory_mib < MACHINE_MIN_MEMORY_MIB ||
        shape->disk_mib < min_disk_mib)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "this template needs at least 1 vCPU, %d MiB of memory and %u MiB of disk",
                       MACHINE_MIN_MEMORY_MIB, min_disk_mib);
    uint64_t max_memory_mib = PD_MIN(capacity->memory_mib, MACHINE_MAX_MEMORY_MIB);
    if (shape->vcpus > capacity->vcpus || shape->memory_mib > max_memory_mib)
        return pd_fail_reason(err, PD_INVALID_ARGUMENT, PD_REASON_SHAPE_TOO_LARGE,
                              "this host gives a sandbox at most %ju vCPUs and %ju MiB of memory",
                              (uintmax_t)capacity->vcpus, (uintmax_t)max_memory_mib);
    return admit_load(capacity, load, available_mib, shape, err);
}
