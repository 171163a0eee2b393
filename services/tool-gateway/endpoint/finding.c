/* Listing and searching. */
#include "common/base/text.h"
#include "common/mcp/headers.h"
#include "services/tool-gateway/endpoint/job.h"

static const char own_tools[] =
    "[{\"name\": \"" SEARCH_TOOL "\","
    "  \"description\": \"Finds tools by words of their names and descriptions, and returns their "
    "definitions, the best first. Call one by its name, or through " CALL_TOOL ".\","
    "  \"inputSchema\": {\"type\": \"object\", \"required\": [\"query\"], \"properties\": {"
    "    \"query\": {\"type\": \"string\", \"description\": \"Words such as: create issue\"},"
    "    \"limit\": {\"type\": \"integer\", \"minimum\": 1, \"maximum\": 50, \"default\": 10}}},"
    "  \"annotations\": {\"readOnlyHint\": true, \"openWorldHint\": false}},"
    " {\"name\": \"" CALL_TOOL "\","
    "  \"description\": \"Calls a tool that " SEARCH_TOOL " has found.\","
    "  \"inputSchema\": {\"type\": \"object\", \"required\": [\"name\"], \"properties\": {"
    "    \"name\": {\"type\": \"string\"},"
    "    \"arguments\": {\"type\": \"object\", \"description\": \"As its inputSchema says\"}}}}]";

/* Arguments are repeated in headers only on the way to the server, so clients need not. */
static json_t *show(struct tool_list tools, json_t *list)
{
    for (size_t i = 0; i < tools.count; i++) {
        json_t *definition = json_loads(tools.items[i]->definition, 0, NULL);
        json_object_set_new(definition, "name", json_string(tools.items[i]->exposed_name));
        json_object_set_new(definition, "_meta",
                            json_pack("{ss}", "paddock/server", tools.items[i]->server));
        pd_mcp_unmark(json_object_get(definition, "inputSchema"));
        json_array_append_new(list, definition);
    }
    return list;
}

void list_tools(job *self)
{
    const char *cursor = self->request->cursor, *last = NULL;
    struct tool_list tools = {0};
    pd_error err;
    if (cursor && !pd_text_after(cursor, "after:")) {
        job_refuse(self, PD_MCP_INVALID_PARAMS, "pass the last page's nextCursor unchanged");
        return;
    }
    if (job_identify(self, &err) < 0 ||
        (!self->from.lists_only_own_tools &&
         catalogue_list(&self->reader, cursor ? pd_text_after(cursor, "after:") : NULL, &tools,
                        &last, &err) < 0)) {
        job_refuse(self, PD_MCP_INTERNAL_ERROR, err.message);
        return;
    }
    json_t *list = show(tools, cursor ? json_array() : json_loads(own_tools, 0, NULL));
    self->result = json_pack("{so so*}", "tools", list, "nextCursor",
                             last ? json_sprintf("after:%s", last) : NULL);
}

void search_tools(job *self)
{
    const char *query = pd_mcp_string(self->request->arguments, "query");
    const json_t *limit = json_object_get(self->request->arguments, "limit");
    bool has_limit = limit && !json_is_null(limit);
    uint64_t most =
        json_integer_value(limit) > 0 ? (uint64_t)json_integer_value(limit) : UINT64_MAX;
    struct tool_list tools;
    size_t matching;
    pd_error err;
    if (job_identify(self, &err) < 0 ||
        catalogue_search(&self->reader, query ? query : "", has_limit ? most : 0, &tools, &matching,
                         &err) < 0)
        job_fail(self, "Paddock could not search: %s", err.message);
    else
        self->result = pd_mcp_structured_result(json_pack(
            "{so sI}", "tools", show(tools, json_array()), "matching", (json_int_t)matching));
}
