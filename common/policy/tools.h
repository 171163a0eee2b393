/* Which MCP tools a policy lets a sandbox call. All of it is pure. */
#pragma once

#include <jansson.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/policy/policy.h"

/* Where a sandbox finds its MCP endpoint. The name is never looked up. */
#define PD_TOOLS_HOST "tools.paddock.internal"

#define PD_MAX_TOOL_SERVER_NAME 32
/* With a server's name and "__" before it, this is the 128 bytes that MCP allows. */
#define PD_MAX_TOOL_NAME 94
#define PD_TOOL_NAME_CHARACTERS PD_LETTERS_AND_DIGITS "_-."

#define PD_MAX_TOOL_RULES 256
#define PD_MAX_ARGUMENT_PATTERNS 256
#define PD_MAX_ARGUMENT_PATTERN 127

int pd_tool_server_name_check(const char *name, pd_error *err);

/* One of a rule's `tools`, as a pd_form. */
int pd_form_tool(char **text, pd_arena *arena, pd_error *err);

int pd_tool_rule_normalize(Paddock__V1__ToolRule *rule, pd_arena *arena, pd_error *err);

/* As pd_policy_normalize, which calls it. Each of `tools` becomes "<server>/<tool>". */
int pd_tool_rules_normalize(Paddock__V1__NetworkPolicy *policy, pd_arena *arena, pd_error *err);

/* The verdict on traffic to PD_TOOLS_HOST, which network rules have no say in. */
pd_verdict pd_policy_judge_endpoint(const pd_policy *policy, const pd_traffic *traffic);

/* From the least strict to the most. */
typedef enum pd_tool_action { PD_TOOL_ALLOW, PD_TOOL_ASK, PD_TOOL_DENY } pd_tool_action;

typedef struct pd_tool_verdict {
    pd_tool_action action;
    const char *rule;   /* that decided */
    const char *detail; /* for a refusal: why, and what would allow it */
    uint32_t ask_timeout_seconds;
} pd_tool_verdict;

/* `tool` is "<server>/<tool>", here and below. The verdict's text is in `arena`. */
pd_tool_verdict pd_policy_judge_tool(const pd_policy *policy, const char *tool, json_t *arguments,
                                     pd_arena *arena);

/* False if every call of it would be denied, whatever its arguments. */
bool pd_policy_offers_tool(const pd_policy *policy, const char *tool);

/* Appends bytes that are the same only for policies that offer the same tools. */
void pd_policy_describe_offer(const pd_policy *policy, pd_buffer *out);
