#pragma once

#include "services/template-builder/oci/settings.h"

/* How long things last unused, and how many of them a tenant keeps. */
struct lifetimes {
    int64_t upload_ms;
    uint64_t upload_total_mib;
    int64_t cache_ms;
    uint64_t cache_entries;
    int64_t image_ms;
    uint64_t image_count;
    int64_t build_ms;
};

struct builder_settings {
    const char *listen;
    const char *database_url;
    const char *scheduler_address;
    const char *store_address;
    uint64_t concurrent_builds;
    uint64_t concurrent_conversions;
    uint64_t max_unfinished_builds;
    uint64_t max_templates;
    uint64_t max_log_mib;
    uint64_t max_upload_mib;
    uint64_t warm_after;
    int64_t lease_ms;
    int64_t expiry_interval_ms;
    struct lifetimes keep;
    image_settings images;
};

extern const pd_option builder_options[];
