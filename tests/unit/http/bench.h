/* A server and its clients on one loop, joined by real loopback sockets. */
#pragma once

#include "common/http/server.h"
#include "common/http/socket.h"
#include "tests/unit/unit.h"

#define MAX_HELD 8

/* The handler serves /hello, /describe, /echo, /refuse and /collect. It keeps the exchanges of any
 * other path in `held`, for the test to answer; set a place to NULL when giving one up. */
struct bench {
    pd_loop *loop;
    pd_timer *tick;
    pd_http_server_options options; /* change them before the first connection */
    pd_http_server *server;
    pd_http_exchange *held[MAX_HELD];
    size_t held_count;
    pd_buffer sockets;
    int64_t give_up_ms;
};

int bench_setup(void **state);
int bench_teardown(void **state);
#define bench_test(test) cmocka_unit_test_setup_teardown(test, bench_setup, bench_teardown)

/* A client's socket, which the bench frees. `ssl` may be NULL. */
pd_socket *bench_connect(struct bench *bench, SSL *ssl);
void bench_disconnect(struct bench *bench, pd_socket *socket);

/* Flushes every client and turns the loop. Fails a test that has taken too long. */
void bench_turn(struct bench *bench);
#define bench_until(bench, condition)                                                              \
    while (!(condition))                                                                           \
    bench_turn(bench)

/* The `number`th exchange that was held, from 0, once it has come. */
pd_http_exchange *bench_held(struct bench *bench, size_t number);

/* Sends a chunk if the stream is writable, and returns how much that was. */
size_t send_chunk(pd_stream *stream);
/* Receives all that is there, and returns how much that was. */
size_t drain(pd_stream *stream);
