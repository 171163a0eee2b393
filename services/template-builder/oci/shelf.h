/* What one pull has done that others need not do again: files that it fetched, and marks without a
 * file. Whoever lacks a thing gets the claim to make it, and others wait. Things go when they have
 * been unused for a while, or to make room. */
#pragma once

#include "services/template-builder/oci/image.h"

typedef struct shelf shelf;

shelf *shelf_new(uint64_t max_bytes, int64_t lifetime_ms);
void shelf_free(shelf *self);

/* Returns 1 if it is there, and then `*fd` is a copy of its file, or -1. Returns 0 with the claim,
 * which one of the two calls below must end. It fails once `request` is no longer wanted. */
int shelf_take(shelf *self, const char *key, const image_request *request, int *fd, pd_error *err);

/* `fd` may be -1, and stays the caller's. */
void shelf_put(shelf *self, const char *key, int fd, uint64_t size);
void shelf_give_up(shelf *self, const char *key);
