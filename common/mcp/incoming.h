/* Private to common/mcp: a request as a transport sees it. */
#pragma once

#include "common/mcp/server.h"

#define PD_MCP_META_MISSING                                                                        \
    "`params._meta` must have " PD_MCP_META("protocolVersion") " and " PD_MCP_META(                \
        "clientCapabilities")

typedef struct pd_mcp_incoming pd_mcp_incoming;

typedef struct pd_mcp_transport {
    /* Sends a notification that belongs to the request. It may drop it. */
    void (*notify)(pd_mcp_incoming *incoming, const json_t *message);
    /* Sends the response, unless `is_cancelled`; calls pd_mcp_incoming_done; and frees the rest. */
    void (*finish)(pd_mcp_incoming *incoming, const json_t *response);
} pd_mcp_transport;

/* A transport embeds it, and sets the first three members. */
struct pd_mcp_incoming {
    const pd_mcp_server *server;
    const pd_mcp_transport *transport;
    void *user;

    json_t *message;
    json_t *id; /* NULL for a notification */
    const char *method;
    json_t *params;       /* may be NULL */
    const char *revision; /* the one in its `_meta`; NULL in the era of handshakes */
    int fault;            /* the error code, if it was refused before any handler saw it */
    bool is_cancelled;
    bool has_progressed;
    double progress;
    pd_mcp_request request;
};

/* Reads a message. If that fails, the request has been refused and is gone. `method` stays NULL for
 * a response, which is of no use to a server that never asks. */
bool pd_mcp_incoming_read(pd_mcp_incoming *incoming, const void *text, size_t length);

/* These two lead to `finish`, now or later. */
void pd_mcp_incoming_serve(pd_mcp_incoming *incoming);
void pd_mcp_incoming_reject(pd_mcp_incoming *incoming, int code, const char *why);
/* The same, for a revision that is not spoken here. */
void pd_mcp_incoming_reject_revision(pd_mcp_incoming *incoming, const char *revision);

/* Tells the handler, which may finish it before this returns. Harmless when repeated. */
void pd_mcp_incoming_cancel(pd_mcp_incoming *incoming);

void pd_mcp_incoming_done(pd_mcp_incoming *incoming);
