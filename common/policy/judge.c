/* Verdicts. In each layer the first rule that matches decides, and every layer must allow. */
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/compiled.h"
#include "common/policy/ranges.h"
#include "common/policy/tools.h"

static bool has_port(port_list list, uint16_t port)
{
    for (size_t i = 0; i < list.count; i++)
        if (port >= list.ranges[i].first && port <= list.ranges[i].last)
            return true;
    return false;
}

static bool has_host(const compiled_rule *rule, const char *host)
{
    for (size_t i = 0; host && i < rule->source->n_hosts; i++)
        if (pd_host_matches(rule->source->hosts[i], host))
            return true;
    return false;
}

static bool has_address(const compiled_rule *rule, uint32_t address)
{
    for (size_t i = 0; address && i < rule->source->n_cidrs; i++)
        if (pd_cidr_holds(rule->cidrs[i], address))
            return true;
    return rule->anywhere;
}

static bool covers_connection(const compiled_rule *rule, const pd_traffic *traffic)
{
    return (traffic->udp ? rule->udp : rule->tcp) && has_port(rule->ports, traffic->port) &&
           (has_address(rule, traffic->address) || has_host(rule, traffic->host));
}

/* Where servers might differ, a rule that denies matches, and one that allows does not. */
static bool covers_request(const compiled_rule *rule, const pd_traffic *traffic)
{
    const Paddock__V1__NetworkRule *source = rule->source;
    bool method_fits = source->n_methods == 0;
    for (size_t i = 0; !method_fits && i < source->n_methods; i++)
        method_fits =
            (rule->allows ? strcmp : strcasecmp)(source->methods[i], traffic->method) == 0;

    pd_path_match needed = rule->allows ? PD_PATH_MATCHES : PD_PATH_AMBIGUOUS;
    for (size_t i = 0; method_fits && i < source->n_paths; i++)
        if (pd_path_matches(source->paths[i], traffic->path ? traffic->path : "") >= needed)
            return true;
    return method_fits && source->n_paths == 0;
}

static pd_handling handling_of(const compiled_rule *rule, uint16_t port)
{
    /* Denying a host's "/admin" must not break SSH to it. */
    if (!rule->allows && !rule->source->n_ports && pd_port_is_not_http(port))
        return PD_HANDLE_RELAY;
    if (rule->by_request || rule->source->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP)
        return PD_HANDLE_INSPECT;
    if (rule->source->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_TLS)
        return PD_HANDLE_CHECK_NAME;
    bool web = !rule->source->protocol && rule->source->n_hosts && !pd_port_is_not_http(port);
    return web ? PD_HANDLE_INSPECT : PD_HANDLE_RELAY;
}

typedef struct decision {
    bool allowed;
    pd_handling handling;
    const compiled_rule *rule;   /* NULL for the default */
    const compiled_rule *asking; /* the first that wants an approval, or NULL */
} decision;

static decision judge_layer(const layer *where, const pd_traffic *traffic)
{
    pd_handling handling = PD_HANDLE_RELAY;
    const compiled_rule *asking = NULL;
    for (size_t i = 0; i < where->rule_count; i++) {
        const compiled_rule *rule = &where->rules[i];
        if (!covers_connection(rule, traffic))
            continue;
        /* A rule about some requests needs all of them seen, whichever rule then decides. */
        handling = PD_MAX(handling, handling_of(rule, traffic->port));
        if (rule->by_request && !traffic->udp &&
            !(traffic->method ? covers_request(rule, traffic) : rule->allows))
            continue;
        if (!rule->ask_seconds || traffic->udp)
            return (decision){rule->allows, handling, rule, asking};
        asking = asking ? asking : rule;
    }
    return (decision){where->default_allows, handling, NULL, asking};
}

static const char *explain(const layer *where, decision made, const pd_traffic *traffic,
                           pd_arena *arena)
{
    pd_traffic connection = *traffic;
    connection.method = NULL;
    bool host_is_open = traffic->method && judge_layer(where, &connection).allowed;
    return pd_explain_refusal(where, made.rule, traffic, host_is_open, arena);
}

