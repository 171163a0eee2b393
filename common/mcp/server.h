/* The server's side of MCP, for servers that offer tools. It runs on the event loop, keeps no
 * sessions, and speaks both eras: 2026-07-28, and those that begin with `initialize`. Discovery,
 * `initialize`, `ping` and all refusals of malformed messages are answered here.
 *
 * http.h and stdio.h are the transports. */
#pragma once

#include "common/loop/loop.h"
#include "common/mcp/message.h"

/* One `tools/list` or `tools/call`. Its handler owns it, and all that it points at, until it calls
 * pd_mcp_answer or pd_mcp_refuse. It must call one of them, also after a cancellation. */
typedef struct pd_mcp_request {
    const char *cursor; /* of a list; NULL for its first page */
    const char *tool;   /* of a call */
    json_t *arguments;  /* of a call; always an object */
    bool wants_progress;
    pd_arena arena; /* for the handler's use */
    /* The handler may set these. It runs at most once, when the client no longer waits. */
    pd_callback *cancelled;
    void *user;
} pd_mcp_request;

typedef void pd_mcp_handler(void *user, pd_mcp_request *request);

typedef struct pd_mcp_server {
    const char *name;
    const char *instructions;   /* for the model; may be NULL */
    pd_mcp_handler *list_tools; /* answers {"tools": [...]}, and perhaps "nextCursor" */
    pd_mcp_handler *call_tool;  /* answers as pd_mcp_text_result does */
} pd_mcp_server;

/* Takes `result`, an object, and adds what the client's revision requires. */
void pd_mcp_answer(pd_mcp_request *request, json_t *result);

/* A protocol error, such as PD_MCP_INVALID_PARAMS for an unknown tool. A tool's own failure, and
 * bad arguments, are results instead, so that the model reads them. */
void pd_mcp_refuse(pd_mcp_request *request, int code, const char *format, ...) PD_PRINTF(3, 4);

/* `total` may be 0 and `message` NULL. It is dropped unless the client wants progress and keeps up
 * with it, and `progress` has grown. */
void pd_mcp_progress(pd_mcp_request *request, double progress, double total, const char *message);
