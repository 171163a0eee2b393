/* Build contexts and images' archives. Their bytes are in the store, as the disk of a snapshot. */
#pragma once

#include "services/template-builder/policy/upload_token.h"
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

/* The secret that signs the tenant's upload tokens. 1, or 0 if it has none. */
int uploads_find_secret(const struct scope *scope, struct upload_secret *secret, pd_error *err);

/* The same, but it is made if need be. An erased tenant is PD_NOT_FOUND. */
int uploads_ensure_secret(const struct scope *scope, struct upload_secret *secret, pd_error *err);