pd_verdict pd_policy_judge(const pd_policy *policy, const pd_traffic *traffic, pd_arena *arena)
{
    if (pd_text_equal(traffic->host, PD_TOOLS_HOST))
        return pd_policy_judge_endpoint(policy, traffic);
    bool resolved = traffic->address || !traffic->host;
    if (resolved && !pd_policy_reaches(policy, traffic->address, traffic->port))
        return (pd_verdict){.rule = "closed range", .detail = pd_explain_closed(traffic, arena)};
    if (traffic->port == 0)
        return (pd_verdict){.rule = "closed range", .detail = "port 0 is never reached"};

    /* Ceilings come first: a rule of the sandbox's would be no remedy for their refusal. */
    pd_verdict verdict = {.allowed = true, .detail = ""};
    const compiled_rule *asking = NULL;
    for (size_t i = 0; verdict.allowed && i < policy->layer_count; i++) {
        const layer *where = &policy->layers[i];
        decision made = judge_layer(where, traffic);
        verdict.allowed = made.allowed;
        verdict.handling = PD_MAX(verdict.handling, made.handling);
        verdict.rule = made.rule ? made.rule->name : where->default_name;
        if (!made.allowed)
            verdict.detail = explain(where, made, traffic, arena);
        asking = asking ? asking : made.asking;
    }
    if (verdict.allowed && asking) {
        verdict.rule = asking->name;
        verdict.ask_seconds = asking->ask_seconds;
    }
    return verdict;
}

enum { WORD_BITS = 64, PORT_WORDS = (UINT16_MAX + 1) / WORD_BITS };

typedef struct port_set {
    uint64_t words[PORT_WORDS];
} port_set;

static void paint(port_set *set, pd_port_range range, bool allowed)
{
    size_t first = range.first / WORD_BITS, last = range.last / WORD_BITS;
    for (size_t i = first; i <= last; i++) {
        uint64_t mask = UINT64_MAX;
        if (i == first)
            mask &= UINT64_MAX << range.first % WORD_BITS;
        if (i == last)
            mask &= UINT64_MAX >> (WORD_BITS - 1 - range.last % WORD_BITS);
        set->words[i] = allowed ? set->words[i] | mask : set->words[i] & ~mask;
    }
}

/* Where judge_layer would allow a connection to the unresolved `host`. Going backwards lets each
 * rule paint over those after it. */
static void find_open_ports(const layer *where, const char *host, bool udp, port_set *open)
{
    memset(open, 0, sizeof *open);
    paint(open, (pd_port_range){1, UINT16_MAX}, where->default_allows);
    for (size_t i = where->rule_count; i-- > 0;) {
        const compiled_rule *rule = &where->rules[i];
        bool decides = udp ? rule->udp : rule->tcp && (rule->allows || !rule->by_request);
        if (decides && (rule->anywhere || has_host(rule, host)))
            for (size_t j = 0; j < rule->ports.count; j++)
                paint(open, rule->ports.ranges[j], rule->allows);
    }
}

static bool some_port_is_open(const pd_policy *policy, const char *host, bool udp)
{
    port_set common, open;
    memset(&common, UINT8_MAX, sizeof common);
    uint64_t left = 1;
    for (size_t i = 0; left && i < policy->layer_count; i++) {
        find_open_ports(&policy->layers[i], host, udp, &open);
        left = 0;
        for (size_t j = 0; j < PORT_WORDS; j++)
            left |= common.words[j] &= open.words[j];
    }
    return left != 0;
}

pd_lookup pd_policy_judge_lookup(const pd_policy *policy, const char *host)
{
    if (pd_text_equal(host, PD_TOOLS_HOST))
        return policy->source->policy->n_tools ? PD_LOOKUP_STAND_IN : PD_LOOKUP_DENIED;
    if (!some_port_is_open(policy, host, false) && !some_port_is_open(policy, host, true))
        return PD_LOOKUP_DENIED;
    for (size_t i = 0; i < policy->layer_count; i++)
        for (size_t j = 0; j < policy->layers[i].rule_count; j++)
            if (has_host(&policy->layers[i].rules[j], host))
                return PD_LOOKUP_STAND_IN;
    return PD_LOOKUP_REAL;
}

bool pd_policy_minds_names(const pd_policy *policy, uint16_t port)
{
    for (size_t i = 0; i < policy->layer_count; i++) {
        for (size_t j = 0; j < policy->layers[i].rule_count; j++) {
            const compiled_rule *rule = &policy->layers[i].rules[j];
            if (rule->source->n_hosts && has_port(rule->ports, port))
                return true;
        }
    }
    return false;
}

uint32_t pd_policy_static_host(const pd_policy *policy, const char *host)
{
    const char *text = pd_string_map_get(PD_STRING_MAP(policy->source->grant, static_hosts), host);
    pd_cidr cidr;
    return text && pd_cidr_parse(text, &cidr, NULL) == 0 ? cidr.address : 0;
}

bool pd_policy_reaches(const pd_policy *policy, uint32_t address, uint16_t port)
{
    const pd_closed_range *range = pd_closed_range_of(address);
    if (range && range->for_good)
        return false;
    bool closed = range != NULL;
    for (size_t i = 0; !closed && i < policy->closed_count; i++)
        closed = pd_cidr_holds(policy->closed[i], address);
    for (size_t i = 0; closed && i < policy->open_count; i++)
        closed =
            !pd_cidr_holds(policy->open[i].cidr, address) || !has_port(policy->open[i].ports, port);
    return !closed;
}
