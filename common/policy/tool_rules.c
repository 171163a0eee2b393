/* The normal form of tool rules, and whether a sandbox has an MCP endpoint at all. */
#include <string.h>

#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/policy/compiled.h"
#include "common/policy/tools.h"

enum { MAX_TOOLS = 1000, MAX_ARGUMENT = 128 };

#define ACTION(name) PADDOCK__V1__ACTION__ACTION_##name

int pd_tool_server_name_check(const char *name, pd_error *err)
{
    if (pd_text_is_name(name, PD_MAX_TOOL_SERVER_NAME))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "a tool server's name has 1 to %d lower-case letters, digits and hyphens",
                   PD_MAX_TOOL_SERVER_NAME);
}

int pd_form_tool(char **text, pd_arena *arena, pd_error *err)
{
    char *tool = pd_trimmed(*text, arena), *server = strsep(&tool, "/");
    pd_text_lower(server);
    if (!pd_text_is_made_of(server, PD_LOWER_CASE_AND_DIGITS "-*", PD_MAX_TOOL_SERVER_NAME) ||
        (tool && !pd_text_is_made_of(tool, PD_TOOL_NAME_CHARACTERS "*", PD_MAX_TOOL_NAME)))
        return pd_policy_invalid(err,
                                 "'%.140s' names no tool; write SERVER/TOOL, as in git/git_status "
                                 "or git/git_diff*, or SERVER for all of its tools",
                                 *text);
    *text = pd_arena_format(arena, "%s/%s", server, tool ? tool : "*");
    return 0;
}

static int check_condition(const Paddock__V1__ArgumentCondition *condition, pd_error *err)
{
    const char *name = condition->argument;
    size_t length = strlen(name);
    if (length == 0 || length > MAX_ARGUMENT || name[0] == '.' || name[length - 1] == '.' ||
        strstr(name, ".."))
        return pd_policy_invalid(err,
                                 "give an argument's name, as in path or options.force, of up "
                                 "to %d bytes",
                                 MAX_ARGUMENT);
    if (condition->n_patterns == 0)
        return pd_policy_invalid(err, "'%s' needs at least one pattern", name);
    for (size_t i = 0; i < condition->n_patterns; i++)
        if (strlen(condition->patterns[i]) > PD_MAX_ARGUMENT_PATTERN)
            return pd_policy_invalid(err, "a pattern for '%s' has more than %d bytes", name,
                                     PD_MAX_ARGUMENT_PATTERN);
    return 0;
}

static int check_action(Paddock__V1__ToolRule *rule, pd_error *err)
{
    if (rule->action == ACTION(UNSPECIFIED))
        rule->action = ACTION(ALLOW);
    if (rule->action != ACTION(ALLOW) && rule->action != ACTION(DENY) &&
        rule->action != ACTION(ASK))
        return pd_policy_invalid(err, "action: it is allow, ask or deny");
    if (rule->ask_timeout_seconds > (rule->action == ACTION(ASK) ? PD_MAX_ASK_SECONDS : 0))
        return pd_policy_invalid(err, "only a rule that asks has a timeout, of at most a day");
    return 0;
}

int pd_tool_rule_normalize(Paddock__V1__ToolRule *rule, pd_arena *arena, pd_error *err)
{
    if (pd_form_rule_name(&rule->name, arena, err) < 0 || check_action(rule, err) < 0)
        return -1;
    if (rule->n_tools == 0)
        return pd_policy_invalid(err, "name at least one tool, or \"*\" for all");
    for (size_t i = 0; i < rule->n_tools; i++)
        if (pd_form_tool(&rule->tools[i], arena, err) < 0)
            return -1;
    for (size_t i = 0; i < rule->n_arguments; i++)
        if (check_condition(rule->arguments[i], err) < 0)
            return pd_wrap(err, "arguments");
    return 0;
}

int pd_tool_rules_normalize(Paddock__V1__NetworkPolicy *policy, pd_arena *arena, pd_error *err)
{
    size_t tools = 0, patterns = 0;
    for (size_t i = 0; i < policy->n_tools; i++) {
        tools += policy->tools[i]->n_tools;
        for (size_t j = 0; j < policy->tools[i]->n_arguments; j++)
            patterns += policy->tools[i]->arguments[j]->n_patterns;
    }
    if (policy->n_tools > PD_MAX_TOOL_RULES || tools > MAX_TOOLS ||
        patterns > PD_MAX_ARGUMENT_PATTERNS)
        return pd_policy_invalid(err,
                                 "tools: a policy has at most %d such rules, with %d tools and %d "
                                 "patterns for arguments in all",
                                 PD_MAX_TOOL_RULES, MAX_TOOLS, PD_MAX_ARGUMENT_PATTERNS);
    for (size_t i = 0; i < policy->n_tools; i++)
        if (pd_tool_rule_normalize(policy->tools[i], arena, err) < 0)
            return pd_wrap(err, "tools[%zu]", i);
    return 0;
}

pd_verdict pd_policy_judge_endpoint(const pd_policy *policy, const pd_traffic *traffic)
{
    pd_verdict verdict = {.handling = PD_HANDLE_INSPECT, .rule = "tools", .detail = ""};
    if (traffic->address || traffic->udp || (traffic->port != 80 && traffic->port != 443))
        verdict.detail = "the MCP endpoint is http://" PD_TOOLS_HOST "/mcp";
    else if (policy->source->policy->n_tools == 0)
        verdict.detail = "the policy allows no tools. To allow some, add `tools: [allow: SERVER]` "
                         "to it, or pass `--tool SERVER`";
    else
        verdict.allowed = true;
    return verdict;
}
