/* Verdicts on calls of tools. */
#include <fnmatch.h>

#include "common/policy/argument.h"
#include "common/policy/compiled.h"
#include "common/policy/tools.h"

typedef Paddock__V1__ToolRule tool_rule;

static pd_tool_action action_of(const tool_rule *rule)
{
    if (rule->action == PADDOCK__V1__ACTION__ACTION_ASK)
        return PD_TOOL_ASK;
    return rule->action == PADDOCK__V1__ACTION__ACTION_ALLOW ? PD_TOOL_ALLOW : PD_TOOL_DENY;
}

/* A sandbox that may reach every host does not thereby get every tool. */
static pd_tool_action default_of(const layer *where)
{
    if (!where->kind)
        return PD_TOOL_DENY;
    return action_of(&(tool_rule){.action = where->source->default_action});
}

static bool names_tool(const tool_rule *rule, const char *tool)
{
    for (size_t i = 0; i < rule->n_tools; i++)
        if (fnmatch(rule->tools[i], tool, FNM_PATHNAME | FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static pd_path_match meets(const tool_rule *rule, json_t *arguments)
{
    pd_path_match least = PD_PATH_MATCHES;
    for (size_t i = 0; least != PD_PATH_DIFFERS && i < rule->n_arguments; i++) {
        pd_path_match match = pd_argument_matches(rule->arguments[i], arguments);
        least = PD_MIN(least, match);
    }
    return least;
}

struct decision {
    pd_tool_action action;
    size_t number; /* of the rule, from 1; 0 for the default */
    size_t missed; /* the first rule that only its arguments kept from letting the call through */
};

/* A rule that is in doubt counts if it is stricter than what follows it. */
static struct decision decide(const layer *where, const char *tool, json_t *arguments)
{
    struct decision made = {PD_TOOL_ALLOW};
    for (size_t i = 0; i < where->source->n_tools; i++) {
        const tool_rule *rule = where->source->tools[i];
        if (!names_tool(rule, tool))
            continue;
        pd_path_match match = meets(rule, arguments);
        pd_tool_action action = action_of(rule);
        if (match != PD_PATH_DIFFERS &&
            (action > made.action || (match == PD_PATH_MATCHES && made.action == PD_TOOL_ALLOW)))
            made = (struct decision){action, i + 1, made.missed};
        if (match == PD_PATH_MATCHES)
            return made;
        if (!made.missed && action != PD_TOOL_DENY)
            made.missed = i + 1;
    }
    if (default_of(where) > made.action)
        made = (struct decision){default_of(where), 0, made.missed};
    return made;
}

static const char *name_of(const layer *where, size_t number, pd_arena *arena)
{
    if (number == 0)
        return pd_arena_strdup(arena, where->default_name);
    const char *given = where->source->tools[number - 1]->name;
    return *given ? pd_arena_format(arena, "%s%s", where->prefix, given)
                  : pd_arena_format(arena, "%stool rule %zu", where->prefix, number);
}

static const char *conditions_of(const tool_rule *rule, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < rule->n_arguments; i++) {
        const Paddock__V1__ArgumentCondition *condition = rule->arguments[i];
        pd_buffer_printf(&text, "%s%s is ", i ? " and " : "", condition->argument);
        for (size_t j = 0; j < condition->n_patterns; j++)
            pd_buffer_printf(&text, "%s`%s`", j ? " or " : "", condition->patterns[j]);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static const char *explain(const layer *where, struct decision made, const char *tool,
                           pd_arena *arena)
{
    const char *name = name_of(where, made.number ? made.number : made.missed, arena);
    const tool_rule *rule = made.number   ? where->source->tools[made.number - 1]
                            : made.missed ? where->source->tools[made.missed - 1]
                                          : NULL;
    if (!rule)
        return pd_arena_format(arena, "no rule%s allows %s. To allow it, add `- allow: %s` to %s",
                               where->kind ? " of a ceiling" : "", tool, tool,
                               where->kind ? "the ceiling's `tools`" : "the policy's `tools`");
    if (!made.number)
        return pd_arena_format(arena, "'%s' lets %s through only if %s", name, tool,
                               conditions_of(rule, arena));
    if (rule->n_arguments == 0)
        return pd_arena_format(arena, "'%s' denies %s", name, tool);
    return pd_arena_format(arena, "'%s' denies %s if %s, or if that is in doubt", name, tool,
                           conditions_of(rule, arena));
}

pd_tool_verdict pd_policy_judge_tool(const pd_policy *policy, const char *tool, json_t *arguments,
                                     pd_arena *arena)
{
    pd_tool_verdict verdict = {PD_TOOL_ALLOW};
    for (size_t i = 0; verdict.action != PD_TOOL_DENY && i < policy->layer_count; i++) {
        const layer *where = &policy->layers[i];
        struct decision made = decide(where, tool, arguments);
        if (made.action < verdict.action)
            continue;
        verdict = (pd_tool_verdict){
            made.action, name_of(where, made.number, arena),
            made.action == PD_TOOL_DENY ? explain(where, made, tool, arena) : "",
            made.number ? where->source->tools[made.number - 1]->ask_timeout_seconds : 0};
    }
    return verdict;
}

static bool layer_offers(const layer *where, const char *tool)
{
    for (size_t i = 0; i < where->source->n_tools; i++) {
        const tool_rule *rule = where->source->tools[i];
        bool denies = action_of(rule) == PD_TOOL_DENY;
        if ((!denies || rule->n_arguments == 0) && names_tool(rule, tool))
            return !denies;
    }
    return default_of(where) != PD_TOOL_DENY;
}

bool pd_policy_offers_tool(const pd_policy *policy, const char *tool)
{
    for (size_t i = 0; i < policy->layer_count; i++)
        if (!layer_offers(&policy->layers[i], tool))
            return false;
    return true;
}

void pd_policy_describe_offer(const pd_policy *policy, pd_buffer *out)
{
    for (const layer *where = policy->layers; where < policy->layers + policy->layer_count;
         where++) {
        for (size_t i = 0; i < where->source->n_tools; i++) {
            const tool_rule *rule = where->source->tools[i];
            for (size_t j = 0; j < rule->n_tools; j++)
                pd_buffer_printf(out, "%s ", rule->tools[j]);
            pd_buffer_printf(out, "%d %d,", action_of(rule), rule->n_arguments > 0);
        }
        pd_buffer_printf(out, "%d;", default_of(where));
    }
}
