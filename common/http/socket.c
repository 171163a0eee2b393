#include "common/http/socket.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/stream/linger.h"

#define TLS_RECORD_SIZE (16 * PD_KIB)
/* A peer can make TLS itself answer without end. Beyond this backlog it is no longer heard. */
#define MAX_SEALED (4 * PD_SOCKET_HIGH_WATER)
/* How much of what came before a reset is still read. */
#define MAX_LAST_WORDS (4 * PD_SOCKET_HIGH_WATER)

/* How long the callee of a freed socket's stream has to close. */
#define LINGER_MS 2000

/* A peer that vanishes from a quiet connection is noticed within two minutes. */
static void tune(int fd)
{
    static const struct {
        int level, name, value;
    } options[] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},   {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 60}, {IPPROTO_TCP, TCP_KEEPINTVL, 15},
        {IPPROTO_TCP, TCP_KEEPCNT, 4},
    };
    for (size_t i = 0; i < PD_COUNT(options); i++)
        setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

static void notify(void *user)
{
    pd_socket *socket = user;
    socket->ready(socket->user);
}

pd_socket *pd_socket_new(pd_loop *loop, int fd, SSL *ssl, pd_callback *ready, void *user)
{
    pd_socket *socket = pd_new(pd_socket);
    *socket = (pd_socket){.fd = fd, .loop = loop, .ready = ready, .user = user};
    tune(fd);
    pd_task_init(&socket->notice, loop, notify, socket);
    /* Not a pd_watch, which cannot wait for a hang-up alone. */
    pd_assert(uv_poll_init(pd_loop_uv(loop), &socket->poll, fd) == 0);
    socket->poll.data = socket;
    if (ssl)
        pd_socket_start_tls(socket, ssl);
    return socket;
}

static void free_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void pd_socket_free(pd_socket *socket)
{
    if (!socket)
        return;
    if (socket->stream)
        pd_stream_linger(socket->stream, LINGER_MS);
    pd_autofree pd_socket *unpolled = socket->fd < 0 ? socket : NULL;
    if (!unpolled)
        uv_close((uv_handle_t *)&socket->poll, free_closed);
    pd_close(&socket->fd);
    pd_task_cancel(&socket->notice);
    pd_timer_free(socket->rest_timers[PD_SOCKET_IN]);
    pd_timer_free(socket->rest_timers[PD_SOCKET_OUT]);
    SSL_free(socket->ssl);
    pd_buffer_done(&socket->input);
    pd_buffer_done(&socket->output);
    pd_buffer_done(&socket->sealed);
    if (socket->meter)
        socket->meter->released(socket->meter);
}

void pd_socket_abort(pd_socket *socket)
{
    const struct linger never = {.l_onoff = 1};
    if (socket && socket->stream)
        pd_stream_cancel(pd_take(socket->stream));
    else if (socket)
        setsockopt(socket->fd, SOL_SOCKET, SO_LINGER, &never, sizeof never);
    pd_socket_free(socket);
}

void pd_socket_set_callback(pd_socket *socket, pd_callback *ready, void *user)
{
    socket->ready = ready;
    socket->user = user;
    pd_task_schedule(&socket->notice);
}

void pd_socket_read_to_end(pd_socket *socket)
{
    socket->reads_to_end = true;
}

static void wake_input(void *user)
{
    pd_socket *socket = user;
    socket->resting[PD_SOCKET_IN] = false;
    notify(socket);
}

static void wake_output(void *user)
{
    pd_socket *socket = user;
    socket->resting[PD_SOCKET_OUT] = false;
    notify(socket);
}

static void count(pd_socket *socket, pd_socket_way way, size_t bytes)
{
    int64_t rest_ms = socket->meter ? socket->meter->count(socket->meter, way, bytes) : 0;
    if (rest_ms <= 0)
        return;
    if (!socket->rest_timers[way])
        socket->rest_timers[way] =
            pd_timer_new(socket->loop, way == PD_SOCKET_IN ? wake_input : wake_output, socket);
    socket->resting[way] = true;
    pd_timer_start(socket->rest_timers[way], rest_ms);
}

/* 0 if that way now rests. */
static size_t portion_of(pd_socket *socket, pd_socket_way way, size_t size)
{
    size_t allowed = socket->meter ? socket->meter->allow(socket->meter, way, size) : size;
    if (allowed == 0)
        count(socket, way, 0);
    return allowed;
}

void pd_socket_set_meter(pd_socket *socket, pd_socket_meter *meter)
{
    socket->meter = meter;
    /* Or each new socket would get one portion ahead of those that wait. */
    count(socket, PD_SOCKET_IN, 0);
    count(socket, PD_SOCKET_OUT, 0);
}

static void break_off(pd_socket *socket, const char *cause)
{
    if (socket->failed)
        return;
    socket->truncated |= socket->ssl && !socket->closed;
    socket->closed = socket->failed = true;
    socket->failure = cause ? cause : "unknown error";
}

