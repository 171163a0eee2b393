/* What the client and the server share of gRPC's C core. Private to this library. */
#pragma once

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <pthread.h>

#include "common/message/method.h"
#include "common/rpc/identity.h"
#include "common/rpc/runtime.h"
#include "common/stream/stream.h"

struct pd_rpc {
    pd_loop *loop;
    grpc_completion_queue *queue;
    pthread_t poller;
    pd_list bridges;
    pd_list servers;
    bool (*is_serving)(void *user);
    void *health;
};

/* The tag of a batch on the runtime's queue. `done` runs on the loop. */
typedef struct pd_rpc_tag {
    pd_callback *done;
    void *user;
    bool succeeded;
} pd_rpc_tag;

/* What to give gRPC for the tag. */
void *pd_rpc_lend(pd_rpc_tag *tag);

/* Runs the tasks that are scheduled now, and those that they schedule. */
void pd_rpc_settle(pd_rpc *rpc);

/* wire.c: conversions. */

/* Takes the buffer's memory. */
grpc_byte_buffer *pd_rpc_pack(pd_buffer *message);
/* Appends the contents of `*packed` to `message`, then frees and clears it. */
void pd_rpc_unpack(grpc_byte_buffer **packed, pd_buffer *message);

/* Headers to send. Whatever is not printable ASCII in a value becomes '?'. */
typedef struct pd_rpc_metadata {
    grpc_metadata *items;
    size_t count;
} pd_rpc_metadata;

pd_rpc_metadata pd_rpc_metadata_of(const pd_header *headers);
/* The same for a request: it adds the thread's request id. */
pd_rpc_metadata pd_rpc_request_metadata(const pd_header *headers);
void pd_rpc_metadata_done(pd_rpc_metadata *metadata);

char *pd_rpc_text(grpc_slice slice, pd_arena *arena);

/* All that a client receives besides messages. A zeroed one is ready. */
typedef struct pd_rpc_outcome {
    grpc_metadata_array headers;
    grpc_metadata_array trailers;
    grpc_status_code code;
    grpc_slice details;
} pd_rpc_outcome;

/* Fills two operations that receive it. */
void pd_rpc_outcome_request(pd_rpc_outcome *outcome, grpc_op operations[2]);
/* `peer` says whom the call was for, in errors that gRPC itself made. */
pd_error pd_rpc_outcome_status(const pd_rpc_outcome *outcome, const char *peer);
void pd_rpc_outcome_done(pd_rpc_outcome *outcome);

/* settings.c: credentials and channel arguments. */

/* gRPC's name for `address`, and whether that may stand for more than one server. */
const char *pd_rpc_target(const char *address, bool *replicated, pd_arena *arena, pd_error *err);

/* A client that passes `peer_name` expects it in the certificate, whatever address it dials. */
grpc_channel_args pd_rpc_arguments(const char *peer_name, pd_arena *arena);
/* Each file that `tls` leaves NULL is not used. */
grpc_channel_credentials *pd_rpc_client_credentials(const pd_tls_files *tls, pd_error *err);
grpc_server_credentials *pd_rpc_server_credentials(const pd_tls_files *tls, pd_error *err);

/* bridge.c: joins a gRPC call to a stream. Both take the call, and return the far end. */

pd_stream *pd_rpc_bridge_client(pd_rpc *rpc, grpc_call *call, const pd_header *headers,
                                uint32_t flags, const char *peer);
/* `method` is NULL if the server has no such one. */
pd_stream *pd_rpc_bridge_server(pd_rpc *rpc, grpc_call *call, const void *server,
                                const pd_method *method);

/* Cancels every call, or only those of `server` if it is not NULL, and waits until they are gone.
 */
void pd_rpc_bridges_drain(pd_rpc *rpc, const void *server);
