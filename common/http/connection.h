/* Private to common/http: the server's state, and what both versions of HTTP share of a connection.
 */
#pragma once

#include <arpa/inet.h>

#include "common/http/head.h"
#include "common/http/server.h"

struct pd_http_server {
    pd_loop *loop;
    pd_http_server_options options;
    SSL_CTX *tls;
    int listener;
    pd_watch *watch;
    pd_timer *retry;
    pd_list busy;    /* connections */
    pd_list waiting; /* all the others, the longest in its phase first */
    size_t connection_count;
    size_t exchange_count; /* that handlers own */
    size_t gathered;
    pd_list sending; /* transfers with something unsent, the longest without progress first */
    size_t unsent;
    bool draining;
};

/* What a connection waits for, which decides its timeout. */
typedef enum pd_http_phase {
    PD_HTTP_EXPECTING, /* the rest of a head, or of a body that nobody wants */
    PD_HTTP_BUSY,      /* a handler */
    PD_HTTP_IDLE,      /* another request */
    PD_HTTP_CLOSING,   /* the client, to read what was sent and hang up; this phase is the last */
} pd_http_phase;

typedef struct pd_http_protocol {
    /* Returns the state that the next three are given. */
    void *(*start)(pd_http_connection *connection);
    /* Consumes the socket's input, and adds to its output while that has room. */
    void (*advance)(void *state);
    /* May add some last words to the output. */
    void (*stop)(void *state);
    /* Whether something is still owed to a client that has stopped sending. May be NULL. */
    bool (*outlasts_input)(const void *state);

    /* These are given a transfer's `user`. The first runs whenever its handler has done something.
     */
    void (*wake)(void *user);
    void (*inform)(void *user, int status, const pd_http_fields *fields);
} pd_http_protocol;

extern const pd_http_protocol pd_http1_protocol;
extern const pd_http_protocol pd_http2_protocol;

struct pd_http_connection {
    pd_list link;
    pd_http_server *server;
    pd_socket *socket;
    char peer[INET6_ADDRSTRLEN];
    bool secure;
    bool may_start_tls;               /* until its first byte has come */
    void *user;                       /* for the handler */
    pd_callback *ended;               /* if the socket was handed to the server */
    const pd_http_protocol *protocol; /* NULL until the first bytes tell */
    void *state;
    pd_http_phase phase;
    pd_timer *phase_timer;
    pd_timer *send_timer;
    bool stalled;
    pd_task step; /* schedule it to have `advance` called */
};

/* Takes `fd`. */
void pd_http_connection_start(pd_http_server *server, int fd, const char *peer);
/* Not from inside `advance`, which enters PD_HTTP_CLOSING instead. */
void pd_http_connection_free(pd_http_connection *connection);

/* Tells the server's owner of a request that no handler will see, or see the end of. */
void pd_http_connection_report(const pd_http_connection *connection, int status, const char *why);

/* Starts the phase's timeout, unless the connection is in that phase already. */
void pd_http_connection_enter(pd_http_connection *connection, pd_http_phase phase);
