#include "common/mcp/message.h"

#include <string.h>

#include "common/base/text.h"

bool pd_mcp_is_handshake_revision(const char *revision)
{
    static const char *const known[] = {PD_MCP_PREVIOUS, "2025-06-18", "2025-03-26", "2024-11-05",
                                        NULL};
    return pd_text_listed(revision, known);
}

const char *pd_mcp_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

json_t *pd_mcp_message(json_t *id, const char *method, json_t *params)
{
    return json_pack("{ss sO* ss so*}", "jsonrpc", "2.0", "id", id, "method", method, "params",
                     params);
}

json_t *pd_mcp_error_message(json_t *id, int code, const char *text)
{
    return json_pack("{ss sO* s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", pd_json_text(text, strlen(text)));
}

json_t *pd_mcp_text_result(const char *text, bool is_error)
{
    return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text",
                     pd_json_text(text, strlen(text)), "isError", is_error);
}

json_t *pd_mcp_structured_result(json_t *value)
{
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(value, 0, &text);
    json_t *result = pd_mcp_text_result(pd_buffer_text(&text), false);
    json_object_set_new(result, "structuredContent", value);
    return result;
}
