/* Converted images, and the names that stand for them. */
#pragma once

#include "common/call/page.h"
#include "services/template-builder/policy/origin.h"
#include "services/template-builder/tables/scope.h"

/* Starts the name of an image in an archive, which lists leave out. */
#define ARCHIVE_NAME_PREFIX "archive "

struct image_name {
    const char *key; /* of its conversion */
    const char *pinned;
    const char *digest;
};

struct conversion {
    struct image_name name;
    struct origin origin;
    uint32_t disk_mib;
    uint64_t layer_bytes;
    uint64_t stored_bytes;
};

/* Has `name`, and the image's pinned name, stand for the image. */
int conversions_name(const struct scope *scope, const char *name, const struct image_name *image,
                     pd_error *err);

/* By a name or a digest. 1, or 0 if the image is not converted. It counts as a use. */
int conversions_find(const struct scope *scope, const char *name, struct conversion *conversion,
                     pd_error *err);

/* Its snapshot must be held. */
int conversions_put(const struct scope *scope, const struct conversion *conversion, pd_error *err);

/* Counts a sandbox that boots it, and gives 1 once there have been `enough`. */
int conversions_count_boot(const struct scope *scope, const char *key, uint64_t enough,
                           pd_error *err);

int conversions_list(const struct scope *scope, pd_page page, int64_t max_age_ms,
                     Paddock__V1__ListImagesResponse *response, pd_error *err);

int conversions_delete(const struct scope *scope, const char *key, pd_error *err);