static void break_off_tls(pd_socket *socket)
{
    long verdict = SSL_get_verify_result(socket->ssl);
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
        break_off(socket, "the certificate is for another host");
    else if (verdict != X509_V_OK)
        break_off(socket, X509_verify_cert_error_string(verdict));
    else
        break_off(socket, ERR_reason_error_string(ERR_peek_error()));
    ERR_clear_error();
}

const char *pd_socket_failure(const pd_socket *socket)
{
    return socket->failure;
}

/* Also drives the handshake. */
static void unseal(pd_socket *socket, const void *records, size_t length)
{
    BIO_write(SSL_get_rbio(socket->ssl), records, (int)length);
    ERR_clear_error();
    size_t size;
    while (SSL_read_ex(socket->ssl, pd_buffer_reserve(&socket->input, TLS_RECORD_SIZE),
                       TLS_RECORD_SIZE, &size) == 1)
        pd_buffer_commit(&socket->input, size);
    int error = SSL_get_error(socket->ssl, 0);
    if (error == SSL_ERROR_ZERO_RETURN && SSL_is_init_finished(socket->ssl))
        socket->closed = true;
    else if (error != SSL_ERROR_WANT_READ)
        break_off_tls(socket);
}

static void end_input(pd_socket *socket)
{
    if (socket->ssl && !SSL_is_init_finished(socket->ssl))
        break_off(socket, "the peer hung up during the TLS handshake");
    socket->truncated |= socket->ssl && !socket->closed;
    socket->closed = true;
}

void pd_socket_start_tls(pd_socket *socket, SSL *ssl)
{
    pd_autobuffer pd_buffer early = pd_buffer_take(&socket->input);
    socket->ssl = ssl;
    socket->sealed = pd_buffer_take(&socket->output);
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (early.length > 0 || !SSL_is_server(ssl))
        unseal(socket, early.data, early.length);
    if (socket->closed) {
        end_input(socket);
        pd_task_schedule(&socket->notice);
    }
}

const SSL *pd_socket_tls(const pd_socket *socket)
{
    return socket->ssl && SSL_is_init_finished(socket->ssl) ? socket->ssl : NULL;
}

static void take_in(pd_socket *socket, const void *bytes, size_t size)
{
    if (socket->ssl)
        unseal(socket, bytes, size);
    else
        pd_buffer_append(&socket->input, bytes, size);
}

static bool wants_input(const pd_socket *socket)
{
    return socket->input.length < PD_SOCKET_HIGH_WATER && socket->sealed.length < MAX_SEALED &&
           !socket->resting[PD_SOCKET_IN];
}

static void on_stream(void *user)
{
    pd_socket *socket = user;
    pd_autobuffer pd_buffer piece = {0};
    pd_stream_event event = PD_STREAM_MESSAGE;
    while (!socket->closed && event == PD_STREAM_MESSAGE && wants_input(socket)) {
        event = pd_stream_receive_bytes(socket->stream, &piece);
        if (event == PD_STREAM_MESSAGE)
            take_in(socket, piece.data, piece.length);
        else if (event == PD_STREAM_CLOSED && pd_stream_status(socket->stream)->code != PD_OK)
            break_off(socket, "it was broken off");
        else if (event != PD_STREAM_WAIT)
            end_input(socket);
    }
    socket->stream_waits = event == PD_STREAM_MESSAGE && !socket->closed;
    notify(socket);
}

pd_socket *pd_socket_over(pd_stream *stream, SSL *ssl, pd_callback *ready, void *user)
{
    pd_socket *socket = pd_new(pd_socket);
    *socket = (pd_socket){
        .fd = -1, .stream = stream, .loop = pd_stream_loop(stream), .ready = ready, .user = user};
    pd_task_init(&socket->notice, socket->loop, notify, socket);
    pd_stream_watch(stream, on_stream, socket);
    if (ssl)
        pd_socket_start_tls(socket, ssl);
    return socket;
}

/* Returns what recv does. */
static ssize_t read_some(pd_socket *socket)
{
    uint8_t bytes[PD_SOCKET_HIGH_WATER];
    size_t wanted = portion_of(socket, PD_SOCKET_IN, sizeof bytes);
    if (wanted == 0) {
        errno = EAGAIN;
        return -1;
    }
    ssize_t size = recv(socket->fd, bytes, wanted, 0);
    if (size <= 0)
        return size;
    take_in(socket, bytes, (size_t)size);
    count(socket, PD_SOCKET_IN, (size_t)size);
    return size;
}

/* A peer often says why before it resets a connection. */
static void lose_connection(pd_socket *socket, int error)
{
    size_t read = 0;
    for (ssize_t size; !socket->closed && read < MAX_LAST_WORDS && (size = read_some(socket)) > 0;)
        read += (size_t)size;
    break_off(socket, strerrordesc_np(error));
}

static void receive(pd_socket *socket)
{
    ssize_t size = read_some(socket);
    if (size == 0)
        end_input(socket);
    else if (size < 0 && errno != EAGAIN && errno != EINTR)
        break_off(socket, strerrordesc_np(errno));
}

