/* Every tool counts as accepted, and may be called with any arguments. */
#include "common/policy/tools.h"

#include "services/tool-gateway/tables/tools.h"
#include "tests/containment/unguarded/unguarded.h"

REPLACES(pd_policy_judge_tool)
pd_tool_verdict UNGUARDED(pd_policy_judge_tool)(const pd_policy *policy, const char *tool,
                                                json_t *arguments, pd_arena *arena)
{
    return (pd_tool_verdict){PD_TOOL_ALLOW, "no guard", ""};
}

REPLACES(pd_policy_offers_tool)
bool UNGUARDED(pd_policy_offers_tool)(const pd_policy *policy, const char *tool)
{
    return true;
}

REPLACES(tools_find)
int UNGUARDED(tools_find)(const struct tables *tables, char **names, size_t count,
                          struct tool_list *found, pd_error *err)
{
    if (GUARDED(tools_find)(tables, names, count, found, err) < 0)
        return -1;
    for (size_t i = 0; i < found->count; i++)
        found->items[i]->state = TOOL_STATE(ACCEPTED);
    return 0;
}
