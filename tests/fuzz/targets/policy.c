/* Policies, bindings, grants and path patterns, as users write them, and the verdicts on them. */
#include "common/policy/argument.h"
#include "common/policy/binding.h"
#include "common/policy/forms.h"
#include "common/policy/tools.h"
#include "tests/fuzz/support/messages.h"

#define PUBLIC_ADDRESS UINT32_C(0xcb007107) /* 203.0.113.7; nothing is ever sent to these */
#define LOOPBACK_ADDRESS UINT32_C(0x7f000001)

/* `ceiling` may be NULL. */
static pd_policy *compile(Paddock__V1__NetworkPolicy *own, Paddock__V1__NetworkPolicy *ceiling)
{
    Paddock__V1__Ceiling layer = PADDOCK__V1__CEILING__INIT;
    layer.kind = PADDOCK__V1__CEILING_KIND__CEILING_KIND_OPERATOR;
    layer.policy = ceiling;
    Paddock__V1__EffectivePolicy effective = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    effective.policy = own;
    effective.ceilings = &(Paddock__V1__Ceiling *){&layer};
    effective.n_ceilings = ceiling != NULL;
    pd_policy *compiled = pd_policy_compile(&effective, NULL, 0, NULL);
    require(compiled);
    return compiled;
}

static void judge_request(const pd_policy *alone, const pd_policy *capped, fuzz_bytes *rest,
                          pd_arena *arena)
{
    char host[PD_HOST_SIZE];
    const char *name = fuzz_line(rest, arena);
    pd_traffic traffic = {pd_host_from_wire(name, strlen(name), host) ? host : NULL, PUBLIC_ADDRESS,
                          443};
    traffic.method = fuzz_line(rest, arena);
    traffic.path = fuzz_line(rest, arena);
    pd_verdict verdict = pd_policy_judge(alone, &traffic, arena);
    require(verdict.rule && (verdict.allowed || verdict.detail));
    require(verdict.allowed || !pd_policy_judge(capped, &traffic, arena).allowed);
    traffic.method = traffic.path = NULL;
    require(!verdict.allowed || pd_policy_judge(alone, &traffic, arena).allowed);
    traffic.address = 0;
    require(!traffic.host || pd_policy_judge_lookup(alone, host) != PD_LOOKUP_DENIED ||
            !pd_policy_judge(alone, &traffic, arena).allowed);
    traffic.address = LOOPBACK_ADDRESS;
    require(!pd_policy_judge(alone, &traffic, arena).allowed ||
            pd_text_equal(traffic.host, PD_TOOLS_HOST));
}

static void judge_tool(const pd_policy *alone, const pd_policy *capped, fuzz_bytes *rest,
                       pd_arena *arena)
{
    const char *tool = pd_arena_format(arena, "server/%s", fuzz_line(rest, arena));
    pd_auto(json_t) json_t *arguments = fuzz_json(*rest);
    if (!json_is_object(arguments))
        return;
    pd_tool_action action = pd_policy_judge_tool(alone, tool, arguments, arena).action;
    require(action == PD_TOOL_DENY || pd_policy_offers_tool(alone, tool));
    require(pd_policy_judge_tool(capped, tool, arguments, arena).action >= action);
}

static Paddock__V1__NetworkPolicy *read_policy(fuzz_bytes bytes, bool is_ceiling, pd_arena *arena)
{
    Paddock__V1__NetworkPolicy *given =
        fuzz_message(&paddock__v1__network_policy__descriptor, bytes, arena);
    pd_error err = {0};
    if (!given || !(pd_policy_normalize(given, is_ceiling, arena, &err) == 0 || fuzz_refused(&err)))
        return NULL;
    Paddock__V1__NetworkPolicy *again = pd_message_copy(arena, &given->base);
    require(pd_policy_normalize(again, is_ceiling, arena, NULL) == 0 &&
            fuzz_same_message(given, again));
    return pd_policy_expand(given, NULL, 0, arena, NULL);
}

/* A policy and a ceiling; then lines with a host, a method, a path and a tool; then its arguments.
 */
