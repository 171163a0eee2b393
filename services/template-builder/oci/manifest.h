/* From an index or a manifest to the config and layers of one platform. */
#pragma once

#include "services/template-builder/oci/config.h"
#include "services/template-builder/oci/origin.h"

typedef struct image_contents {
    digest digest; /* what the image is pinned by */
    image_config config;
    descriptor *layers; /* as many as the config says */
} image_contents;

/* `top` is an index or a manifest. It fills all of `contents` but the digest. */
int manifest_resolve(origin *from, const pd_buffer *top, const char *architecture, pd_arena *arena,
                     image_contents *contents, pd_error *err);

int descriptor_read(const json_t *json, descriptor *read, pd_error *err);
