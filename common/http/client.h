/* An HTTP client on the event loop, for one origin. It keeps connections for reuse: HTTP/1.1 ones
 * carry one request at a time, HTTP/2 ones many. Its owner makes them. */
#pragma once

#include "common/http/fields.h"
#include "common/http/socket.h"
#include "common/stream/stream.h"

/* A response's headers, with those of its interim responses, and their number. */
#define PD_HTTP_MAX_RESPONSE_HEAD_SIZE (64 * PD_KIB)
#define PD_HTTP_MAX_RESPONSE_HEADERS 256
/* A request can be sent again only while no more than this of its body has gone out. */
#define PD_HTTP_MAX_REPLAY (64 * PD_KIB)

typedef struct pd_http_client pd_http_client;
/* The client's wish for one more connection. */
typedef struct pd_http_attempt pd_http_attempt;

typedef struct pd_http_client_options {
    bool secure;
    bool http2; /* whether to ask `connect` for it */
    size_t max_connections;
    int64_t idle_timeout_ms;
    /* May be NULL. Bytes that HTTP/2 downloads may borrow to widen their windows beyond 256 KiB,
     * which distant servers need for speed. Clients can share it. */
    size_t *spare_window;
    /* Starts to connect, calls pd_http_connected on a later turn, and returns what `cancel` takes.
     * Without `http2`, the connection must speak HTTP/1.1. */
    void *(*connect)(void *user, pd_http_attempt *attempt, bool http2);
    void (*cancel)(void *connecting);
    void *user;
} pd_http_client_options;

/* `options` is copied. */
pd_http_client *pd_http_client_new(pd_loop *loop, const pd_http_client_options *options);
/* After all its calls. Accepts NULL. */
void pd_http_client_free(pd_http_client *client);

/* Closes the connections that carry no call. */
void pd_http_client_close_idle(pd_http_client *client);

/* Each ends an attempt. The first takes `socket`. `address` means what the owner likes. Calls that
 * waited for a connection end with `failure`; but if that is PD_RESOURCE_EXHAUSTED, they wait on
 * for those that the client has. */
void pd_http_connected(pd_http_attempt *attempt, pd_socket *socket, bool http2, uint32_t address);
void pd_http_not_connected(pd_http_attempt *attempt, const pd_error *failure);

/* It and all that it points at must outlast the call. */
typedef struct pd_http_request {
    const char *method;
    const char *authority;
    const char *target;            /* the path and any query, encoded */
    const pd_http_header *headers; /* without those that pd_http_is_hop_by_hop names */
    int64_t content_length;        /* or -1 */
    bool has_body;
    bool takes_trailers; /* says so to the server, as gRPC must */
    bool once;           /* it is never sent again, whatever the server says */
    const char *upgrade; /* a protocol to switch to, or NULL; not with a body */
    /* Both may be NULL, and must not free the call or the client. The first may refuse, before any
     * of the request goes to `address`. The second hears of responses 100 and 102 to 199. */
    int (*admit)(void *user, uint32_t address, pd_error *err);
    void (*informed)(void *user, int status, const pd_http_header *headers);
    void *user;
} pd_http_request;

typedef struct pd_http_call {
    /* Both bodies, as messages of raw bytes that may be empty. Send the request's while the stream
     * is writable, and end it. Receive the response's until PD_STREAM_CLOSED, whose status is PD_OK
     * only if it is whole. After status 101 it carries the connection's bytes. Never close it. */
    pd_stream *body;
    /* 0 until the response's head has come, which wakes `body`. Then the rest can be read. */
    int status;
    const pd_http_header *headers;
    int64_t content_length;         /* as announced, or -1 */
    const pd_http_header *trailers; /* NULL until the body's end, or without any */
} pd_http_call;

/* A request is sent again if the server says that it has not acted on it; or if it is idempotent,
 * and a connection that had been used before closes without a byte of an answer. */
pd_http_call *pd_http_call_start(pd_http_client *client, const pd_http_request *request);

/* Before the request's body is ended. Copies the field. A body of known length has no trailers in
 * HTTP/1.1. */
void pd_http_call_add_trailer(pd_http_call *call, const char *name, const char *value);

/* Cancels the call, unless it is over. Accepts NULL. */
void pd_http_call_free(pd_http_call *call);
