/* Checking whole policies, rule sets, grants and bindings. The limits are such that the largest
 * effective policy, of four layers with all their sets, still fits in a message. */
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/message/message.h"
#include "common/policy/forms.h"
#include "common/policy/policy.h"
#include "common/policy/ranges.h"
#include "common/policy/secret_name.h"
#include "common/policy/tools.h"

enum {
    MAX_PORTS = 64,
    MAX_INCLUDES = 16,
    MAX_SET_RULES = 100,
    MAX_SET_ENTRIES = 1000,
    MAX_SET_SIZE = 32 * PD_KIB,
    MAX_DESCRIPTION = 1024,
    MAX_OPEN_RANGES = 64,
    MAX_STATIC_HOSTS = 256,
    MAX_BINDING_ENTRIES = 64,
    MAX_PARAMETER = 128,
};

static int check_count(const char *field, size_t count, size_t limit, pd_error *err)
{
    if (count > limit)
        return pd_policy_invalid(err, "%s: %zu are too many; the limit is %zu", field, count,
                                 limit);
    return 0;
}

static int check_size(const ProtobufCMessage *message, size_t limit, pd_error *err)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size > limit)
        return pd_policy_invalid(err, "it takes %zu bytes, and the limit is %zu", size, limit);
    return 0;
}

