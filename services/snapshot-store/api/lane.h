/* Streaming calls of one kind. Each is served by a thread, of which there are few enough to bound
 * memory; further calls wait their turn. */
#pragma once

#include "common/call/caller.h"
#include "common/stream/blocking.h"
#include "services/snapshot-store/store.h"

/* For each message of a stream. */
#define LANE_PATIENCE_MS 120000

struct lane_call {
    void *user; /* of its service */
    const pd_method *method;
    pd_identity peer;
    pd_caller caller; /* of a public call */
    pd_blocking *blocking;
    pd_arena arena;
};

typedef int lane_handler(struct lane_call *call, const void *first_request, pd_error *err);

/* A lane with `threads_per_tenant` is for public calls, whose clients may be slow on purpose. */
struct lane *lane_new(pd_loop *loop, struct store *store, unsigned threads,
                      unsigned threads_per_tenant);
/* Once the store is stopping and the server is freed. It turns the loop. */
void lane_free(struct lane *lane);

void lane_accept(struct lane *lane, pd_rpc_context *context, pd_stream *stream,
                 lane_handler *handler);

/* Sends a response. `call` is a lane_call. */
int lane_send(void *call, const ProtobufCMessage *message, pd_error *err);
