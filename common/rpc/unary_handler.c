#include "common/rpc/unary_handler.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/request_id.h"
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
    pd_request_id request_id;
    ProtobufCMessage *request;
    bool in_pool;
    pd_timer *pause; /* set while its handler waits to run again */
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

int pd_rpc_again(pd_rpc_context *context, int64_t delay_ms)
{
    context->again_ms = PD_MAX(delay_ms, 1);
    return 0;
}

static void run(void *user)
{
    struct call *call = user;
    PD_REQUEST_SCOPE(&call->request_id);
    call->context.again_ms = 0;
    if (pd_monotonic_ms() >= call->context.deadline_ms) {
        pd_error_set(&call->status, PD_DEADLINE_EXCEEDED, "", "the call waited past its deadline");
        return;
    }
    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *response = pd_message_new(&arena, call->context.method->response);
    pd_error err = {.code = PD_INTERNAL, .message = "the call failed"};
    if (call->handler(call->handlers, &call->context, call->request, response, &err) < 0)
        call->status = err;
    else if (!call->context.again_ms)
        pd_message_encode(response, &call->response);
}

static void finish(struct call *call)
{
    if (call->status.code == PD_OK)
        pd_stream_send_bytes(call->stream, &call->response);
    pd_stream_close(call->stream, &call->status);
    pd_timer_free(call->pause);
    call->runner->open_calls--;
    pd_arena_done(&call->arena);
    free(call);
}

static void abandon(struct call *call)
{
    pd_error_set(&call->status, PD_CANCELLED, "", "the call has ended");
    finish(call);
}

static void submit(void *user);

static void has_run(void *user)
{
    struct call *call = user;
    call->in_pool = false;
    if (call->status.code != PD_OK || !call->context.again_ms) {
        finish(call);
    } else if (pd_stream_status(call->stream)) {
        abandon(call);
    } else {
        call->pause = pd_timer_new(call->runner->loop, submit, call);
        pd_timer_start(call->pause, call->context.again_ms);
    }
}

static void submit(void *user)
{
    struct call *call = user;
    pd_timer_free(pd_take(call->pause));
    call->in_pool = true;
    pd_pool_submit(call->runner->pool, run, has_run, call);
}

static void await_request(struct call *call)
{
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
        submit(call);
    else
        finish(call);
}

static void wake(void *user)
{
    struct call *call = user;
    if (call->in_pool)
        return;
    if (!call->pause)
        await_request(call);
    else if (pd_stream_status(call->stream))
        abandon(call);
}

void pd_unary_runner_serve(pd_unary_runner *runner, pd_rpc_unary_handler *handler,
                           const void *handlers, const pd_rpc_context *context, pd_stream *stream)
{
    struct call *call = pd_new(struct call);
    *call = (struct call){runner, handler, handlers, *context, *context->arena, stream};
    *context->arena = (pd_arena){0};
    call->context.arena = &call->arena;
    call->request_id = *pd_request_id_current();
    runner->open_calls++;
    pd_stream_watch(stream, wake, call);
}
