/* The server behind the proxies: HTTPS on loopback, under an authority of its own. It answers only
 * requests that carry its token, so a proxy that does not put that in scores nothing. */
#pragma once

#include "common/base/random.h"
#include "common/http/server.h"

#define ORIGIN_HOST "bench.test"
#define ORIGIN_REPLY_SIZE 1024
/* Both take "?<bytes>": the size of the body to send, or to expect. */
#define ORIGIN_DOWNLOAD "/down"
#define ORIGIN_UPLOAD "/up"

/* A zeroed one may be passed to origin_stop. It serves while its loop turns. */
typedef struct origin {
    pd_http_server *server;
    int port;
    const char *authority; /* PEM */
    char token[PD_ID_SIZE];
} origin;

/* It writes its certificate and key into `folder`. */
int origin_start(origin *server, pd_loop *loop, const char *folder, pd_arena *arena, pd_error *err);
void origin_stop(origin *server);
