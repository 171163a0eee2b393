/* Private to common/http: the head or the trailers of a message, as they arrive. */
#pragma once

#include "common/base/arena.h"
#include "common/http/fields.h"

/* A growing array of pd_http_header. */
typedef pd_buffer pd_http_fields;

static inline const pd_http_header *pd_http_fields_items(const pd_http_fields *fields)
{
    return (const pd_http_header *)fields->data;
}

static inline size_t pd_http_fields_count(const pd_http_fields *fields)
{
    return fields->length / sizeof(pd_http_header);
}

typedef struct pd_http_head {
    pd_arena *arena; /* for all its text */
    size_t max_size;
    size_t max_count;

    pd_http_fields fields;
    size_t size;
    /* HTTP/2's pseudo-headers, by which HTTP/1.1 also gives its target. */
    const char *method;
    const char *target;
    const char *authority;
    const char *status;
} pd_http_head;

/* Notes a field or a pseudo-header. Past the limits it only counts. */
void pd_http_head_add(pd_http_head *head, const void *name, size_t name_length, const void *value,
                      size_t value_length);
bool pd_http_head_too_large(const pd_http_head *head);

/* What is wrong with the fields, or NULL. Sets `content_length` to -1 if there is none. */
const char *pd_http_head_fault(const pd_http_head *head, int64_t *content_length);
/* Whether the body comes in a transfer coding other than chunks, which nothing here decodes. */
bool pd_http_head_has_unknown_coding(const pd_http_head *head);

/* Moves the fields into a list in the arena. */
const pd_http_header *pd_http_head_take(pd_http_head *head);
void pd_http_head_done(pd_http_head *head);
