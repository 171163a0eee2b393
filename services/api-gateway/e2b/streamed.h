/* An answer whose body is written while a native call's responses arrive, with back-pressure. */
#pragma once

#include "services/api-gateway/e2b/call.h"

struct e2b_streamed {
    const pd_method *method;
    const pd_http_header *headers; /* ended by a NULL name */
    const char *opening;           /* before the pieces; this and the next two may be NULL */
    const char *separator;         /* between those that are not empty */
    const char *closing;
    /* Appends one response's piece of the body. */
    void (*write_piece)(const void *response, pd_buffer *out);
};

/* For a file. They keep a browser from running it as a page of the gateway's. */
extern const pd_http_header e2b_download_headers[];

/* A failure before the first response is answered as an error. A later one breaks the answer off.
 */
void e2b_stream_reply(struct e2b_call *call, const struct e2b_streamed *form,
                      const ProtobufCMessage *request);
