#include "tests/unit/http/bench.h"

#include <netinet/in.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"

enum { PATIENCE_MS = 60000, TICK_MS = 2, COLLECT_LIMIT = 1024 * 1024 };

static void reply_text(pd_http_exchange *exchange, int status, const char *text)
{
    pd_http_reply(exchange, status, "text/plain", text, strlen(text));
}

static void echo(void *user)
{
    pd_http_exchange *exchange = user;
    while (pd_stream_writable(exchange->body)) {
        pd_buffer piece = {0};
        pd_stream_event event = pd_stream_receive_bytes(exchange->body, &piece);
        if (event == PD_STREAM_WAIT)
            return;
        if (event != PD_STREAM_MESSAGE) {
            pd_http_add_trailer(exchange, "x-end", "yes");
            pd_http_finish(exchange);
            return;
        }
        pd_stream_send_bytes(exchange->body, &piece);
    }
}

struct collector {
    pd_http_exchange *exchange;
    pd_buffer body;
};

static void collect(void *user)
{
    struct collector *collector = user;
    pd_http_exchange *exchange = collector->exchange;
    bool complete;
    pd_error err;
    int result = pd_http_collect(exchange, COLLECT_LIMIT, &collector->body, &complete, &err);
    if (result == 0 && !complete)
        return;
    size_t length = collector->body.length;
    pd_buffer_done(&collector->body);
    if (result < 0)
        reply_text(exchange, 413, err.message);
    else
        reply_text(exchange, 200, pd_arena_format(&exchange->arena, "got %zu", length));
}

static void describe(pd_http_exchange *exchange)
{
    const char *note = pd_http_header_value(exchange, "x-note");
    reply_text(exchange, 200,
               pd_arena_format(&exchange->arena, "%s|%s|%s|%s|%s|%s", exchange->method,
                               exchange->authority, exchange->query, note ? note : "-",
                               exchange->peer, exchange->secure ? "tls" : "clear"));
}

static void handle(void *user, pd_http_exchange *exchange)
{
    struct bench *bench = user;
    if (pd_text_equal(exchange->path, "/hello")) {
        reply_text(exchange, 200, "hello");
    } else if (pd_text_equal(exchange->path, "/refuse")) {
        reply_text(exchange, 401, "refused");
    } else if (pd_text_equal(exchange->path, "/describe")) {
        describe(exchange);
    } else if (pd_text_equal(exchange->path, "/echo")) {
        pd_http_respond(exchange, 200, -1);
        pd_stream_watch(exchange->body, echo, exchange);
    } else if (pd_text_equal(exchange->path, "/collect")) {
        struct collector *collector = pd_arena_new(&exchange->arena, struct collector);
        collector->exchange = exchange;
        pd_stream_watch(exchange->body, collect, collector);
    } else {
        assert_true(bench->held_count < MAX_HELD);
        bench->held[bench->held_count++] = exchange;
    }
}

static void ignore(void *user)
{
    (void)user;
}

int bench_setup(void **state)
{
    struct bench *bench = *state = pd_new(struct bench);
    bench->loop = pd_loop_new();
    bench->tick = pd_timer_new(bench->loop, ignore, NULL);
    bench->give_up_ms = pd_monotonic_ms() + PATIENCE_MS;
    bench->options = (pd_http_server_options){
        .address = "127.0.0.1:0",
        .max_connections = 100,
        .head_timeout_ms = 2 * PATIENCE_MS,
        .idle_timeout_ms = 2 * PATIENCE_MS,
        .send_timeout_ms = 2 * PATIENCE_MS,
        .gather_timeout_ms = 2 * PATIENCE_MS,
        .max_gathered = 16 * PD_MIB,
        .max_unsent = 64 * PD_MIB,
        .handler = handle,
        .user = bench,
    };
    return 0;
}

static pd_socket **sockets_of(struct bench *bench, size_t *count)
{
    *count = bench->sockets.length / sizeof(pd_socket *);
    return (pd_socket **)bench->sockets.data;
}

void bench_disconnect(struct bench *bench, pd_socket *socket)
{
    size_t count;
    pd_socket **sockets = sockets_of(bench, &count);
    for (size_t i = 0; i < count; i++)
        if (sockets[i] == socket)
            sockets[i] = sockets[count - 1];
    pd_buffer_truncate(&bench->sockets, (count - 1) * sizeof(pd_socket *));
    pd_socket_free(socket);
}

int bench_teardown(void **state)
{
    struct bench *bench = *state;
    for (size_t i = 0; i < bench->held_count; i++)
        if (bench->held[i])
            pd_http_abort(bench->held[i]);
    pd_http_server_free(bench->server);
    for (size_t count; bench->sockets.length > 0;)
        bench_disconnect(bench, *sockets_of(bench, &count));
    pd_buffer_done(&bench->sockets);
    pd_timer_free(bench->tick);
    pd_loop_free(bench->loop);
    free(bench);
    return 0;
}

pd_socket *bench_connect(struct bench *bench, SSL *ssl)
{
    pd_error err;
    if (!bench->server && !(bench->server = pd_http_server_new(bench->loop, &bench->options, &err)))
        fail_msg("%s", err.message);
    struct sockaddr_in address = {
        AF_INET, htons(pd_http_server_port(bench->server)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    if (ssl)
        SSL_set_connect_state(ssl);
    pd_socket *client = pd_socket_new(bench->loop, fd, ssl, ignore, NULL);
    pd_buffer_append(&bench->sockets, &client, sizeof client);
    return client;
}

void bench_turn(struct bench *bench)
{
    if (pd_monotonic_ms() > bench->give_up_ms)
        fail_msg("what the test waits for has not happened");
    size_t count;
    pd_socket **sockets = sockets_of(bench, &count);
    for (size_t i = 0; i < count; i++)
        pd_socket_flush(sockets[i]);
    pd_timer_start(bench->tick, TICK_MS);
    pd_loop_turn(bench->loop);
}

pd_http_exchange *bench_held(struct bench *bench, size_t number)
{
    bench_until(bench, bench->held_count > number);
    return bench->held[number];
}

size_t send_chunk(pd_stream *stream)
{
    if (!pd_stream_writable(stream))
        return 0;
    pd_buffer chunk = {0};
    memset(pd_buffer_reserve(&chunk, PD_CHUNK_SIZE), 'x', PD_CHUNK_SIZE);
    pd_buffer_commit(&chunk, PD_CHUNK_SIZE);
    pd_stream_send_bytes(stream, &chunk);
    return PD_CHUNK_SIZE;
}

size_t drain(pd_stream *stream)
{
    size_t total = 0;
    pd_autobuffer pd_buffer piece = {0};
    while (pd_stream_receive_bytes(stream, &piece) == PD_STREAM_MESSAGE)
        total += piece.length;
    return total;
}