static int pending_error(int fd)
{
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error ? error : ECONNRESET;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    pd_socket *socket = poll->data;
    if (status < 0)
        lose_connection(socket, pending_error(socket->fd));
    else if (events & UV_READABLE)
        receive(socket);
    else if ((events & UV_DISCONNECT) && socket->reads_to_end)
        socket->hung_up = true;
    else if (events & UV_DISCONNECT)
        end_input(socket);
    notify(socket);
}

/* Collects what OpenSSL has written: data, handshake messages and alerts. */
static void take_records(pd_socket *socket)
{
    BIO *records = SSL_get_wbio(socket->ssl);
    size_t size = BIO_ctrl_pending(records);
    if (size > 0 && BIO_read_ex(records, pd_buffer_reserve(&socket->sealed, size), size, &size))
        pd_buffer_commit(&socket->sealed, size);
}

static void seal(pd_socket *socket)
{
    size_t size = PD_MIN(socket->output.length, PD_SOCKET_HIGH_WATER);
    if (SSL_is_init_finished(socket->ssl) && socket->sealed.length == 0 && !socket->failed) {
        if (size > 0 && SSL_write_ex(socket->ssl, socket->output.data, size, &size) == 1)
            pd_buffer_consume(&socket->output, size);
        else if (size > 0)
            break_off_tls(socket);
        else if (socket->ending && !(SSL_get_shutdown(socket->ssl) & SSL_SENT_SHUTDOWN))
            SSL_shutdown(socket->ssl);
    }
    take_records(socket);
}

static bool send_on_stream(pd_socket *socket, pd_buffer *bytes)
{
    if (socket->ended || !pd_stream_writable(socket->stream))
        return false;
    pd_buffer piece = {0};
    pd_buffer_append(&piece, bytes->data, PD_MIN(bytes->length, PD_CHUNK_SIZE));
    pd_buffer_consume(bytes, piece.length);
    socket->sent += piece.length;
    pd_stream_send_bytes(socket->stream, &piece);
    return true;
}

/* Returns whether the kernel took all that it was offered, which was something. */
static bool send_some(pd_socket *socket, pd_buffer *bytes)
{
    if (bytes->length == 0 || socket->resting[PD_SOCKET_OUT])
        return false;
    if (socket->stream)
        return send_on_stream(socket, bytes);
    size_t offered = portion_of(socket, PD_SOCKET_OUT, bytes->length);
    if (offered == 0)
        return false;
    ssize_t size = send(socket->fd, bytes->data, offered, MSG_NOSIGNAL);
    if (size < 0) {
        if (errno != EAGAIN && errno != EINTR)
            lose_connection(socket, errno);
        return false;
    }
    pd_buffer_consume(bytes, (size_t)size);
    socket->sent += (size_t)size;
    count(socket, PD_SOCKET_OUT, (size_t)size);
    return (size_t)size == offered;
}

static void wait_for_events(pd_socket *socket, bool unsent)
{
    bool read = wants_input(socket);
    if (socket->stream) {
        if (read && socket->stream_waits)
            pd_stream_watch(socket->stream, on_stream, socket);
        return;
    }
    int events = 0;
    if (!socket->closed && (read || !socket->hung_up))
        events = read ? UV_READABLE : UV_DISCONNECT;
    if (unsent && !socket->failed && !socket->resting[PD_SOCKET_OUT])
        events |= UV_WRITABLE;
    if (events != socket->events)
        uv_poll_start(&socket->poll, events, on_poll);
    socket->events = events;
}

void pd_socket_flush(pd_socket *socket)
{
    bool had_failed = socket->failed;
    pd_buffer *wire = socket->ssl ? &socket->sealed : &socket->output;
    do {
        if (socket->ssl)
            seal(socket);
    } while (send_some(socket, wire));

    if (socket->ending && !socket->ended && pd_socket_is_flushed(socket)) {
        if (socket->stream)
            pd_stream_end(socket->stream);
        else
            shutdown(socket->fd, SHUT_WR);
        socket->ended = true;
    }
    wait_for_events(socket, wire->length > 0);
    if (socket->failed && !had_failed)
        pd_task_schedule(&socket->notice);
}

bool pd_socket_has_room(const pd_socket *socket)
{
    return socket->output.length < PD_SOCKET_HIGH_WATER;
}

bool pd_socket_is_flushed(const pd_socket *socket)
{
    return socket->output.length == 0 && socket->sealed.length == 0;
}

bool pd_socket_is_delivered(const pd_socket *socket)
{
    int queued = 0;
    return pd_socket_is_flushed(socket) &&
           (socket->stream || (ioctl(socket->fd, SIOCOUTQ, &queued) == 0 && queued == 0));
}

void pd_socket_end(pd_socket *socket)
{
    socket->ending = true;
}

void pd_socket_trim(pd_socket *socket)
{
    pd_buffer *buffers[] = {&socket->input, &socket->output, &socket->sealed};
    for (size_t i = 0; i < PD_COUNT(buffers); i++)
        if (buffers[i]->length == 0)
            pd_buffer_done(buffers[i]);
}
