#pragma once

#include "common/config/config.h"

/* A rate of 0 means no limit. */
typedef struct helper_limits {
    uint64_t vmm_cpu_percent;
    uint64_t vmm_memory_mib;
    uint64_t vmm_threads;
    uint64_t disk_mib_per_second;
    uint64_t disk_operations_per_second;
    uint64_t network_mib_per_second;
} helper_limits;

typedef struct helper_settings {
    const char *host_dir;
    const char *images_dir;
    const char *worker_user;
    const char *pager_user;
    int wish; /* a pd_vmm_wish */
    bool allow_emulation;
    bool write_protection;
    const char *firecracker;
    int cpu_baseline; /* a cpu_baseline */
    uint64_t kept_vmms;
    uint64_t first_uid;
    uint64_t uid_count;
    helper_limits limits;
    int log_level;
    int log_format;
} helper_settings;

extern const pd_option helper_options[];
