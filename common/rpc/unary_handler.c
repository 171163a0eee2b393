#include "common/rpc/unary_handler.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/loop/pool.h"
#include "common/message/message.h"

/* Calls that may wait for a thread. */
#define MAX_BACKLOG 4096

struct pd_unary_runner {
    pd_loop *loop;
    pd_pool *pool;
    size_t open_calls;
};

struct call {
    pd_unary_runner *runner;
    pd_rpc_unary_handler *handler;
    const void *handlers;
    pd_rpc_context context;
    pd_arena arena;
    pd_stream *stream;
    ProtobufCMessage *request; /* set once the call is the pool's */
    pd_buffer response;
    pd_error status;
};

pd_unary_runner *pd_unary_runner_new(pd_loop *loop, unsigned threads)
{
    pd_unary_runner *runner = pd_new(pd_unary_runner);
    runner->loop = loop;
    runner->pool = pd_pool_new(loop, threads);
    return runner;
}

void pd_unary_runner_free(pd_unary_runner *runner)
{
    while (runner->open_calls > 0)
        pd_loop_turn(runner->loop);
    pd_pool_free(runner->pool);
    free(runner);
}

static void run(void *user)
{
    struct call *call = user;
    if (pd_monotonic_ms() >= call->context.deadline_ms) {
        pd_error_set(&call->status, PD_DEADLINE_EXCEEDED, "", "the call waited past its deadline");
        return;
    }
    ProtobufCMessage *response = pd_message_new(&call->arena, call->context.method->response);
    pd_error err = {.code = PD_INTERNAL, .message = "the call failed"};
    if (call->handler(call->handlers, &call->context, call->request, response, &err) < 0)
        call->status = err;
    else
        pd_message_encode(response, &call->response);
}

static void finish(void *user)
{
    struct call *call = user;
    if (call->status.code == PD_OK)
        pd_stream_send_bytes(call->stream, &call->response);
    pd_stream_close(call->stream, &call->status);
    call->runner->open_calls--;
    pd_arena_done(&call->arena);
    free(call);
}

static void await_request(void *user)
{
    struct call *call = user;
    if (call->request)
        return;
    pd_stream_event event = pd_stream_receive(call->stream, call->context.method->request,
                                              &call->arena, &call->request);
    if (event == PD_STREAM_WAIT)
        return;
    if (event == PD_STREAM_CLOSED)
        call->status = *pd_stream_status(call->stream);
    else if (event == PD_STREAM_END)
        pd_error_set(&call->status, PD_INVALID_ARGUMENT, "", "the call has no request");
    else if (pd_pool_backlog(call->runner->pool) >= MAX_BACKLOG)
        pd_error_set(&call->status, PD_UNAVAILABLE, "", "%d calls are waiting; try again later",
                     MAX_BACKLOG);

    if (event == PD_STREAM_MESSAGE && call->status.code == PD_OK)
        pd_pool_submit(call->runner->pool, run, finish, call);
    else
        finish(call);
}

void pd_unary_runner_serve(pd_unary_runner *runner, pd_rpc_unary_handler *handler,
                           const void *handlers, const pd_rpc_context *context, pd_stream *stream)
{
    struct call *call = pd_new(struct call);
    *call = (struct call){runner, handler, handlers, *context, *context->arena, stream};
    *context->arena = (pd_arena){0};
    call->context.arena = &call->arena;
    runner->open_calls++;
    pd_stream_watch(stream, await_request, call);
}
