/* Build contexts and images' archives. Their bytes are in the store, as the disk of a snapshot. */
#pragma once

#include "services/template-builder/tables/scope.h"

struct upload {
    const char *key;
    const char *digest;
    uint64_t size;
    const char *snapshot_id;
};

/* It counts as a use. Fails with reason UPLOAD_NOT_FOUND. */
int uploads_use(const struct scope *scope, const char *key, struct upload *upload, pd_error *err);

/* Its snapshot must be held. It replaces any other upload with the key. */
int uploads_put(const struct scope *scope, const struct upload *upload, pd_error *err);
