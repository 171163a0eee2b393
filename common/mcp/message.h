/* MCP's messages, which are JSON-RPC 2.0, and its revisions. Values that are returned are new
 * references. */
#pragma once

#include "common/json/json.h"

/* From this revision on there is no handshake, and each request carries its revision. */
#define PD_MCP_CURRENT "2026-07-28"
#define PD_MCP_PREVIOUS "2025-11-25"

#define PD_MCP_MAX_MESSAGE (4 * PD_MIB)

#define PD_MCP_META(key) "io.modelcontextprotocol/" key

enum {
    PD_MCP_PARSE_ERROR = -32700,
    PD_MCP_INVALID_REQUEST = -32600,
    PD_MCP_METHOD_NOT_FOUND = -32601,
    PD_MCP_INVALID_PARAMS = -32602,
    PD_MCP_INTERNAL_ERROR = -32603,
    PD_MCP_HEADER_MISMATCH = -32020,
    PD_MCP_UNSUPPORTED_VERSION = -32022,
};

/* Whether it is one of the revisions with `initialize`, whose tools all work alike. */
bool pd_mcp_is_handshake_revision(const char *revision);

/* A member of an object, if it is a string. Accepts NULL. */
const char *pd_mcp_string(const json_t *object, const char *key);

/* `id` is borrowed, and NULL for a notification. `params` is taken, and may be NULL. */
json_t *pd_mcp_message(json_t *id, const char *method, json_t *params);
/* `id` is borrowed, and may be NULL. `text` may be any bytes. */
json_t *pd_mcp_error_message(json_t *id, int code, const char *text);

/* A tool's result with one text, which may be any bytes. */
json_t *pd_mcp_text_result(const char *text, bool is_error);
/* A tool's result with `value`, an object that it takes, as structured content and as text. */
json_t *pd_mcp_structured_result(json_t *value);
