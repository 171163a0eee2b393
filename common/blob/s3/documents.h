/* The XML in which S3 answers. Text lives in the arena that was given. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* Both are empty if the body is no error document. */
typedef struct pd_s3_fault {
    const char *code; /* "NoSuchKey" */
    const char *message;
} pd_s3_fault;

pd_s3_fault pd_s3_parse_fault(const pd_buffer *body, pd_arena *arena);

typedef struct pd_s3_object {
    const char *key;
    uint64_t size;
    int64_t modified_ms; /* since the Unix epoch */
} pd_s3_object;

typedef struct pd_s3_listing {
    const pd_s3_object *objects;
    size_t count;
    const char *next_token; /* NULL after the last page */
} pd_s3_listing;

int pd_s3_parse_listing(const pd_buffer *body, pd_arena *arena, pd_s3_listing *listing,
                        pd_error *err);
