#include "common/http/connection.h"

#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

static void stop_protocol(pd_http_connection *connection)
{
    if (connection->protocol && connection->state)
        connection->protocol->stop(pd_take(connection->state));
}

static void discard(pd_http_connection *connection)
{
    pd_timer_free(connection->phase_timer);
    pd_timer_free(connection->send_timer);
    pd_task_cancel(&connection->step);
    pd_list_remove(&connection->link);
    connection->server->connection_count--;
    free(connection);
}

void pd_http_connection_free(pd_http_connection *connection)
{
    pd_callback *ended = connection->ended;
    void *user = connection->user;
    stop_protocol(connection);
    pd_socket_end(connection->socket);
    pd_socket_flush(connection->socket);
    pd_socket_free(connection->socket);
    discard(connection);
    if (ended)
        ended(user);
}

void pd_http_connection_drop(pd_http_connection *connection)
{
    stop_protocol(connection);
    pd_socket_abort(connection->socket);
    discard(connection);
}

void pd_http_connection_report(const pd_http_connection *connection, int status, const char *why)
{
    if (connection->server->options.refused)
        connection->server->options.refused(connection->user, status, why);
}

static void time_out(void *user)
{
    pd_http_connection_free(user);
}

/* A closing connection's time starts once all is sent; until then the send timeout applies. */
static void begin_phase(pd_http_connection *connection, pd_http_phase phase)
{
    pd_http_server *server = connection->server;
    connection->phase = phase;
    pd_list_remove(&connection->link);
    pd_list_append(phase == PD_HTTP_BUSY ? &server->busy : &server->waiting, &connection->link);
    if (phase == PD_HTTP_IDLE)
        pd_timer_start(connection->phase_timer, server->options.idle_timeout_ms);
    else if (phase == PD_HTTP_EXPECTING)
        pd_timer_start(connection->phase_timer, server->options.head_timeout_ms);
    else
        pd_timer_stop(connection->phase_timer);
}

void pd_http_connection_enter(pd_http_connection *connection, pd_http_phase phase)
{
    if (connection->phase != phase && connection->phase != PD_HTTP_CLOSING)
        begin_phase(connection, phase);
}

static SSL *accept_tls(SSL_CTX *context)
{
    SSL *ssl = SSL_new(context);
    pd_assert(ssl);
    SSL_set_accept_state(ssl);
    return ssl;
}

/* No request of HTTP's starts with the byte that a TLS handshake does. */
static void detect_tls(pd_http_connection *connection)
{
    pd_socket *socket = connection->socket;
    if (!connection->may_start_tls || socket->input.length == 0)
        return;
    connection->may_start_tls = false;
    connection->secure = socket->input.data[0] == SSL3_RT_HANDSHAKE;
    if (connection->secure)
        pd_socket_start_tls(socket, accept_tls(connection->server->tls));
}

/* An HTTP/2 client opens with fixed bytes, with or without TLS. */
static void choose_protocol(pd_http_connection *connection)
{
    const pd_buffer *input = &connection->socket->input;
    size_t length = PD_MIN(input->length, (size_t)NGHTTP2_CLIENT_MAGIC_LEN);
    bool matches = length == 0 || memcmp(input->data, NGHTTP2_CLIENT_MAGIC, length) == 0;
    if (matches && length < NGHTTP2_CLIENT_MAGIC_LEN)
        return;
    connection->protocol = matches ? &pd_http2_protocol : &pd_http1_protocol;
    connection->state = connection->protocol->start(connection);
}

/* Closing with input unread would reset the connection, and the client could lose the response. */
static void linger(pd_http_connection *connection)
{
    stop_protocol(connection);
    pd_buffer_done(&connection->socket->input);
    pd_socket_end(connection->socket);
}

static void flush(pd_http_connection *connection)
{
    const pd_http_server_options *options = &connection->server->options;
    pd_socket *socket = connection->socket;
    uint64_t sent_before = socket->sent;
    bool ended_before = socket->ended;
    pd_socket_flush(socket);

    bool stalled = !pd_socket_is_flushed(socket);
    if (!stalled)
        pd_timer_stop(connection->send_timer);
    else if (!connection->stalled || socket->sent != sent_before)
        pd_timer_start(connection->send_timer, options->send_timeout_ms);
    connection->stalled = stalled;
    if (socket->ended && !ended_before)
        pd_timer_start(connection->phase_timer, options->head_timeout_ms);
}

/* Only a socket that was handed over tells a client that still listens from one that has gone. */
static bool is_over(const pd_http_connection *connection)
{
    const pd_socket *socket = connection->socket;
    const pd_http_protocol *protocol = connection->protocol;
    if (!socket->closed)
        return false;
    if (socket->failed || !connection->ended || !protocol)
        return true;
    if (connection->phase == PD_HTTP_CLOSING)
        return socket->ended;
    return !protocol->outlasts_input || !protocol->outlasts_input(connection->state);
}

static void step(void *user)
{
    pd_http_connection *connection = user;
    pd_socket *socket = connection->socket;
    detect_tls(connection);
    if (!connection->protocol)
        choose_protocol(connection);
    if (connection->protocol && connection->phase != PD_HTTP_CLOSING)
        connection->protocol->advance(connection->state);
    if (connection->phase == PD_HTTP_CLOSING)
        linger(connection);

    bool was_full = !pd_socket_has_room(socket);
    flush(connection);
    if (is_over(connection))
        pd_http_connection_free(connection);
    else if (was_full && pd_socket_has_room(socket))
        pd_task_schedule(&connection->step);
    else if (connection->phase == PD_HTTP_IDLE)
        pd_socket_trim(socket);
}

static pd_http_connection *connection_new(pd_http_server *server, bool secure, void *user)
{
    pd_http_connection *connection = pd_new(pd_http_connection);
    *connection = (pd_http_connection){.server = server, .secure = secure, .user = user};
    connection->phase_timer = pd_timer_new(server->loop, time_out, connection);
    connection->send_timer = pd_timer_new(server->loop, time_out, connection);
    pd_task_init(&connection->step, server->loop, step, connection);
    pd_list_init(&connection->link);
    server->connection_count++;
    begin_phase(connection, PD_HTTP_EXPECTING);
    return connection;
}

void pd_http_connection_start(pd_http_server *server, int fd, const char *peer)
{
    bool either = server->tls && server->options.clear_text_too;
    SSL *ssl = server->tls && !either ? accept_tls(server->tls) : NULL;
    pd_http_connection *connection = connection_new(server, ssl != NULL, server->options.user);
    connection->may_start_tls = either;
    connection->socket = pd_socket_new(server->loop, fd, ssl, step, connection);
    pd_text_copy(connection->peer, sizeof connection->peer, peer);
    pd_socket_flush(connection->socket);
}

pd_http_connection *pd_http_serve(pd_http_server *server, pd_socket *socket, bool secure,
                                  pd_callback *ended, void *user)
{
    pd_http_connection *connection = connection_new(server, secure, user);
    connection->ended = ended;
    connection->socket = socket;
    pd_socket_read_to_end(socket);
    pd_socket_set_callback(socket, step, connection);
    return connection;
}
