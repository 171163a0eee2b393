/* Reads the files in a multipart/form-data body (RFC 7578) as it arrives. */
#pragma once

#include "common/base/buffer.h"

/* The parts named "file" are the files. The rest of a body may be this large in all. */
#define MULTIPART_MAX_SKIPPED (64 * PD_KIB)
#define MULTIPART_MAX_HEAD (16 * PD_KIB)

struct multipart;

/* NULL if `content_type` has no usable boundary. */
struct multipart *multipart_new(const char *content_type, pd_error *err);
/* Accepts NULL. */
void multipart_free(struct multipart *multipart);

enum multipart_event {
    MULTIPART_WAIT,  /* for more input */
    MULTIPART_BEGIN, /* of a file; the value is its name, which may be empty */
    MULTIPART_DATA,  /* the value is more of the file */
    MULTIPART_END,   /* of the file */
};

/* Consumes from `in` up to the next event, and appends the event's value to `value`. */
int multipart_next(struct multipart *multipart, pd_buffer *in, enum multipart_event *event,
                   pd_buffer *value, pd_error *err);

/* Fails unless the closing boundary has been read. */
int multipart_check_end(const struct multipart *multipart, pd_error *err);
