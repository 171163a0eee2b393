/* Serving calls to other services, by mutual TLS. A call is refused unless the peer's certificate
 * names one of the method's callers. The standard health service is always there.
 *
 * `<file>.rpc.h` has, for each service, a struct of typed handlers and pd_serve_<service>. */
#pragma once

#include "common/message/method.h"
#include "common/rpc/identity.h"
#include "common/rpc/runtime.h"
#include "common/stream/stream.h"

typedef struct pd_rpc_server pd_rpc_server;

/* One call, as its handler sees it. */
typedef struct pd_rpc_context {
    const pd_method *method;
    void *user; /* as given when the service was added */
    pd_identity peer;
    int64_t deadline_ms; /* on pd_monotonic_ms; INT64_MAX if there is none */
    pd_arena *arena;     /* holds the request; build the response in it */
    const pd_header *headers;
    void *progress;   /* a unary handler's own, from one of its runs to the next; NULL at first */
    int64_t again_ms; /* for pd_rpc_again */
} pd_rpc_context;

/* For a unary handler that has to wait long, and returns this in place of an answer: it runs again
 * after `delay_ms`, and holds no thread meanwhile. If the call ends first, it does not. What it
 * puts in the arena stays until then, and so does `progress`. */
int pd_rpc_again(pd_rpc_context *context, int64_t delay_ms);

/* The value of a request header, or NULL. */
const char *pd_rpc_header(const pd_rpc_context *context, const char *name);

/* Runs on the server's thread pool and may block. `response` starts out empty. */
typedef int pd_rpc_unary_handler(const void *handlers, pd_rpc_context *context,
                                 const ProtobufCMessage *request, ProtobufCMessage *response,
                                 pd_error *err);

/* Runs on the loop and takes `stream`, whose first message is the request. `context` lasts only
 * until it returns. */
typedef void pd_rpc_stream_handler(pd_rpc_context *context, pd_stream *stream);

/* `threads` bounds the unary handlers that run at once. */
pd_rpc_server *pd_rpc_server_new(pd_rpc *rpc, unsigned threads);

/* For generated code. `handlers` must outlast the server. */
void pd_rpc_server_add_unary(pd_rpc_server *server, const pd_method *method,
                             pd_rpc_unary_handler *handler, const void *handlers, void *user);

/* Serves one method of any kind, unary ones too, as a stream. */
void pd_rpc_server_add_stream(pd_rpc_server *server, const pd_method *method,
                              pd_rpc_stream_handler *handler, void *user);

/* Says that a method which has been added is called at rest too, and so rouses no ticker. */
void pd_rpc_server_mark_routine(pd_rpc_server *server, const pd_method *method);

/* Listens at `address` (host:port; port 0 picks one) once every service has been added. */
int pd_rpc_server_start(pd_rpc_server *server, const char *address, const pd_tls_files *tls,
                        pd_error *err);
int pd_rpc_server_port(const pd_rpc_server *server);

/* On the loop's thread, while the loop is not running. Cancels open calls, and turns the loop until
 * every unary handler has returned and every stream's owner has been woken to see that. */
void pd_rpc_server_free(pd_rpc_server *server);
PD_DEFINE_CLEANUP(pd_rpc_server, pd_rpc_server_free)
