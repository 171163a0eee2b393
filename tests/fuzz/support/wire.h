/* For parsers that live on the event loop. Nothing here opens a port or waits for time to pass. */
#pragma once

#include "common/http/server.h"
#include "tests/fuzz/support/fuzz.h"

/* So long that no timer fires within one input. */
#define FUZZ_NEVER_MS INT64_C(3600000)

/* The one loop of the process. */
pd_loop *fuzz_loop(void);
/* Turns it until nothing more happens, which must come to pass. */
void fuzz_settle(void);

/* Sends `input` on the stream, whole or in pieces, and then its end. After each step it settles the
 * loop, and appends what has come back to `output`. */
void fuzz_converse(pd_stream *peer, fuzz_bytes input, bool whole, pd_buffer *output);

/* The same with an HTTP server, as its one client. All exchanges are over when it returns. */
void fuzz_serve_http(pd_http_handler *handler, void *user, fuzz_bytes input, bool whole,
                     pd_buffer *output);

/* Requires that the fields can be passed on in HTTP/1.1 as they are, and appends them to
 * `transcript`. Both may be NULL. */
void fuzz_require_fields(const pd_http_header *fields, pd_buffer *transcript);
