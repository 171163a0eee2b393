/* The parts of a request that streamable HTTP repeats in headers. */
#pragma once

#include "common/http/fields.h"
#include "common/mcp/message.h"

#define PD_MCP_HEADER_REVISION "mcp-protocol-version"
#define PD_MCP_HEADER_METHOD "mcp-method"
#define PD_MCP_HEADER_NAME "mcp-name"
#define PD_MCP_HEADER_SESSION "mcp-session-id"

/* `text` itself if a header can hold it, and otherwise in the protocol's base64 form. */
const char *pd_mcp_header_encode(const char *text, pd_arena *arena);
/* NULL if `value` is NULL or broken. */
const char *pd_mcp_header_decode(const char *value, pd_arena *arena);

/* Appends a pd_http_header for each argument that a tool's input schema marks with `x-mcp-header`.
 * It fails if a mark breaks the rules, whatever the arguments are, which may be NULL. */
int pd_mcp_mirror_arguments(json_t *schema, const json_t *arguments, pd_buffer *headers,
                            pd_arena *arena, pd_error *err);

/* Takes those marks out of a schema. */
void pd_mcp_unmark(json_t *schema);
