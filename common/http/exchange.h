/* One HTTP request and its response, the same over HTTP/1.1 and HTTP/2. */
#pragma once

#include "common/http/fields.h"
#include "common/stream/stream.h"

/* A handler owns its exchange, and all that it points at, until it calls pd_http_finish,
 * pd_http_reply or pd_http_abort. It must call one of them, also when the client has gone. */
typedef struct pd_http_exchange {
    const char *method;
    const char *path;              /* starts with '/', and is still percent-encoded */
    const char *query;             /* what follows '?', still encoded; empty if there is none */
    const char *authority;         /* Host or :authority, with any port; may be empty */
    const pd_http_header *headers; /* ended by a NULL name */
    int64_t content_length;        /* as announced, or -1 */
    const char *peer;              /* the client's IP address */
    /* What an HTTP/1.1 request without a body offers to switch to, or NULL: pd_http_switch. */
    const char *upgrade;
    const pd_http_header *trailers; /* NULL until the request's body has ended, or without any */
    bool has_body;                  /* false if the head says that none follows */
    bool http2;
    bool secure;
    /* Both bodies, as messages of raw bytes that may be cut anywhere. Receive the request's until
     * PD_STREAM_END. Send the response's after pd_http_respond, while the stream is writable. It
     * has a status as soon as the client is gone. Never end or close it: the calls below do. */
    pd_stream *body;
    pd_arena arena; /* for the handler's use too */
} pd_http_exchange;

/* The first value of the request header `name`, which is given in lower case, or NULL. */
const char *pd_http_header_value(const pd_http_exchange *exchange, const char *name);

/* What follows "Bearer" in the header Authorization, or NULL. */
const char *pd_http_bearer_token(const pd_http_exchange *exchange);

/* Whether Content-Type is `type`, in any letter case and with any parameters. */
bool pd_http_has_type(const pd_http_exchange *exchange, const char *type);

/* Copy a field into the response. `name` must be a lower-case token, and not one by which the
 * server frames messages. `value` may come from outside: control characters become spaces.
 * Headers are added before pd_http_respond. */
void pd_http_add_header(pd_http_exchange *exchange, const char *name, const char *value);
void pd_http_add_trailer(pd_http_exchange *exchange, const char *name, const char *value);

/* Whether the client holds its body back until it gets a response or status 100. */
bool pd_http_expects_continue(const pd_http_exchange *exchange);

/* Before pd_http_respond, sends an interim response: 100, or 102 to 199. `fields` are as for
 * pd_http_add_header, and may be NULL. A 100 that the client does not wait for is left out. */
void pd_http_inform(pd_http_exchange *exchange, int status, const pd_http_header *fields);

/* In place of pd_http_respond, accepts the request's `upgrade` with status 101. It replaces `body`
 * with a stream of the connection's raw bytes, which ends when the client stops sending. */
void pd_http_switch(pd_http_exchange *exchange, const char *protocol);

/* Sends the head at once. `length` is the body's size, or -1 if that is not known; a body of
 * another size breaks the response off. HEAD, 204 and 304 get no body, whatever is sent. */
void pd_http_respond(pd_http_exchange *exchange, int status, int64_t length);

/* Ends the response after what was sent. What is left of the request's body is thrown away. Right
 * after pd_http_respond, it makes the head end an HTTP/2 stream, as gRPC's "Trailers-Only" must. */
void pd_http_finish(pd_http_exchange *exchange);

/* Breaks the response off after what was sent, so that a client of HTTP/1.1 or later cannot take
 * it for complete. */
void pd_http_abort(pd_http_exchange *exchange);

/* The same, but what has not yet been written to the connection is dropped too. */
void pd_http_cut(pd_http_exchange *exchange);

/* Responds with a whole body and finishes. `content_type` may be NULL. */
void pd_http_reply(pd_http_exchange *exchange, int status, const char *content_type,
                   const void *data, size_t length);

/* For a handler that gathers part of the body before it can act: says that it now holds `size`
 * bytes and needs more. From the first such call, the client has the server's `gather_timeout_ms`
 * until pd_http_gathered, or the exchange is broken off. Fails if the server's handlers together
 * hold too much. */
int pd_http_gathering(pd_http_exchange *exchange, size_t size, pd_error *err);
void pd_http_gathered(pd_http_exchange *exchange);

/* For a small body: call it on each wake. Appends what has come to `body`, and sets `complete` at
 * its end. Fails with PD_RESOURCE_EXHAUSTED beyond `limit` bytes, or when the client is gone. */
int pd_http_collect(pd_http_exchange *exchange, size_t limit, pd_buffer *body, bool *complete,
                    pd_error *err);
