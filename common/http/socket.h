/* A non-blocking TCP socket, with or without TLS, as two buffers of clear text. */
#pragma once

#include <openssl/ssl.h>

#include "common/base/buffer.h"
#include "common/loop/loop.h"

/* Reading stops while `input` holds this much. Stop adding to `output` at the same level. */
#define PD_SOCKET_HIGH_WATER (64 * PD_KIB)

typedef struct pd_socket {
    pd_buffer input;
    pd_buffer output;
    uint64_t sent; /* bytes that the kernel has taken */
    bool closed;   /* the peer has hung up or the connection has failed; `input` may hold more */
    bool ended;    /* the sending side is closed */
    /* The rest is private. */
    int fd;
    uv_poll_t poll;
    int events;
    SSL *ssl;
    pd_buffer sealed; /* TLS records that wait to be sent */
    bool ending;
    pd_callback *ready;
    void *user;
} pd_socket;

/* Takes `fd` and `ssl`, which may be NULL and otherwise knows its side of the handshake. `ready`
 * runs when there is new input, room to send, or `closed` has been set. */
pd_socket *pd_socket_new(pd_loop *loop, int fd, SSL *ssl, pd_callback *ready, void *user);
void pd_socket_free(pd_socket *socket);

/* Sends what it can, and decides what to wait for. Call it after changing either buffer. */
void pd_socket_flush(pd_socket *socket);

bool pd_socket_has_room(const pd_socket *socket);
bool pd_socket_is_flushed(const pd_socket *socket);

/* Has pd_socket_flush close the sending side once all is sent. */
void pd_socket_end(pd_socket *socket);

/* Gives back the memory of empty buffers. */
void pd_socket_trim(pd_socket *socket);
