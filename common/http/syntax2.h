/* Private to common/http: what the server and the client of HTTP/2 share. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "common/http/head.h"
#include "common/http/socket.h"

/* Points at the text, which nghttp2 copies when it is submitted. */
nghttp2_nv pd_http2_pair(const char *name, const char *value);
/* The fields, after `spare` places for the caller to fill. The caller frees the result. */
nghttp2_nv *pd_http2_pairs(const pd_http_fields *fields, size_t spare);

/* For a data provider at the end of its body: submits any trailers, and returns its flags. */
uint32_t pd_http2_end_body(nghttp2_session *session, int32_t id, const pd_http_fields *trailers);

bool pd_http2_ends_stream(const nghttp2_frame *frame);

/* Windows that reopen only when told to, and room for every head that is within our limits. */
nghttp2_option *pd_http2_options(void);

/* Adds frames to the output while it has room. False if the session has failed. */
bool pd_http2_write_frames(nghttp2_session *session, pd_socket *socket);
