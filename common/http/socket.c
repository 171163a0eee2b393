#include "common/http/socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <sys/socket.h>

#define TLS_RECORD_SIZE (16 * PD_KIB)
/* A peer can make TLS itself answer without end. Beyond this backlog it is no longer heard. */
#define MAX_SEALED (4 * PD_SOCKET_HIGH_WATER)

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

pd_socket *pd_socket_new(pd_loop *loop, int fd, SSL *ssl, pd_callback *ready, void *user)
{
    pd_socket *socket = pd_new(pd_socket);
    *socket = (pd_socket){.fd = fd, .ssl = ssl, .ready = ready, .user = user};
    tune(fd);
    if (ssl)
        SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    /* Not a pd_watch, which cannot wait for a hang-up alone. */
    pd_assert(uv_poll_init(pd_loop_uv(loop), &socket->poll, fd) == 0);
    socket->poll.data = socket;
    return socket;
}

static void free_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void pd_socket_free(pd_socket *socket)
{
    uv_close((uv_handle_t *)&socket->poll, free_closed);
    pd_close(&socket->fd);
    SSL_free(socket->ssl);
    pd_buffer_done(&socket->input);
    pd_buffer_done(&socket->output);
    pd_buffer_done(&socket->sealed);
}

static void unseal(pd_socket *socket, const void *records, size_t length)
{
    BIO_write(SSL_get_rbio(socket->ssl), records, (int)length);
    ERR_clear_error();
    size_t size;
    while (SSL_read_ex(socket->ssl, pd_buffer_reserve(&socket->input, TLS_RECORD_SIZE),
                       TLS_RECORD_SIZE, &size) == 1)
        pd_buffer_commit(&socket->input, size);
    if (SSL_get_error(socket->ssl, 0) != SSL_ERROR_WANT_READ)
        socket->closed = true;
}

static void receive(pd_socket *socket)
{
    uint8_t bytes[PD_SOCKET_HIGH_WATER];
    ssize_t size = recv(socket->fd, bytes, sizeof bytes, 0);
    if (size > 0 && socket->ssl)
        unseal(socket, bytes, (size_t)size);
    else if (size > 0)
        pd_buffer_append(&socket->input, bytes, (size_t)size);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        socket->closed = true;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    pd_socket *socket = poll->data;
    if (status == 0 && (events & UV_READABLE))
        receive(socket);
    else if (status < 0 || (events & UV_DISCONNECT))
        socket->closed = true;
    socket->ready(socket->user);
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
    if (SSL_is_init_finished(socket->ssl) && socket->sealed.length == 0) {
        if (size > 0 && SSL_write_ex(socket->ssl, socket->output.data, size, &size) == 1)
            pd_buffer_consume(&socket->output, size);
        else if (size > 0)
            socket->closed = true;
        else if (socket->ending && !(SSL_get_shutdown(socket->ssl) & SSL_SENT_SHUTDOWN))
            SSL_shutdown(socket->ssl);
    }
    take_records(socket);
}

/* Returns whether the kernel took all of `bytes`, which were not empty. */
static bool send_some(pd_socket *socket, pd_buffer *bytes)
{
    if (bytes->length == 0)
        return false;
    ssize_t size = send(socket->fd, bytes->data, bytes->length, MSG_NOSIGNAL);
    if (size < 0) {
        socket->closed |= errno != EAGAIN && errno != EINTR;
        return false;
    }
    pd_buffer_consume(bytes, (size_t)size);
    socket->sent += (size_t)size;
    return bytes->length == 0;
}

static void wait_for_events(pd_socket *socket, bool unsent)
{
    bool read = socket->input.length < PD_SOCKET_HIGH_WATER && socket->sealed.length < MAX_SEALED;
    int events = (read ? UV_READABLE : UV_DISCONNECT) | (unsent ? UV_WRITABLE : 0);
    if (events != socket->events)
        uv_poll_start(&socket->poll, events, on_poll);
    socket->events = events;
}

void pd_socket_flush(pd_socket *socket)
{
    pd_buffer *wire = socket->ssl ? &socket->sealed : &socket->output;
    do {
        if (socket->ssl)
            seal(socket);
    } while (send_some(socket, wire));

    if (socket->ending && !socket->ended && pd_socket_is_flushed(socket)) {
        shutdown(socket->fd, SHUT_WR);
        socket->ended = true;
    }
    wait_for_events(socket, wire->length > 0);
}

bool pd_socket_has_room(const pd_socket *socket)
{
    return socket->output.length < PD_SOCKET_HIGH_WATER;
}

bool pd_socket_is_flushed(const pd_socket *socket)
{
    return socket->output.length == 0 && socket->sealed.length == 0;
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