static int normalize_list(const char *field, char **items, size_t count, size_t limit,
                          pd_form *form, pd_arena *arena, pd_error *err)
{
    if (check_count(field, count, limit, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (form(&items[i], arena, err) < 0)
            return pd_wrap(err, "%s[%zu]", field, i);
    return 0;
}

#define NORMALIZE(message, field, limit, form)                                                     \
    normalize_list(#field, (message)->field, (message)->n_##field, limit, form, arena, err)

static void drop_repeats(char **items, size_t *count)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        size_t same = 0;
        while (same < kept && strcasecmp(items[same], items[i]) != 0)
            same++;
        if (same == kept)
            items[kept++] = items[i];
    }
    *count = kept;
}

static int normalize_action(Paddock__V1__Action *action, pd_error *err)
{
    if ((unsigned)*action > PADDOCK__V1__ACTION__ACTION_ASK)
        return pd_policy_invalid(err, "action: it is one of allow, deny and ask");
    if (*action == PADDOCK__V1__ACTION__ACTION_UNSPECIFIED)
        *action = PADDOCK__V1__ACTION__ACTION_ALLOW;
    return 0;
}

static int normalize_default(Paddock__V1__Action *action, pd_error *err)
{
    if (*action == PADDOCK__V1__ACTION__ACTION_ASK)
        return pd_policy_invalid(err, "default_action: it is either allow or deny; to ask about "
                                      "every other name, end the rules with one that asks for '*'");
    if ((unsigned)*action > PADDOCK__V1__ACTION__ACTION_DENY)
        return pd_policy_invalid(err, "default_action: it is either allow or deny");
    if (*action == PADDOCK__V1__ACTION__ACTION_UNSPECIFIED)
        *action = PADDOCK__V1__ACTION__ACTION_DENY;
    return 0;
}

static int check_asking(const Paddock__V1__NetworkRule *rule, pd_error *err)
{
    if (rule->action != PADDOCK__V1__ACTION__ACTION_ASK)
        return rule->ask_timeout_seconds
                   ? pd_policy_invalid(err, "only a rule that asks has a timeout")
                   : 0;
    if (!rule->n_hosts || rule->n_cidrs)
        return pd_policy_invalid(err, "ask goes with names, not with addresses");
    if (rule->protocol && rule->protocol != PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP)
        return pd_policy_invalid(err, "ask holds one request, so it needs the protocol http");
    if (rule->ask_timeout_seconds > PD_MAX_ASK_SECONDS)
        return pd_policy_invalid(err, "a request waits a day at most");
    return 0;
}

static int check_combination(const Paddock__V1__NetworkRule *rule, pd_error *err)
{
    bool by_request = rule->n_methods || rule->n_paths;
    bool http = rule->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP;
    bool tls = rule->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_TLS;
    if ((unsigned)rule->protocol > PADDOCK__V1__PROTOCOL__PROTOCOL_UDP)
        return pd_policy_invalid(err, "protocol: it is one of http, tls, tcp and udp");
    if (rule->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_UDP && rule->n_hosts)
        return pd_policy_invalid(err, "UDP goes by address only; give one in place of '%s'",
                                 rule->hosts[0]);
    if (by_request && (!rule->n_hosts || rule->n_cidrs))
        return pd_policy_invalid(err, "methods and paths go with names, not with addresses");
    if (by_request && rule->protocol && !http)
        return pd_policy_invalid(err, "methods and paths are seen only with the protocol http");
    if (rule->action == PADDOCK__V1__ACTION__ACTION_DENY && !by_request && (http || tls))
        return pd_policy_invalid(err, "a connection is denied before its protocol shows; deny "
                                      "tcp or udp, or ports such as 80 and 443");
    return 0;
}

int pd_rule_normalize(Paddock__V1__NetworkRule *rule, pd_arena *arena, pd_error *err)
{
    if (normalize_action(&rule->action, err) < 0 ||
        NORMALIZE(rule, hosts, PD_MAX_POLICY_ENTRIES, pd_form_host) < 0 ||
        NORMALIZE(rule, cidrs, PD_MAX_POLICY_ENTRIES, pd_form_cidr) < 0 ||
        NORMALIZE(rule, ports, MAX_PORTS, pd_form_ports) < 0 ||
        NORMALIZE(rule, methods, PD_MAX_POLICY_ENTRIES, pd_form_method) < 0 ||
        NORMALIZE(rule, paths, PD_MAX_POLICY_ENTRIES, pd_form_path) < 0)
        return -1;
    return check_combination(rule, err) < 0 ? -1 : check_asking(rule, err);
}

static int normalize_rules(Paddock__V1__NetworkRule **rules, size_t count, size_t max_rules,
                           size_t max_entries, pd_arena *arena, pd_error *err)
{
    size_t entries = 0;
    for (size_t i = 0; i < count; i++)
        entries += rules[i]->n_hosts + rules[i]->n_cidrs + rules[i]->n_ports + rules[i]->n_methods +
                   rules[i]->n_paths;
    if (check_count("rules", count, max_rules, err) < 0 ||
        check_count("hosts, addresses, ports, methods and paths", entries, max_entries, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (pd_form_rule_name(&rules[i]->name, arena, err) < 0 ||
            pd_rule_normalize(rules[i], arena, err) < 0)
            return pd_wrap(err, "rules[%zu]", i);
    return 0;
}

/* Of the keys up to the one at `index`, which are normal. */
static int check_new_key(pd_string_map map, size_t index, pd_error *err)
{
    const char *key = map.pairs[index]->key;
    if (pd_string_map_get((pd_string_map){index, map.pairs}, key))
        return pd_policy_invalid(err, "'%s' is given twice", key);
    return 0;
}

static int normalize_header_rule(Paddock__V1__HeaderRule *rule, pd_arena *arena, pd_error *err)
{
    pd_string_map headers = PD_STRING_MAP(rule, headers);
    if (pd_form_host(&rule->host, arena, err) < 0)
        return pd_wrap(err, "host");
    if (check_count("headers", headers.count, PD_MAX_SET_HEADERS, err) < 0)
        return -1;
    for (size_t i = 0; i < headers.count; i++) {
        pd_string_pair *header = headers.pairs[i];
        if (pd_form_header(&header->key, arena, err) < 0 || check_new_key(headers, i, err) < 0)
            return pd_wrap(err, "headers");
        if (pd_form_header_value(&header->value, arena, err) < 0)
            return pd_wrap(err, "headers[%s]", header->key);
    }
    return 0;
}

static int normalize_credentials(Paddock__V1__NetworkPolicy *policy, pd_arena *arena, pd_error *err)
{
    if (NORMALIZE(policy, secrets, PD_MAX_POLICY_SECRETS, pd_form_secret_name) < 0 ||
        check_count("set_headers", policy->n_set_headers, PD_MAX_HEADER_RULES, err) < 0)
        return -1;
    drop_repeats(policy->secrets, &policy->n_secrets);
    for (size_t i = 0; i < policy->n_set_headers; i++)
        if (normalize_header_rule(policy->set_headers[i], arena, err) < 0)
            return pd_wrap(err, "set_headers[%zu]", i);
    if (check_size(&policy->base, PD_MAX_POLICY_SIZE, err) < 0)
        return -1;

    const char **names = pd_policy_lease_names(policy, arena);
    size_t count = 0;
    while (names[count])
        count++;
    return check_count("secrets, with those in set_headers", count, PD_MAX_POLICY_SECRETS, err);
}

int pd_policy_normalize(Paddock__V1__NetworkPolicy *policy, bool is_ceiling, pd_arena *arena,
                        pd_error *err)
{
    if (is_ceiling && (policy->n_secrets || policy->n_set_headers))
        return pd_policy_invalid(err, "secrets and set_headers belong in a sandbox's own policy, "
                                      "not in a ceiling");
    if (normalize_default(&policy->default_action, err) < 0 ||
        normalize_rules(policy->rules, policy->n_rules, PD_MAX_POLICY_RULES, PD_MAX_POLICY_ENTRIES,
                        arena, err) < 0 ||
        NORMALIZE(policy, include, MAX_INCLUDES, pd_form_set_name) < 0 ||
        pd_tool_rules_normalize(policy, arena, err) < 0)
        return -1;
    drop_repeats(policy->include, &policy->n_include);
    return normalize_credentials(policy, arena, err);
}

int pd_rule_set_normalize(Paddock__V1__RuleSet *set, pd_arena *arena, pd_error *err)
{
    if (pd_form_set_name(&set->name, arena, err) < 0)
        return pd_wrap(err, "name");
    if (set->description && strlen(set->description) > MAX_DESCRIPTION)
        return pd_policy_invalid(err, "description: it has at most %d bytes", MAX_DESCRIPTION);
    if (normalize_rules(set->rules, set->n_rules, MAX_SET_RULES, MAX_SET_ENTRIES, arena, err) < 0)
        return -1;
    return check_size(&set->base, MAX_SET_SIZE, err);
}

static int check_openable(const char *text, pd_error *err)
{
    pd_cidr cidr;
    if (pd_cidr_parse(text, &cidr, err) < 0)
        return -1;
    const pd_closed_range *closed = pd_closed_range_of(cidr.address);
    if (closed && closed->for_good && cidr.mask >= closed->cidr.mask)
        return pd_policy_invalid(err, "%s is among the %s addresses, which are never reached", text,
                                 closed->kind);
    return 0;
}

static int normalize_open_range(Paddock__V1__OpenRange *range, pd_arena *arena, pd_error *err)
{
    if (pd_form_cidr(&range->cidr, arena, err) < 0 || check_openable(range->cidr, err) < 0)
        return pd_wrap(err, "cidr");
    return NORMALIZE(range, ports, MAX_PORTS, pd_form_ports);
}

static int normalize_static_host(pd_string_pair *entry, pd_arena *arena, pd_error *err)
{
    if (pd_form_host(&entry->key, arena, err) < 0 || pd_form_cidr(&entry->value, arena, err) < 0)
        return -1;
    if (entry->key[0] == '*' || strchr(entry->value, '/'))
        return pd_policy_invalid(err, "%s=%s: give one name and one address", entry->key,
                                 entry->value);
    return check_openable(entry->value, err);
}

int pd_network_grant_normalize(Paddock__V1__NetworkGrant *grant, pd_arena *arena, pd_error *err)
{
    pd_string_map hosts = PD_STRING_MAP(grant, static_hosts);
    if (check_count("open_ranges", grant->n_open_ranges, MAX_OPEN_RANGES, err) < 0 ||
        check_count("static_hosts", hosts.count, MAX_STATIC_HOSTS, err) < 0)
        return -1;
    for (size_t i = 0; i < grant->n_open_ranges; i++)
        if (normalize_open_range(grant->open_ranges[i], arena, err) < 0)
            return pd_wrap(err, "open_ranges[%zu]", i);
    for (size_t i = 0; i < hosts.count; i++)
        if (normalize_static_host(hosts.pairs[i], arena, err) < 0 ||
            check_new_key(hosts, i, err) < 0)
            return pd_wrap(err, "static_hosts");
    return check_size(&grant->base, PD_MAX_POLICY_SIZE, err);
}

static int form_bound_host(char **text, pd_arena *arena, pd_error *err)
{
    if (pd_form_host(text, arena, err) < 0)
        return -1;
    if (pd_text_equal(*text, "*"))
        return pd_policy_invalid(err, "'*' would let a sandbox send the secret to a server of its "
                                      "choice; name the hosts that it is for");
    return 0;
}

static int form_parameter(char **text, pd_arena *arena, pd_error *err)
{
    char *name = pd_trimmed(*text, arena);
    size_t length = 0;
    while (name[length] > ' ' && name[length] < 0x7f && !strchr("=&?#%+", name[length]))
        length++;
    if (length == 0 || name[length] || length > MAX_PARAMETER)
        return pd_policy_invalid(
            err, "give a parameter's name alone, as in api_key, of up to %d characters",
            MAX_PARAMETER);
    *text = name;
    return 0;
}

int pd_binding_normalize(Paddock__V1__SecretBinding *binding, pd_arena *arena, pd_error *err)
{
    if (binding->n_hosts == 0 && !binding->any_header_rule)
        return pd_policy_invalid(
            err, "hosts: name at least one that the secret may go to, such as api.example.com");
    if (NORMALIZE(binding, hosts, MAX_BINDING_ENTRIES, form_bound_host) < 0 ||
        NORMALIZE(binding, methods, MAX_BINDING_ENTRIES, pd_form_method) < 0 ||
        NORMALIZE(binding, paths, MAX_BINDING_ENTRIES, pd_form_path) < 0 ||
        NORMALIZE(binding, headers, MAX_BINDING_ENTRIES, pd_form_header) < 0 ||
        NORMALIZE(binding, query_parameters, MAX_BINDING_ENTRIES, form_parameter) < 0)
        return -1;
    return check_size(&binding->base, PD_MAX_POLICY_SIZE, err);
}
