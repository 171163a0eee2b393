#include <stdlib.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/compiled.h"
#include "common/policy/tools.h"

static pd_port_range all_ports[] = {{1, UINT16_MAX}};
static pd_port_range web_ports[] = {{80, 80}, {443, 443}};

/* By CeilingKind. */
static const char *const layer_prefixes[] = {
    "", "installation ceiling: ", "operator ceiling: ", "tenant ceiling: ", "chain ceiling: "};

/* These two take normal forms, which always parse. */
static port_list compile_ports(char *const *texts, size_t count, pd_arena *arena)
{
    if (count == 0)
        return (port_list){PD_COUNT(all_ports), all_ports};
    port_list list = {count, pd_arena_array(arena, count, sizeof(pd_port_range))};
    for (size_t i = 0; i < count; i++)
        pd_assert(pd_port_range_parse(texts[i], &list.ranges[i], NULL) == 0);
    return list;
}

static pd_cidr compile_cidr(const char *text)
{
    pd_cidr cidr;
    pd_assert(pd_cidr_parse(text, &cidr, NULL) == 0);
    return cidr;
}

static compiled_rule compile_rule(const Paddock__V1__NetworkRule *source, pd_arena *arena)
{
    compiled_rule rule = {
        .source = source,
        .allows = source->action == PADDOCK__V1__ACTION__ACTION_ALLOW,
        .by_request = source->n_methods || source->n_paths,
        .tcp = source->protocol != PADDOCK__V1__PROTOCOL__PROTOCOL_UDP,
        .anywhere = !source->n_hosts && !source->n_cidrs,
        .cidrs = pd_arena_array(arena, source->n_cidrs, sizeof(pd_cidr)),
        .ports = compile_ports(source->ports, source->n_ports, arena),
    };
    bool allows_names = rule.allows && source->n_hosts;
    rule.udp = !rule.tcp || (!source->protocol && !allows_names);
    if (allows_names && !source->n_ports)
        rule.ports = (port_list){PD_COUNT(web_ports), web_ports};
    for (size_t i = 0; i < source->n_cidrs; i++) {
        rule.cidrs[i] = compile_cidr(source->cidrs[i]);
        rule.anywhere |= rule.cidrs[i].mask == 0;
    }
    return rule;
}

/* `ask` becomes two rules. The first notices all that `deny` would, on any port and by any spelling
 * of a path, so that no later rule lets it out unasked. The second opens only what `allow` would.
 */
static void add_asking_rule(layer *to, const Paddock__V1__NetworkRule *source, const char *name,
                            pd_arena *arena)
{
    Paddock__V1__NetworkRule *allowing = pd_message_copy(arena, &source->base);
    allowing->action = PADDOCK__V1__ACTION__ACTION_ALLOW;
    compiled_rule notices = compile_rule(source, arena), opens = compile_rule(allowing, arena);
    notices.name = opens.name = name;
    notices.by_request = true;
    notices.ask_seconds =
        source->ask_timeout_seconds ? source->ask_timeout_seconds : PD_DEFAULT_ASK_SECONDS;
    to->rules[to->rule_count++] = notices;
    to->rules[to->rule_count++] = opens;
}

/* Names and addresses differ in their usual ports and protocol, so a rule with both becomes two. */
static void add_rule(layer *to, const Paddock__V1__NetworkRule *source, const char *name,
                     pd_arena *arena)
{
    Paddock__V1__NetworkRule *parts = pd_arena_array(arena, 2, sizeof *parts);
    parts[0] = parts[1] = *source;
    bool mixed = source->n_hosts && source->n_cidrs;
    if (mixed)
        parts[0].n_cidrs = parts[1].n_hosts = 0;
    for (int i = 0; i <= mixed; i++) {
        to->rules[to->rule_count] = compile_rule(&parts[i], arena);
        to->rules[to->rule_count++].name = name;
    }
}

