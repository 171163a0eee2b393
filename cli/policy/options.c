#include "cli/policy/options.h"

#include "cli/policy/append.h"
#include "cli/policy/target.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/forms.h"
#include "common/policy/policy.h"
#include "common/policy/secret_name.h"

#define ALLOW_OPTION                                                                               \
    {                                                                                              \
        "--allow", "DESTINATION", CLI_LIST, offsetof(policy_spec, allow),                          \
            "Allow a HOST[:PORT], a CIDR or a URL; may be repeated"                                \
    }

const cli_option allow_option[] = {ALLOW_OPTION, {0}};

const cli_option policy_options[] = {
    ALLOW_OPTION,
    {"--policy", "FILE", CLI_TEXT, offsetof(policy_spec, file),
     "What it may reach, in YAML or JSON (default: nothing)"},
    {"--secret", "[VAR=]NAME", CLI_LIST, offsetof(policy_spec, secrets),
     "Let it use a secret, with the placeholder in VAR; may be repeated"},
    {"--tool", "SERVER[/TOOL]", CLI_LIST, offsetof(policy_spec, tools),
     "Let it call a server's MCP tools, or some; may be repeated"},
    {0},
};

static Paddock__V1__NetworkRule *rule_allowing(const char *destination, pd_arena *arena,
                                               pd_error *err)
{
    Paddock__V1__NetworkRule *rule = pd_message_new(arena, &paddock__v1__network_rule__descriptor);
    target t;
    if (parse_target(destination, arena, &t, err) < 0 || add_target(rule, &t, arena, err) < 0 ||
        pd_rule_normalize(rule, arena, err) < 0)
        return NULL;
    return rule;
}

/* They go first, so that the option that a refusal names always helps. A file's rules keep the
 * numbers that they have in the file. */
static int put_allowed_first(const policy_spec *spec, Paddock__V1__NetworkPolicy *policy,
                             pd_arena *arena, pd_error *err)
{
    size_t count = spec->allow.count;
    Paddock__V1__NetworkRule **rules =
        pd_arena_array(arena, count + policy->n_rules, sizeof *rules);
    for (size_t i = 0; i < count; i++) {
        rules[i] = rule_allowing(spec->allow.items[i], arena, err);
        if (!rules[i])
            return pd_wrap(err, "--allow");
        if (spec->file)
            rules[i]->name = "--allow";
    }
    for (size_t i = 0; i < policy->n_rules; i++) {
        rules[count + i] = policy->rules[i];
        if (spec->file && count && !*policy->rules[i]->name)
            policy->rules[i]->name = pd_arena_format(arena, "rule %zu", i + 1);
    }
    policy->rules = rules;
    policy->n_rules += count;
    return 0;
}

/* It goes last, so that it opens nothing that the file denies or has approved. */
static void allow_tools(cli_list tools, Paddock__V1__NetworkPolicy *policy, pd_arena *arena)
{
    if (tools.count == 0)
        return;
    Paddock__V1__ToolRule *rule = pd_message_new(arena, &paddock__v1__tool_rule__descriptor);
    rule->name = "--tool";
    rule->tools = tools.items;
    rule->n_tools = tools.count;
    APPEND(policy, tools, rule, arena);
}

Paddock__V1__NetworkPolicy *describe_policy(const policy_spec *spec, file_kind kind,
                                            Paddock__V1__NetworkPolicy *base, pd_arena *arena,
                                            pd_error *err)
{
    policy_file file = {base ? base
                             : pd_message_new(arena, &paddock__v1__network_policy__descriptor)};
    if ((spec->file && read_policy_file(spec->file, kind, arena, &file, err) < 0) ||
        put_allowed_first(spec, file.policy, arena, err) < 0)
        return NULL;
    for (size_t i = 0; i < spec->secrets.count; i++) {
        if (pd_secret_name_check(spec->secrets.items[i], err) < 0) {
            pd_error_prefix(err, "--secret");
            return NULL;
        }
        APPEND(file.policy, secrets, spec->secrets.items[i], arena);
    }
    allow_tools(spec->tools, file.policy, arena);
    return pd_policy_normalize(file.policy, kind == FILE_OF_CEILING, arena, err) < 0 ? NULL
                                                                                     : file.policy;
}

int describe_network(const policy_spec *spec, Paddock__V1__CreateSandboxRequest *request,
                     pd_arena *arena, pd_error *err)
{
    if (!spec->file && !spec->allow.count && !spec->secrets.count && !spec->tools.count)
        return 0;
    policy_spec by_name = *spec;
    by_name.secrets.items = pd_arena_array(arena, spec->secrets.count, sizeof(char *));
    for (size_t i = 0; i < spec->secrets.count; i++) {
        char *text = spec->secrets.items[i];
        char *equals = strchr(text + 1, '=');
        by_name.secrets.items[i] = equals ? equals + 1 : text;
        if (equals)
            pd_message_put(&request->base, "env",
                           pd_arena_copy(arena, text, (size_t)(equals - text)),
                           pd_secret_placeholder(equals + 1, arena), arena);
    }
    request->policy = describe_policy(&by_name, FILE_OF_SANDBOX, NULL, arena, err);
    return request->policy ? 0 : -1;
}
