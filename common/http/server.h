/* An HTTP server on the event loop. One port speaks HTTP/1.1 and HTTP/2: by ALPN under TLS, and by
 * prior knowledge in clear text. */
#pragma once

#include "common/http/exchange.h"

/* A request's target and headers together, and their number. */
#define PD_HTTP_MAX_HEAD_SIZE (32 * PD_KIB)
#define PD_HTTP_MAX_HEADERS 128
/* Requests at once on one HTTP/2 connection. */
#define PD_HTTP_MAX_STREAMS 1000
#define PD_HTTP_SMALL_BODY (2 * PD_CHUNK_SIZE)

typedef struct pd_http_server pd_http_server;

/* Runs when a request's head has arrived, and takes the exchange. */
typedef void pd_http_handler(void *user, pd_http_exchange *exchange);

typedef struct pd_http_server_options {
    const char *address; /* host:port or [IPv6]:port; port 0 picks one */
    /* PEM files, both or neither. Without them the server speaks clear text. */
    const char *cert_file;
    const char *key_file;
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
    pd_http_handler *handler;
    void *user;
} pd_http_server_options;

/* Listens at once. `options` is copied. */
pd_http_server *pd_http_server_new(pd_loop *loop, const pd_http_server_options *options,
                                   pd_error *err);

int pd_http_server_port(const pd_http_server *server);

/* While the loop is not running. Sends what can be sent without waiting, closes every connection,
 * and turns the loop until the handlers have given up their exchanges. */
void pd_http_server_free(pd_http_server *server);
PD_DEFINE_CLEANUP(pd_http_server, pd_http_server_free)
