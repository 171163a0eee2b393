/* An image's config, and the platform that it is for. */
#pragma once

#include "common/json/json.h"
#include "services/template-builder/disk/digest.h"

/* As image_info has them. */
typedef struct image_config {
    digest digest;
    size_t layer_count;
    digest *diff_ids;
    const char *user, *workdir;
    char **env, **entrypoint, **command;
} image_config;

/* `architecture` is as uname or as images have it, here and below. */
int config_read(const pd_buffer *text, const char *architecture, pd_arena *arena,
                image_config *config, pd_error *err);

/* `platform` has "os" and "architecture". What it leaves unsaid fits. */
bool platform_fits(const json_t *platform, const char *architecture);
/* Says that the image is only for the platforms `offered`, and returns -1. */
int platform_refuse(const char *offered, const char *architecture, pd_error *err);

/* `what` is how an error names the document. */
int json_read(const pd_buffer *text, const char *what, json_t **value, pd_error *err);
/* An object's string, or "" if either is anything else. */
const char *json_text(const json_t *object, const char *key);
