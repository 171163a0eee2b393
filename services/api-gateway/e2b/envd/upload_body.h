/* An upload's body as a series of files, whatever its type and its encoding. */
#pragma once

#include "common/stream/stream.h"
#include "services/api-gateway/e2b/envd/multipart.h"
#include "services/api-gateway/protocol/gunzip.h"

/* Set the first three members, and zero the rest. It owns the two decoders. */
struct upload_body {
    pd_stream *source;
    struct gunzip *gunzip;       /* NULL if the body is not compressed */
    struct multipart *multipart; /* NULL if the body is one file, which then has no name */
    pd_buffer compressed;
    pd_buffer plain;
    bool begun;
    bool finished; /* every file has ended, and the body was whole */
};

/* As multipart_next. Once `finished` is set, there are no more events. */
int upload_body_next(struct upload_body *body, enum multipart_event *event, pd_buffer *value,
                     pd_error *err);

void upload_body_done(struct upload_body *body);
