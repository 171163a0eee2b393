/* The operator's word on reaching registries: the settings, checked and taken apart. */
#pragma once

#include "common/web/web.h"
#include "services/template-builder/oci/settings.h"

typedef struct mirror {
    const char *registry;
    pd_web_url url;
    const char *prefix; /* of its repositories: empty, or ends with '/' */
} mirror;

typedef struct uplink {
    const image_settings *settings;
    const char *default_registry;
    mirror *mirrors;
    size_t mirror_count;
    const char **plain_origins;
    size_t plain_count;
    pd_web *web;
    pd_arena arena;
} uplink;

uplink *uplink_new(const image_settings *settings, pd_error *err);
void uplink_free(uplink *self);
PD_DEFINE_CLEANUP(uplink, uplink_free)

bool uplink_allows_plain(const uplink *self, const pd_web_url *url);
/* Where a registry's API is, by HTTP only if the operator says so. */
pd_web_url uplink_registry_url(const uplink *self, const char *registry, pd_arena *arena);
