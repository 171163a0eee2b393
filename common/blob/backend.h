/* What a kind of storage implements. blob.h has the contracts; keys arrive checked. */
#pragma once

#include "common/blob/blob.h"

/* A listing that is being filled. */
typedef struct pd_blob_page {
    pd_blob_entry *entries;
    size_t capacity;
    size_t count;
} pd_blob_page;

typedef struct pd_blob_backend {
    int (*put)(pd_blobs *blobs, const char *key, const void *data, size_t length, pd_error *err);
    int (*get)(pd_blobs *blobs, const char *key, uint64_t offset, size_t length, void *out,
               pd_error *err);
    int (*remove)(pd_blobs *blobs, const char *key, pd_error *err);
    int (*list)(pd_blobs *blobs, const char *after, pd_blob_page *page, pd_error *err);
    void (*free)(pd_blobs *blobs);
} pd_blob_backend;

/* The first member of each backend's own struct. */
struct pd_blobs {
    const pd_blob_backend *backend;
};

pd_blobs *pd_blobs_open_folder(const char *path, pd_error *err);
pd_blobs *pd_blobs_open_s3(const pd_blob_settings *settings, pd_error *err);

/* Does nothing if the page is full, or if `name` is no key. */
void pd_blob_page_add(pd_blob_page *page, const char *name, uint64_t size, int64_t age_ms);
