#include "services/api-gateway/e2b/control/mcp_forms.h"

#include <ctype.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/tools.h"

/* "braveSearch" is "bravesearch", and "github/acme/x" is "github-acme-x". */
static char *server_name_of(const char *key, pd_arena *arena)
{
    char *name = pd_arena_strdup(arena, key);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
    return name;
}

/* A key that can be no server's is left to the gateway, which may be the tenant's own. */
void e2b_read_mcp(json_t *mcp, pd_arena *arena, Paddock__V1__CreateSandboxRequest *request)
{
    if (pd_text_equal(request->template_, "mcp-gateway"))
        request->template_ = "base";
    Paddock__V1__ToolRule *rule = pd_message_new(arena, &paddock__v1__tool_rule__descriptor);
    rule->name = "mcp";
    rule->tools = pd_arena_array(arena, json_object_size(mcp), sizeof(char *));
    const char *key;
    json_t *settings;
    json_object_foreach (mcp, key, settings) {
        char *name = server_name_of(key, arena);
        if (pd_text_is_name(name, PD_MAX_TOOL_SERVER_NAME))
            rule->tools[rule->n_tools++] = name;
    }
    request->policy->tools = pd_arena_new(arena, Paddock__V1__ToolRule *);
    request->policy->tools[0] = rule;
    request->policy->n_tools = rule->n_tools > 0;
}
