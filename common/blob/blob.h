/* Blobs under flat keys, in a folder or in an S3 bucket. Calls block, from any number of threads.
 *
 * Errors tell these apart:
 *   PD_NOT_FOUND            no blob has the key; nothing else gives this code
 *   PD_OUT_OF_RANGE         the blob is shorter than the range that was asked for
 *   PD_RESOURCE_EXHAUSTED   the storage is full; the reason is PD_REASON_STORE_FULL
 *   PD_UNAVAILABLE          the storage is unreachable or failing, and may recover by itself
 *   PD_FAILED_PRECONDITION  the operator must act: a missing bucket, refused credentials */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"
#include "common/config/config.h"

/* A key is 2 to PD_BLOB_MAX_KEY characters that pd_text_is_name accepts. A folder spreads its blobs
 * by their first two characters, so let keys start with something random, as pd_random_id does. */
enum { PD_BLOB_MAX_KEY = 100 };

/* Exactly one of `folder` and `endpoint` is set. */
typedef struct pd_blob_settings {
    const char *folder;
    const char *endpoint;
    const char *bucket;
    const char *region;
    const char *prefix;
    const char *credentials_file;
    const char *ca_file;
    int64_t timeout_ms;
} pd_blob_settings;

/* The keys storage.folder and storage.s3.*, which fill a pd_blob_settings. */
extern const pd_option pd_blob_options[];

typedef struct pd_blobs pd_blobs;

/* Makes the folder if it is missing. It does not contact S3, so a service can start during an
 * outage. NULL on failure. */
pd_blobs *pd_blobs_open(const pd_blob_settings *settings, pd_error *err);
void pd_blobs_free(pd_blobs *blobs);
PD_DEFINE_CLEANUP(pd_blobs, pd_blobs_free)

/* Once it returns, the blob survives a power cut. Put each key only once. A put that fails or is
 * killed may leave all or part of the blob, which is listed and deleted like any other. */
int pd_blob_put(pd_blobs *blobs, const char *key, const void *data, size_t length, pd_error *err);

/* Fills `out` with exactly `length` bytes, at least one, from `offset` on. */
int pd_blob_get(pd_blobs *blobs, const char *key, uint64_t offset, size_t length, void *out,
                pd_error *err);

/* A missing blob is no error. */
int pd_blob_delete(pd_blobs *blobs, const char *key, pd_error *err);

typedef struct pd_blob_entry {
    char key[PD_BLOB_MAX_KEY + 1];
    uint64_t size;
    int64_t age_ms; /* since it was written; never negative, and on S3 exact to a second */
} pd_blob_entry;

/* Fills `entries` with the first `capacity` blobs whose keys sort after `after` ("" for all), in
 * strcmp's order. A `*count` under `capacity` means that there are no more. Whatever has a name
 * that is not a key is left out. */
int pd_blob_list(pd_blobs *blobs, const char *after, pd_blob_entry *entries, size_t capacity,
                 size_t *count, pd_error *err);
