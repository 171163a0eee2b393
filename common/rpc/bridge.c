/* Moves messages between a gRPC call and a stream, one at a time each way, so that each side's
 * back-pressure reaches the other. Three batches can be under way: a send, a receive, and the wait
 * for the call's end. The bridge is freed once its stream is closed and none is. */
#include <stdlib.h>

#include "common/rpc/core.h"
#include "common/rpc/open_call.h"

struct batch {
    pd_rpc_tag tag;
    bool busy;
    bool over; /* no other will follow */
};

struct bridge {
    pd_list link;
    const void *server; /* NULL on a client */
    grpc_call *call;
    pd_stream *stream; /* NULL once closed */
    struct batch send, receive, end;

    bool headers_sent;
    uint32_t header_flags;
    pd_rpc_metadata headers, trailers;
    grpc_slice details;
    grpc_byte_buffer *outgoing, *incoming;

    /* On a server. The call counts as open until its status has been sent. */
    int cancelled;
    pd_open_call served;
    pd_error status;

    pd_rpc_outcome outcome; /* on a client */
    char *peer;
};

static void start(struct bridge *bridge, struct batch *batch, const grpc_op *operations,
                  size_t count)
{
    batch->busy = true;
    pd_assert(grpc_call_start_batch(bridge->call, operations, count, pd_rpc_lend(&batch->tag),
                                    NULL) == GRPC_CALL_OK);
}

static void close_stream(struct bridge *bridge, const pd_error *status)
{
    pd_stream_close(pd_take(bridge->stream), status);
}

static void cancel(struct bridge *bridge)
{
    grpc_call_cancel(bridge->call, NULL);
    pd_stream_cancel(pd_take(bridge->stream));
}

static grpc_op status_operation(struct bridge *bridge, const pd_error *status)
{
    bridge->status = *status;
    if (status->reason[0])
        bridge->trailers =
            pd_rpc_metadata_of((pd_header[]){{PD_TRAILER_REASON, status->reason}, {0}});
    bridge->details = grpc_slice_from_copied_string(status->message);
    return (grpc_op){
        .op = GRPC_OP_SEND_STATUS_FROM_SERVER,
        .data.send_status_from_server = {bridge->trailers.count, bridge->trailers.items,
                                         (grpc_status_code)status->code, &bridge->details},
    };
}

/* Sends the next message, with the headers before it and the end after it where they are due. */
static void send_next(struct bridge *bridge)
{
    grpc_op operations[3];
    size_t count = 0;
    pd_autobuffer pd_buffer message = {0};
    if (pd_stream_receive_bytes(bridge->stream, &message) == PD_STREAM_MESSAGE) {
        bridge->outgoing = pd_rpc_pack(&message);
        operations[count++] =
            (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {bridge->outgoing}};
    }
    pd_stream_event next = pd_stream_peek(bridge->stream)
                               ? PD_STREAM_MESSAGE
                               : pd_stream_receive_bytes(bridge->stream, &message);
    bridge->send.over = next == (bridge->server ? PD_STREAM_CLOSED : PD_STREAM_END);
    if (bridge->send.over && bridge->server) {
        operations[count++] = status_operation(bridge, pd_stream_status(bridge->stream));
        close_stream(bridge, NULL);
    } else if (bridge->send.over) {
        operations[count++] = (grpc_op){.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT};
    }
    /* A client's headers start the call, so they do not wait for a message. */
    if (!bridge->headers_sent && (count > 0 || !bridge->server)) {
        bridge->headers_sent = true;
        operations[count++] = (grpc_op){
            .op = GRPC_OP_SEND_INITIAL_METADATA,
            .flags = bridge->header_flags,
            .data.send_initial_metadata = {bridge->headers.count, bridge->headers.items},
        };
    }
    if (count > 0)
        start(bridge, &bridge->send, operations, count);
}

static bool is_due(const struct batch *batch)
{
    return !batch->busy && !batch->over;
}

static void bridge_free(struct bridge *bridge)
{
    pd_open_call_end(&bridge->served, &bridge->status);
    pd_list_remove(&bridge->link);
    grpc_call_unref(bridge->call);
    pd_rpc_metadata_done(&bridge->headers);
    pd_rpc_metadata_done(&bridge->trailers);
    grpc_slice_unref(bridge->details);
    pd_rpc_outcome_done(&bridge->outcome);
    free(bridge->peer);
    free(bridge);
}

