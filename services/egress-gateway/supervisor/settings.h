#pragma once

#include "common/config/config.h"

typedef struct gateway_settings {
    const char *listen;
    const char *advertise;
    const char *host_dir;
    const char *worker_user;
    const char *scheduler_address;
    const char *broker_address;
    const char *governor_address;
    const char *tools_address; /* may be NULL */
    bool renews;

    const char *resolvers; /* a list, as are the exceptions and the closed ranges */
    const char *upstream_proxy;
    const char *upstream_proxy_exceptions;
    const char *system_cas;
    const char *extra_cas;
    const char *closed_ranges;

    uint64_t connections;
    uint64_t connections_per_second;
    uint64_t mib_per_second;

    int64_t linger_ms;
    int64_t confirm_timeout_ms;
    uint64_t proxy_memory_mib;
    uint64_t first_uid;
    uint64_t uid_count;

    uint64_t entries_per_second;
    uint64_t queue_mib;
} gateway_settings;

extern const pd_option gateway_options[];