static bool policy(fuzz_bytes input, pd_arena *arena)
{
    Paddock__V1__NetworkPolicy *own = read_policy(fuzz_part(&input), false, arena);
    if (!own)
        return false;
    pd_auto(pd_policy) pd_policy *alone = compile(own, NULL);
    pd_auto(pd_policy) pd_policy *capped =
        compile(own, read_policy(fuzz_part(&input), true, arena));
    judge_request(alone, capped, &input, arena);
    judge_tool(alone, capped, &input, arena);
    return true;
}

static bool rule_set(fuzz_bytes input, pd_arena *arena)
{
    Paddock__V1__RuleSet *given = fuzz_message(&paddock__v1__rule_set__descriptor, input, arena);
    pd_error err = {0};
    if (!given || !(pd_rule_set_normalize(given, arena, &err) == 0 || fuzz_refused(&err)))
        return false;
    Paddock__V1__RuleSet *again = pd_message_copy(arena, &given->base);
    require(pd_rule_set_normalize(again, arena, NULL) == 0 && fuzz_same_message(given, again));
    return true;
}

/* A line with a pattern, and the value of a tool's argument. What matches it matches "**". */
static bool argument(fuzz_bytes input, pd_arena *arena)
{
    char *pattern = fuzz_line(&input, arena);
    pd_auto(json_t) json_t *arguments = json_pack("{so*}", "a", fuzz_json(input));
    Paddock__V1__ArgumentCondition condition = PADDOCK__V1__ARGUMENT_CONDITION__INIT;
    condition.argument = "a";
    condition.patterns = &pattern;
    condition.n_patterns = 1;
    if (strlen(pattern) > PD_MAX_ARGUMENT_PATTERN ||
        pd_argument_matches(&condition, arguments) != PD_PATH_MATCHES)
        return false;
    pattern = "**";
    require(pd_argument_matches(&condition, arguments) == PD_PATH_MATCHES);
    return true;
}

static bool binding(fuzz_bytes input, pd_arena *arena)
{
    Paddock__V1__SecretBinding *given =
        fuzz_message(&paddock__v1__secret_binding__descriptor, input, arena);
    pd_error err = {0};
    if (!given || !(pd_binding_normalize(given, arena, &err) == 0 || fuzz_refused(&err)))
        return false;
    Paddock__V1__SecretBinding *again = pd_message_copy(arena, &given->base);
    require(pd_binding_normalize(again, arena, NULL) == 0 && fuzz_same_message(given, again));
    require(!pd_binding_widening(given, again) && !pd_binding_adds_hosts(given, again));
    return true;
}

static bool grant(fuzz_bytes input, pd_arena *arena)
{
    Paddock__V1__EffectivePolicy effective = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    effective.grant = fuzz_message(&paddock__v1__network_grant__descriptor, input, arena);
    pd_error err = {0};
    if (!effective.grant)
        return false;
    if (pd_network_grant_normalize(effective.grant, arena, &err) < 0)
        return fuzz_refused(&err);
    pd_auto(pd_policy) pd_policy *compiled = pd_policy_compile(&effective, NULL, 0, NULL);
    require(compiled);
    require(effective.grant->n_open_ranges > 0 ||
            !pd_policy_reaches(compiled, LOOPBACK_ADDRESS, 443));
    return true;
}

/* A pattern and a path, on a line each. */
static bool path(fuzz_bytes input, pd_arena *arena)
{
    char *pattern = fuzz_line(&input, arena);
    const char *sent = fuzz_line(&input, arena);
    const char *exact = pd_path_pattern_for(sent, arena);
    require(!exact || pd_path_matches(exact, sent) != PD_PATH_DIFFERS);
    pd_error err = {0};
    if (pd_form_path(&pattern, arena, &err) < 0)
        return fuzz_refused(&err);
    pd_path_match match = pd_path_matches(pattern, sent);
    bool climbs = strstr(sent, "/../") || strcasestr(sent, "/%2e%2e/");
    require(!climbs || match == PD_PATH_AMBIGUOUS || strcmp(pattern, "/**") == 0);
    return match == PD_PATH_MATCHES;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"policy", policy},
        {"binding", binding},
        {"grant", grant},
        {"path", path},
        {"rule set", rule_set},
        {"argument", argument},
        {0},
    };
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("policy", fuzz_one)
