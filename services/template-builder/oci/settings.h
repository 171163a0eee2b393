/* The builder's settings for images. docs/images.md describes them. */
#pragma once

#include "common/web/web.h"
#include "services/template-builder/disk/converter/client.h"

typedef struct image_settings {
    const char *scratch_dir;
    const char *default_registry;
    const char *mirrors;
    const char *plain_http;
    int64_t timeout_ms;
    pd_web_settings web;
    uint64_t max_size_mib;
    uint64_t max_entries;
    uint64_t cache_mib;

    converter converter; /* no setting: images_prepare leaves it here */
} image_settings;

/* For pd_service_spec.member_options. */
extern const pd_option image_options[];
