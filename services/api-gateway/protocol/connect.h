/* The server's side of the Connect protocol, for any method: unary and streaming, JSON and binary.
 */
#pragma once

#include "common/http/exchange.h"
#include "common/message/method.h"

struct connect_options {
    /* Skips JSON fields that the message's type lacks, instead of refusing them. */
    bool ignore_unknown_fields;
};

/* Takes the exchange and returns the callee's end of a call of `method`, whose messages are binary
 * protobuf whatever the client speaks. Closing it ends the response with that status; it has a
 * status itself once the client has gone or has sent something malformed.
 *
 * The exchange's request stays readable until the current callback returns. `timeout_ms` receives
 * Connect-Timeout-Ms, or 0; the callee enforces it.
 *
 * Returns NULL, with the exchange answered and gone, if the request is not such a call. */
pd_stream *connect_accept(pd_http_exchange *exchange, const pd_method *method,
                          const struct connect_options *options, int64_t *timeout_ms);

/* Takes the exchange and fails the call, in the form that its content type asks for. */
void connect_refuse(pd_http_exchange *exchange, const pd_error *err);

/* The HTTP status that Connect gives to a code. */
int connect_http_status(pd_code code);

/* Adds Retry-After to the response if the refusal is one that passes. */
void connect_hint_retry(pd_http_exchange *exchange, const pd_error *err);
