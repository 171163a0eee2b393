/* A non-blocking TCP socket, with or without TLS, as two buffers of clear text. */
#pragma once

#include <openssl/ssl.h>

#include "common/base/buffer.h"
#include "common/stream/stream.h"

/* Reading stops while `input` holds this much. Stop adding to `output` at the same level. */
#define PD_SOCKET_HIGH_WATER (64 * PD_KIB)

typedef enum pd_socket_way { PD_SOCKET_IN, PD_SOCKET_OUT } pd_socket_way;

/* Paces the sockets that share it, and learns of their end. */
typedef struct pd_socket_meter {
    /* How many of `wanted` bytes may be read or sent now. After 0, `count` must ask for a rest. */
    size_t (*allow)(struct pd_socket_meter *meter, pd_socket_way way, size_t wanted);
    /* Counts bytes on the wire, perhaps none. Returns for how many ms that way must now rest. */
    int64_t (*count)(struct pd_socket_meter *meter, pd_socket_way way, size_t bytes);
    void (*released)(struct pd_socket_meter *meter);
} pd_socket_meter;

typedef struct pd_socket {
    pd_buffer input;
    pd_buffer output;
    uint64_t sent;  /* bytes that the kernel has taken */
    bool closed;    /* the peer has hung up or the connection has failed; `input` may hold more */
    bool failed;    /* closed, and nothing can be sent either: see pd_socket_failure */
    bool truncated; /* closed without TLS's close_notify, so the input may have been cut short */
    bool ended;     /* the sending side is closed */
    /* The rest is private. */
    int fd;
    pd_stream *stream; /* in place of `fd` */
    bool stream_waits; /* for room in `input` */
    pd_loop *loop;
    uv_poll_t poll;
    int events;
    SSL *ssl;
    pd_buffer sealed; /* TLS records that wait to be sent */
    bool ending;
    bool reads_to_end;
    bool hung_up; /* the kernel holds the end of the input */
    const char *failure;
    pd_socket_meter *meter;
    bool resting[2];
    pd_timer *rest_timers[2];
    pd_task notice;
    pd_callback *ready;
    void *user;
} pd_socket;

/* Takes `fd` and `ssl`, which may be NULL and otherwise knows its side of the handshake. `ready`
 * runs when there is new input, room to send, or `closed` has been set; never from inside a call
 * here. It must call pd_socket_flush or free the socket. */
pd_socket *pd_socket_new(pd_loop *loop, int fd, SSL *ssl, pd_callback *ready, void *user);
/* The same over the caller's end of a stream of raw bytes, which it takes. It always reads to the
 * end, and takes no meter. */
pd_socket *pd_socket_over(pd_stream *stream, SSL *ssl, pd_callback *ready, void *user);
/* The kernel goes on sending what it has taken. Accepts NULL. */
void pd_socket_free(pd_socket *socket);
/* Frees it with a reset: nothing more is sent, and the peer sees a failure. Accepts NULL. */
void pd_socket_abort(pd_socket *socket);

/* Hands the socket to a new owner, whose `ready` runs soon, and from then on as usual. */
void pd_socket_set_callback(pd_socket *socket, pd_callback *ready, void *user);

/* Without this, a hang-up sets `closed` even while a full `input` keeps bytes unread. With it,
 * `closed` without `failed` means that all the peer sent has arrived, and it may still listen. */
void pd_socket_read_to_end(pd_socket *socket);

/* `meter` must outlast the socket. */
void pd_socket_set_meter(pd_socket *socket, pd_socket_meter *meter);

/* Takes `ssl`, which knows its side. What is in `input` is the start of the peer's handshake, and
 * what is in `output` still goes in the clear. Then call pd_socket_flush. */
void pd_socket_start_tls(pd_socket *socket, SSL *ssl);
/* NULL until a handshake is complete. */
const SSL *pd_socket_tls(const pd_socket *socket);

/* Why it has `failed`: the system's or TLS's words, which last for ever. Otherwise NULL. */
const char *pd_socket_failure(const pd_socket *socket);

/* Sends what it can, and decides what to wait for. Call it after changing either buffer. */
void pd_socket_flush(pd_socket *socket);

bool pd_socket_has_room(const pd_socket *socket);
bool pd_socket_is_flushed(const pd_socket *socket);
/* Flushed, and acknowledged by the peer. No callback announces it. */
bool pd_socket_is_delivered(const pd_socket *socket);

/* Has pd_socket_flush close the sending side once all is sent. */
void pd_socket_end(pd_socket *socket);

/* Gives back the memory of empty buffers. */
void pd_socket_trim(pd_socket *socket);
