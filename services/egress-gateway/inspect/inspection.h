/* One connection from a guest that speaks HTTP. Each request is judged, given its credentials and
 * written out afresh; each response is scrubbed; all are logged. Refusals are readable responses.
 */
#pragma once

#include "common/http/socket.h"
#include "services/egress-gateway/base/sandbox.h"

/* What a proxy's inspections share. */
typedef struct inspector inspector;
typedef struct inspection inspection;

inspector *inspector_new(pd_loop *loop);
void inspector_free(inspector *shared);

typedef struct inspection_start {
    sandbox *owner;
    /* Taken, with whatever is in its input. Any TLS handshake is complete. */
    pd_socket *socket;
    bool secure;
    const char *server_name; /* from TLS, or NULL; copied */
    uint32_t destination;    /* what the guest connected to */
    uint16_t port;
    /* The connection is over: call inspection_free. Never runs from inside the calls below. */
    pd_callback *ended;
    void *user;
} inspection_start;

inspection *inspection_new(inspector *shared, const inspection_start *start);

/* The policy has changed, or the purse has run dry. By the time this returns, nothing that either
 * forbids can move any more. */
void inspection_review(inspection *connection);

/* Cuts it off at once. Afterwards nothing of it refers to the sandbox. */
void inspection_free(inspection *connection);
