#include "tests/unit/http/caller.h"

#include <stdlib.h>
#include <sys/socket.h>

struct connecting {
    struct caller *caller;
    pd_http_attempt *attempt;
    bool http2;
    pd_task task;
};

static void ignore(void *user)
{
    (void)user;
}

static void serve(struct caller *caller, pd_socket *socket)
{
    struct bench *bench = caller->bench;
    if (caller->scripted) {
        assert_true(caller->connection_count < MAX_CALLS);
        caller->far_ends[caller->connection_count] = socket;
        pd_buffer_append(&bench->sockets, &socket, sizeof socket);
        return;
    }
    bench->options.address = NULL;
    if (!bench->server)
        bench->server = pd_http_server_new(bench->loop, &bench->options, NULL);
    pd_http_serve(bench->server, socket, false, ignore, bench);
}

static void finish_connecting(void *user)
{
    pd_autofree struct connecting *pending = user;
    struct caller *caller = pending->caller;
    pd_loop *loop = caller->bench->loop;
    if (caller->failure) {
        pd_http_not_connected(pending->attempt, caller->failure);
        return;
    }
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
    serve(caller, pd_socket_new(loop, fds[1], NULL, ignore, NULL));
    pd_http_connected(pending->attempt, pd_socket_new(loop, fds[0], NULL, ignore, NULL),
                      pending->http2, (uint32_t)++caller->connection_count);
}

static void *start_connecting(void *user, pd_http_attempt *attempt, bool http2)
{
    struct connecting *pending = pd_new(struct connecting);
    *pending = (struct connecting){user, attempt, http2};
    pd_task_init(&pending->task, pending->caller->bench->loop, finish_connecting, pending);
    pd_task_schedule(&pending->task);
    return pending;
}

static void cancel_connecting(void *user)
{
    pd_autofree struct connecting *pending = user;
    pd_task_cancel(&pending->task);
}

int caller_setup(void **state)
{
    struct caller *caller = *state = pd_new(struct caller);
    caller->options = (pd_http_client_options){
        .max_connections = MAX_CALLS,
        .idle_timeout_ms = 600000,
        .connect = start_connecting,
        .cancel = cancel_connecting,
        .user = caller,
    };
    return bench_setup((void **)&caller->bench);
}

void free_calls(struct caller *caller)
{
    while (caller->call_count > 0)
        pd_http_call_free(caller->calls[--caller->call_count]);
}

int caller_teardown(void **state)
{
    pd_autofree struct caller *caller = *state;
    free_calls(caller);
    pd_http_client_free(caller->client);
    pd_buffer_done(&caller->text);
    return bench_teardown((void **)&caller->bench);
}

pd_http_call *start_call(struct caller *caller, pd_http_request request, const char *body)
{
    static const pd_http_header none[] = {{0}};
    if (!caller->client)
        caller->client = pd_http_client_new(caller->bench->loop, &caller->options);
    request.method = request.method ? request.method : "GET";
    request.target = request.target ? request.target : "/hello";
    request.headers = request.headers ? request.headers : none;
    request.content_length = request.content_length ? request.content_length : -1;
    request.has_body |= body != NULL;
    request.authority = "h";
    assert_true(caller->call_count < MAX_CALLS);
    caller->requests[caller->call_count] = request;
    pd_http_call *call = pd_http_call_start(caller->client, &caller->requests[caller->call_count]);
    if (body) {
        pd_buffer bytes = {0};
        pd_buffer_append_text(&bytes, body);
        pd_stream_send_bytes(call->body, &bytes);
        pd_stream_end(call->body);
    }
    return caller->calls[caller->call_count++] = call;
}

pd_socket *far_end(struct caller *caller, size_t number)
{
    bench_until(caller->bench, caller->connection_count > number);
    return caller->far_ends[number];
}

void say(pd_socket *socket, const char *bytes, bool hang_up)
{
    pd_buffer_append_text(&socket->output, bytes);
    if (hang_up)
        pd_socket_end(socket);
}

static const pd_error *await_end(struct caller *caller, pd_http_call *call)
{
    pd_autobuffer pd_buffer piece = {0};
    pd_buffer_done(&caller->text);
    for (pd_stream_event event;
         (event = pd_stream_receive_bytes(call->body, &piece)) != PD_STREAM_CLOSED;) {
        if (event == PD_STREAM_MESSAGE)
            pd_buffer_append(&caller->text, piece.data, piece.length);
        else
            bench_turn(caller->bench);
    }
    return pd_stream_status(call->body);
}

const char *expect_body(struct caller *caller, pd_http_call *call)
{
    const pd_error *status = await_end(caller, call);
    if (status->code != PD_OK)
        fail_msg("the call failed: %s", status->message);
    return pd_buffer_text(&caller->text);
}

const char *expect_failure(struct caller *caller, pd_http_call *call)
{
    const pd_error *status = await_end(caller, call);
    if (status->code == PD_OK)
        fail_msg("the call succeeded with '%s'", pd_buffer_text(&caller->text));
    return status->message;
}
