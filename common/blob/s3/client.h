/* Signed requests to one bucket, from any number of threads, over connections that are kept. */
#pragma once

#include "common/blob/blob.h"

typedef struct pd_s3_client pd_s3_client;

/* `settings` is checked and copied. NULL on failure. */
pd_s3_client *pd_s3_client_new(const pd_blob_settings *settings, pd_error *err);
void pd_s3_client_free(pd_s3_client *client);

typedef struct pd_s3_request {
    const char *method;
    /* What follows the bucket's name in the URL. It must be as SigV4 signs it: percent-encoded, and
     * with its parameters sorted. */
    const char *target;
    const char *range; /* "FIRST-LAST", or NULL */
    const void *body;  /* of a PUT */
    size_t body_length;
    size_t max_reply;
} pd_s3_request;

typedef struct pd_s3_reply {
    long status;
    int64_t server_time_ms; /* since the Unix epoch */
    pd_buffer body;
} pd_s3_reply;

/* Tries a few times while the server is unavailable. Fails, with one of blob.h's codes, unless the
 * status is 2xx. `reply` starts out zeroed; release it either way. */
int pd_s3_send(pd_s3_client *client, const pd_s3_request *request, pd_s3_reply *reply,
               pd_error *err);

void pd_s3_reply_done(pd_s3_reply *reply);
#define pd_autoreply pd_cleanup(pd_s3_reply_done)
