/* The decisions behind starting a sandbox and letting a call reach one. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "services/host-worker/launch/machine.h"

/* The generations that this host has lately stopped, so that a start that was overtaken by its own
 * stop makes no VM. A start is given up long before its entry expires. */
typedef struct stop_log {
    pd_map by_sandbox;
    pd_list by_age;
} stop_log;

#define STOP_LOG_LIFETIME_MS (INT64_C(30) * 60 * 1000)

void stop_log_init(stop_log *log);
void stop_log_done(stop_log *log);
void stop_log_add(stop_log *log, const char *sandbox_id, uint32_t generation, int64_t now_ms);

/* Refuses a generation that has been stopped, or is older than `held`, which is 0 if the host does
 * not hold the sandbox. */
int admit_generation(const stop_log *log, const char *sandbox_id, uint32_t generation,
                     uint32_t held, pd_error *err);

typedef struct host_capacity {
    uint64_t vcpus;      /* for one sandbox */
    uint64_t memory_mib; /* that is really there */
    /* For all sandboxes together, with any overcommit. */
    uint64_t total_memory_mib;
    uint64_t total_vcpus; /* 0 for no limit */
} host_capacity;

/* Of the sandboxes that start or run. */
typedef struct host_load {
    uint64_t memory_mib;
    uint64_t vcpus;
    size_t starting;
} host_load;

/* `available_mib` is what the machine could hand out now. It counts only beyond the real memory. */
int admit_shape(const host_capacity *capacity, const host_load *load, uint64_t available_mib,
                const vm_shape *shape, uint32_t min_disk_mib, pd_error *err);