static void advance(void *user)
{
    struct bridge *bridge = user;
    if (bridge->stream &&
        (bridge->server ? bridge->end.over : pd_stream_status(bridge->stream) != NULL))
        cancel(bridge);
    if (bridge->stream && bridge->end.over && bridge->receive.over) {
        pd_error status = pd_rpc_outcome_status(&bridge->outcome, bridge->peer);
        close_stream(bridge, &status);
    }
    if (bridge->stream && is_due(&bridge->send))
        send_next(bridge);
    if (bridge->stream && is_due(&bridge->receive) && pd_stream_writable(bridge->stream))
        start(bridge, &bridge->receive,
              &(grpc_op){.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&bridge->incoming}}, 1);
    if (!bridge->stream && !bridge->send.busy && !bridge->receive.busy && !bridge->end.busy)
        bridge_free(bridge);
}

static void sent(void *user)
{
    struct bridge *bridge = user;
    bridge->send.busy = false;
    bridge->send.over |= !bridge->send.tag.succeeded;
    grpc_byte_buffer_destroy(pd_take(bridge->outgoing));
    advance(bridge);
}

static void received(void *user)
{
    struct bridge *bridge = user;
    bridge->receive.busy = false;
    bridge->receive.over = !bridge->incoming;
    pd_autobuffer pd_buffer message = {0};
    if (bridge->incoming)
        pd_rpc_unpack(&bridge->incoming, &message);

    /* gRPC reports a broken upload as no message too, and it must not pass for a whole one. */
    bool whole =
        bridge->receive.tag.succeeded && !grpc_call_failed_before_recv_message(bridge->call);
    if (bridge->stream && !bridge->receive.over)
        pd_stream_send_bytes(bridge->stream, &message);
    else if (bridge->stream && bridge->server && whole)
        pd_stream_end(bridge->stream);
    advance(bridge);
}

static void ended(void *user)
{
    struct bridge *bridge = user;
    bridge->end.busy = false;
    bridge->end.over = true;
    advance(bridge);
}

static struct bridge *bridge_new(pd_rpc *rpc, grpc_call *call, pd_stream **far_end)
{
    struct bridge *bridge = pd_new(struct bridge);
    bridge->call = call;
    bridge->send.tag = (pd_rpc_tag){sent, bridge};
    bridge->receive.tag = (pd_rpc_tag){received, bridge};
    bridge->end.tag = (pd_rpc_tag){ended, bridge};
    pd_list_append(&rpc->bridges, &bridge->link);
    pd_stream_pair(rpc->loop, &bridge->stream, far_end);
    pd_stream_watch(bridge->stream, advance, bridge);
    return bridge;
}

pd_stream *pd_rpc_bridge_client(pd_rpc *rpc, grpc_call *call, const pd_header *headers,
                                uint32_t flags, const char *peer)
{
    pd_stream *far_end;
    struct bridge *bridge = bridge_new(rpc, call, &far_end);
    bridge->headers = pd_rpc_request_metadata(headers);
    bridge->header_flags = flags;
    bridge->peer = pd_strdup(peer);
    grpc_op operations[2];
    pd_rpc_outcome_request(&bridge->outcome, operations);
    start(bridge, &bridge->end, operations, PD_COUNT(operations));
    return far_end;
}

pd_stream *pd_rpc_bridge_server(pd_rpc *rpc, grpc_call *call, const void *server,
                                const pd_method *method)
{
    pd_stream *far_end;
    struct bridge *bridge = bridge_new(rpc, call, &far_end);
    bridge->server = server;
    bridge->status.code = PD_CANCELLED;
    if (method)
        pd_open_call_begin(&bridge->served, method);
    start(bridge, &bridge->end,
          &(grpc_op){.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                     .data.recv_close_on_server = {&bridge->cancelled}},
          1);
    return far_end;
}

/* Returns whether any is left. */
static bool cancel_bridges(pd_rpc *rpc, const void *server)
{
    bool left = false;
    PD_LIST_EACH (node, &rpc->bridges) {
        struct bridge *bridge = PD_CONTAINER(node, struct bridge, link);
        if (server && bridge->server != server)
            continue;
        cancel(bridge);
        left |= bridge->send.busy || bridge->receive.busy || bridge->end.busy;
        advance(bridge);
    }
    return left;
}

void pd_rpc_bridges_drain(pd_rpc *rpc, const void *server)
{
    while (cancel_bridges(rpc, server))
        pd_loop_turn(rpc->loop);
    pd_rpc_settle(rpc);
}
