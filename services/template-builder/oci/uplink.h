/* The operator's word on reaching registries: the settings, checked and taken apart. */
#pragma once

#include "common/base/lock.h"
#include "common/upstream/proxy.h"
#include "common/upstream/trusted_cas.h"
#include "services/template-builder/oci/settings.h"

/* An http or https URL. */
typedef struct web_url {
    const char *text;   /* without a login */
    const char *origin; /* "https://host:443" */
    const char *host, *path;
    uint16_t port;
    bool secure;
    const char *username, *password; /* NULL if it has none */
} web_url;

/* `text` may be relative to `base`, which may be NULL. */
bool web_url_parse(const char *text, const web_url *base, pd_arena *arena, web_url *parsed);

typedef struct mirror {
    const char *registry;
    web_url url;
    const char *prefix; /* of its repositories: empty, or ends with '/' */
} mirror;

typedef struct uplink {
    const image_settings *settings;
    const char *default_registry;
    mirror *mirrors;
    size_t mirror_count;
    const char **plain_origins;
    size_t plain_count;
    char **closed;
    size_t closed_count;
    pd_upstream_proxy proxy;

    pd_monitor monitor;
    pd_trusted_cas cas; /* under the monitor */
    pd_arena arena;
} uplink;

uplink *uplink_new(const image_settings *settings, pd_error *err);
void uplink_free(uplink *self);
PD_DEFINE_CLEANUP(uplink, uplink_free)

bool uplink_allows_plain(const uplink *self, const web_url *url);
/* Where a registry's API is, by HTTP only if the operator says so. */
web_url uplink_registry_url(const uplink *self, const char *registry, pd_arena *arena);
/* As their files are now, in PEM form. */
const char *uplink_cas(uplink *self, pd_arena *arena);
