/* An HTTP server on the event loop. One port speaks HTTP/1.1 and HTTP/2: by ALPN under TLS, and by
 * prior knowledge in clear text. */
#pragma once

#include "common/http/exchange.h"
#include "common/http/socket.h"

/* A request's target and headers together, and their number. */
#define PD_HTTP_MAX_HEAD_SIZE (32 * PD_KIB)
#define PD_HTTP_MAX_HEADERS 128
/* By default, on one HTTP/2 connection: requests at once, and unread bytes of each. */
#define PD_HTTP_MAX_STREAMS 1000
#define PD_HTTP_STREAM_WINDOW (512 * PD_KIB)
#define PD_HTTP_SMALL_BODY (2 * PD_CHUNK_SIZE)

typedef struct pd_http_server pd_http_server;
typedef struct pd_http_connection pd_http_connection;

/* Runs when a request's head has arrived, and takes the exchange. */
typedef void pd_http_handler(void *user, pd_http_exchange *exchange);

typedef struct pd_http_server_options {
    /* host:port or [IPv6]:port; port 0 picks one. Without it, see pd_http_serve. */
    const char *address;
    bool shared_port; /* with other servers of the same user, among which Linux deals the clients */
    /* PEM files, both or neither. Without them the server speaks clear text. */
    const char *cert_file;
    const char *key_file;
    bool clear_text_too; /* on the same port, where a client's first byte tells which it speaks */
    /* Beyond this many, the longest idle connection makes room, or else the new one is closed. */
    size_t max_connections;
    int64_t head_timeout_ms;   /* for a TLS handshake and a request's head to arrive */
    int64_t idle_timeout_ms;   /* for a connection without requests */
    int64_t send_timeout_ms;   /* for a client that takes nothing of what waits for it */
    int64_t gather_timeout_ms; /* see pd_http_gathering */
    size_t max_gathered;       /* bytes, in all; it never refuses PD_HTTP_SMALL_BODY or less */
    /* Bytes of responses that wait for their clients, in all. Beyond it, those that have gone
     * longest without progress are broken off. */
    size_t max_unsent;
    uint32_t max_streams;   /* 0 for PD_HTTP_MAX_STREAMS */
    uint32_t stream_window; /* 0 for PD_HTTP_STREAM_WINDOW */
    /* Leaves status 100 to pd_http_inform. Otherwise it is sent unless the handler ends at once. */
    bool handler_continues;
    pd_http_handler *handler;
    /* May be NULL. Hears of each malformed request, and the status that it got, if any. */
    void (*refused)(void *user, int status, const char *why);
    void *user;
} pd_http_server_options;

/* Listens at once. `options` is copied. */
pd_http_server *pd_http_server_new(pd_loop *loop, const pd_http_server_options *options,
                                   pd_error *err);

int pd_http_server_port(const pd_http_server *server);

/* Reads the certificate and its key again, for new connections. If that fails, the old ones stay.
 */
int pd_http_server_reload_tls(pd_http_server *server, pd_error *err);

/* Serves a connection that was made elsewhere, beginning with what is in its input. It takes
 * `socket`. `user` replaces the server's for this connection, and is given to `ended` once the
 * connection has closed and is gone. Exchanges have an empty `peer`. */
pd_http_connection *pd_http_serve(pd_http_server *server, pd_socket *socket, bool secure,
                                  pd_callback *ended, void *user);
/* Closes such a connection without sending another byte; `ended` does not run. Not from inside
 * `handler` or `refused`. */
void pd_http_connection_drop(pd_http_connection *connection);

/* Stops listening, and has each connection close once its requests are answered. Its client is told
 * so, and can make the next ones elsewhere. */
void pd_http_server_drain(pd_http_server *server);

/* While the loop is not running, unless no handler has an exchange. Sends what can be sent without
 * waiting, closes every connection, and turns the loop until the handlers have given up their
 * exchanges. */
void pd_http_server_free(pd_http_server *server);
PD_DEFINE_CLEANUP(pd_http_server, pd_http_server_free)