static int add_layer(pd_policy *policy, Paddock__V1__CeilingKind kind,
                     Paddock__V1__NetworkPolicy *source, pd_error *err)
{
    pd_arena *arena = &policy->arena;
    const char *prefix = layer_prefixes[kind];
    if (source->n_include)
        return pd_policy_invalid(err, "%sthe rule set '%s' has not been put in place", prefix,
                                 source->include[0]);
    layer *added = &policy->layers[policy->layer_count++];
    *added = (layer){
        .kind = kind,
        .prefix = prefix,
        .source = source,
        .default_name = pd_arena_format(arena, "%sdefault", prefix),
        .default_allows = source->default_action == PADDOCK__V1__ACTION__ACTION_ALLOW,
        .rules = pd_arena_array(arena, 2 * source->n_rules, sizeof(compiled_rule)),
    };
    for (size_t i = 0; i < source->n_rules; i++) {
        Paddock__V1__NetworkRule *rule = source->rules[i];
        const char *name = *rule->name ? pd_arena_format(arena, "%s%s", prefix, rule->name)
                                       : pd_arena_format(arena, "%srule %zu", prefix, i + 1);
        if (pd_rule_normalize(rule, arena, err) < 0)
            return pd_wrap(err, "%s", name);
        if (rule->action == PADDOCK__V1__ACTION__ACTION_ASK)
            add_asking_rule(added, rule, name, arena);
        else
            add_rule(added, rule, name, arena);
    }
    return pd_tool_rules_normalize(source, arena, err);
}

static int compile_layers(pd_policy *policy, pd_error *err)
{
    Paddock__V1__EffectivePolicy *source = policy->source;
    policy->layers = pd_arena_array(&policy->arena, source->n_ceilings + 1, sizeof(layer));
    for (size_t i = 0; i < source->n_ceilings; i++) {
        Paddock__V1__Ceiling *ceiling = source->ceilings[i];
        if (!ceiling->kind || (unsigned)ceiling->kind >= PD_COUNT(layer_prefixes))
            return pd_policy_invalid(err, "a ceiling is of no known kind");
        if (ceiling->policy && add_layer(policy, ceiling->kind, ceiling->policy, err) < 0)
            return -1;
    }
    if (!source->policy)
        source->policy = pd_message_new(&policy->arena, &paddock__v1__network_policy__descriptor);
    return add_layer(policy, PADDOCK__V1__CEILING_KIND__CEILING_KIND_UNSPECIFIED, source->policy,
                     err);
}

static int compile_grant(pd_policy *policy, pd_error *err)
{
    pd_arena *arena = &policy->arena;
    if (!policy->source->grant)
        policy->source->grant = pd_message_new(arena, &paddock__v1__network_grant__descriptor);
    Paddock__V1__NetworkGrant *grant = policy->source->grant;
    if (pd_network_grant_normalize(grant, arena, err) < 0)
        return pd_wrap(err, "the grant");
    policy->open_count = grant->n_open_ranges;
    policy->open = pd_arena_array(arena, grant->n_open_ranges, sizeof(open_range));
    for (size_t i = 0; i < grant->n_open_ranges; i++) {
        const Paddock__V1__OpenRange *range = grant->open_ranges[i];
        policy->open[i] = (open_range){compile_cidr(range->cidr),
                                       compile_ports(range->ports, range->n_ports, arena)};
    }
    return 0;
}

pd_policy *pd_policy_compile(const Paddock__V1__EffectivePolicy *effective, char *const *closed,
                             size_t closed_count, pd_error *err)
{
    pd_auto(pd_policy) pd_policy *policy = pd_new(pd_policy);
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&effective->base, &bytes);
    if (pd_message_decode(effective->base.descriptor, bytes.data, bytes.length, &policy->arena,
                          &policy->source, err) < 0 ||
        compile_layers(policy, err) < 0 || compile_grant(policy, err) < 0)
        return NULL;

    policy->closed_count = closed_count;
    policy->closed = pd_arena_array(&policy->arena, closed_count, sizeof(pd_cidr));
    for (size_t i = 0; i < closed_count; i++) {
        if (pd_cidr_parse(closed[i], &policy->closed[i], err) < 0) {
            pd_error_prefix(err, "a closed range");
            return NULL;
        }
    }
    return pd_take(policy);
}

void pd_policy_free(pd_policy *policy)
{
    if (!policy)
        return;
    pd_arena_done(&policy->arena);
    free(policy);
}

const Paddock__V1__EffectivePolicy *pd_policy_source(const pd_policy *policy)
{
    return policy->source;
}
