#include "services/api-gateway/e2b/control/network_forms.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/secret_name.h"
#include "e2b/api.pb-c.h"
#include "services/api-gateway/e2b/control/secret_forms.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/errors.h"

#define ALL_TRAFFIC "0.0.0.0/0"
#define E2B_TOKEN_OPEN "${e2b.identity.tokens."
#define DNS_PORT "53"
#define ALLOW PADDOCK__V1__ACTION__ACTION_ALLOW
#define DENY PADDOCK__V1__ACTION__ACTION_DENY

typedef Paddock__V1__NetworkPolicy network_policy;
typedef Paddock__V1__NetworkRule network_rule;
typedef Paddock__V1__HeaderRule header_rule;

static const struct e2b_lacking network_settings[] = {
    {"egressProxy", "null", "a sandbox's own proxy"},
    {NULL},
};

/* Of either family. Whether it is a good one is for the policy's own checks to say. */
static bool is_address(const char *entry)
{
    const char *colon = strchr(entry, ':');
    if (colon && strchr(colon + 1, ':'))
        return entry[strspn(entry, "0123456789abcdefABCDEF:./")] == '\0';
    return *entry && entry[strspn(entry, "0123456789./")] == '\0';
}

static network_rule *rule_new(const char *name, Paddock__V1__Action action, size_t room,
                              pd_arena *arena)
{
    network_rule *rule = pd_message_new(arena, &paddock__v1__network_rule__descriptor);
    rule->name = (char *)name;
    rule->action = action;
    rule->hosts = pd_arena_array(arena, room, sizeof *rule->hosts);
    rule->cidrs = pd_arena_array(arena, room, sizeof *rule->cidrs);
    return rule;
}

/* A rule with no destination would match all. */
static void add_rule(network_policy *policy, network_rule *rule)
{
    if (rule->n_hosts + rule->n_cidrs > 0)
        policy->rules[policy->n_rules++] = rule;
}

static int read_denials(const E2b__NetworkBody *body, network_policy *policy, network_rule *denied,
                        pd_error *err)
{
    for (size_t i = 0; i < body->n_denyout; i++) {
        char *entry = body->denyout[i];
        if (!is_address(entry))
            return pd_fail(
                err, PD_INVALID_ARGUMENT,
                "denyOut: '%.80s' is no address or CIDR; to limit names, deny " ALL_TRAFFIC
                " and list those to allow in allowOut",
                entry);
        if (strcmp(entry, ALL_TRAFFIC) == 0)
            policy->default_action = DENY;
        else if (!strchr(entry, ':')) /* IPv6 is always closed */
            denied->cidrs[denied->n_cidrs++] = entry;
    }
    return 0;
}

/* The proxy answers all DNS queries itself, but for those to a server that a rule names with its
 * port. */
static int read_dns_servers(const E2b__NetworkBody *body, network_rule *servers, pd_error *err)
{
    static char *ports[] = {DNS_PORT};
    servers->ports = ports;
    servers->n_ports = PD_COUNT(ports);
    for (size_t i = 0; i < body->n_dnsservers; i++) {
        char *entry = body->dnsservers[i];
        if (inet_pton(AF_INET, entry, &(struct in_addr){0}) != 1)
            return pd_fail(err, PD_INVALID_ARGUMENT, "dnsServers: '%.80s' is no IPv4 address",
                           entry);
        servers->cidrs[servers->n_cidrs++] = entry;
    }
    return 0;
}

/* Names and addresses get a rule each, because their ports differ: 80 and 443, and all. */
static int read_rules(const E2b__NetworkBody *body, network_policy *policy, pd_arena *arena,
                      pd_error *err)
{
    network_rule *names = rule_new("allowOut names", ALLOW, body->n_allowout, arena);
    network_rule *addresses = rule_new("allowOut addresses", ALLOW, body->n_allowout, arena);
    network_rule *denied = rule_new("denyOut", DENY, body->n_denyout, arena);
    network_rule *servers = rule_new("dnsServers", ALLOW, body->n_dnsservers, arena);
    if (read_denials(body, policy, denied, err) < 0 || read_dns_servers(body, servers, err) < 0)
        return -1;
    for (size_t i = 0; i < body->n_allowout; i++) {
        if (is_address(body->allowout[i]))
            addresses->cidrs[addresses->n_cidrs++] = body->allowout[i];
        else
            names->hosts[names->n_hosts++] = body->allowout[i];
    }
    if (names->n_hosts > 0 && policy->default_action != DENY)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "allowOut has names, which limit nothing unless denyOut has " ALL_TRAFFIC);
    policy->rules = pd_arena_array(arena, 4, sizeof *policy->rules);
    add_rule(policy, names);
    if (names->n_hosts > 0) /* as with E2B */
        add_rule(policy, servers);
    add_rule(policy, addresses);
    add_rule(policy, denied);
    return 0;
}

/* A copy of `text` with `to` for each `from`, which matches in any letter case. */
static char *replace(const char *text, const char *from, const char *to, pd_arena *arena)
{
    pd_autobuffer pd_buffer out = {0};
    for (const char *found; (found = strcasestr(text, from)); text = found + strlen(from))
        pd_buffer_printf(&out, "%.*s%s", (int)(found - text), text, to);
    pd_buffer_append_text(&out, text);
    return pd_arena_strdup(arena, pd_buffer_text(&out));
}

static char *to_native(const char *value, pd_arena *arena)
{
    value = replace(value, E2B_SECRET_OPEN, PD_SECRET_REFERENCE_OPEN, arena);
    return replace(value, E2B_TOKEN_OPEN, PD_TOKEN_REFERENCE_OPEN, arena);
}

static char *from_native(const char *value, pd_arena *arena)
{
    value = replace(value, PD_SECRET_REFERENCE_OPEN, E2B_SECRET_OPEN, arena);
    return replace(value, PD_TOKEN_REFERENCE_OPEN, E2B_TOKEN_OPEN, arena);
}

/* The value may be a credential, so no error quotes it. */
static int check_value(const char *value, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    if (strcasestr(value, PD_TOKEN_REFERENCE_OPEN) ||
        strcasestr(to_native(value, &arena), "${e2b.identity."))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "write an identity token as " E2B_TOKEN_OPEN "NAME}");
    if (strcasestr(value, E2B_SECRET_OPEN "v2."))
        return e2b_unsupported("randomized placeholders", err);
    if (strcasestr(value, PD_SECRET_REFERENCE_OPEN))
        return pd_fail(err, PD_INVALID_ARGUMENT, "write a secret as " E2B_SECRET_OPEN "NAME}");
    return 0;
}

static int read_headers(const json_t *list, header_rule *rule, pd_arena *arena, pd_error *err)
{
    if (strcmp(rule->host, "*") == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "name a host, or a domain as *.example.com");
    if (!json_is_array(list) || json_array_size(list) > 1)
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected a list with one rule");
    if (json_array_size(list) == 0)
        return 0;
    E2b__NetworkRule *given;
    if (e2b_decode(&e2b__network_rule__descriptor, json_array_get(list, 0), arena, &given, err) < 0)
        return -1;
    for (size_t i = 0; given->transform && i < given->transform->n_headers; i++) {
        const char *name = given->transform->headers[i]->key;
        const char *value = given->transform->headers[i]->value;
        if (check_value(value, err) < 0)
            return pd_wrap(err, "%.80s", name);
        pd_message_put(&rule->base, "headers", name, to_native(value, arena), arena);
    }
    return 0;
}

/* With E2B an exact name wins, and then the longest wildcard; natively, the first that matches. */
static int by_precedence(const void *left, const void *right)
{
    const char *a = (*(header_rule *const *)left)->host, *b = (*(header_rule *const *)right)->host;
    if ((*a == '*') != (*b == '*'))
        return *a == '*' ? 1 : -1;
    if (strlen(a) != strlen(b))
        return strlen(a) < strlen(b) ? 1 : -1;
    return strcmp(a, b);
}

static int read_header_rules(json_t *rules, network_policy *policy, pd_arena *arena, pd_error *err)
{
    if (!json_is_object(rules))
        return pd_fail(err, PD_INVALID_ARGUMENT, "rules: expected an object");
    policy->set_headers =
        pd_arena_array(arena, json_object_size(rules), sizeof *policy->set_headers);
    const char *host;
    const json_t *list;
    json_object_foreach (rules, host, list) {
        header_rule *rule = policy->set_headers[policy->n_set_headers++] =
            pd_message_new(arena, &paddock__v1__header_rule__descriptor);
        rule->host = pd_arena_strdup(arena, host);
        if (read_headers(list, rule, arena, err) < 0)
            return pd_wrap(err, "rules[\"%.80s\"]", host);
    }
    qsort(policy->set_headers, policy->n_set_headers, sizeof *policy->set_headers, by_precedence);
    return 0;
}

network_policy *e2b_read_network(json_t *network, bool closed, pd_arena *arena, pd_error *err)
{
    network_policy *policy = pd_message_new(arena, &paddock__v1__network_policy__descriptor);
    policy->default_action = closed ? DENY : ALLOW;
    if (!network)
        return policy;
    pd_auto(json_t) json_t *rules = e2b_take_member(network, "rules");
    E2b__NetworkBody *body;
    if (e2b_drop_settings(network, network_settings, err) < 0 ||
        e2b_decode(&e2b__network_body__descriptor, network, arena, &body, err) < 0)
        return NULL;
    if (body->allow_internet_access && !body->allow_internet_access->value)
        policy->default_action = DENY;
    if (read_rules(body, policy, arena, err) < 0 ||
        (rules && read_header_rules(rules, policy, arena, err) < 0))
        return NULL;
    return policy;
}

/* Whether that rule is what read_dns_servers makes, in the place that it gets: after the names. */
static bool is_dns_rule(const network_policy *policy, size_t index)
{
    const network_rule *rule = policy->rules[index];
    if (index != 1 || policy->rules[0]->n_hosts == 0 || rule->action == DENY || rule->n_hosts > 0 ||
        rule->n_ports != 1 || strcmp(rule->ports[0], DNS_PORT) != 0)
        return false;
    for (size_t i = 0; i < rule->n_cidrs; i++)
        if (strchr(rule->cidrs[i], '/'))
            return false;
    return true;
}

static bool has_e2b_form(const network_policy *policy)
{
    bool has_denied = false;
    for (size_t i = 0; i < policy->n_rules; i++) {
        const network_rule *rule = policy->rules[i];
        bool denies = rule->action == DENY;
        if ((rule->n_ports > 0 && !is_dns_rule(policy, i)) || rule->n_methods + rule->n_paths > 0 ||
            rule->protocol || (rule->n_hosts > 0) == (rule->n_cidrs > 0) ||
            (has_denied && !denies) || rule->action == PADDOCK__V1__ACTION__ACTION_ASK ||
            (rule->n_hosts > 0 && (denies || policy->default_action == ALLOW)))
            return false;
        has_denied |= denies;
    }
    return policy->n_include == 0;
}

static void append_all(json_t *network, const char *field, char *const *entries, size_t count)
{
    if (count > 0 && !json_object_get(network, field))
        json_object_set_new(network, field, json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(json_object_get(network, field), json_string(entries[i]));
}

static json_t *describe_header_rules(const network_policy *policy)
{
    pd_autoarena pd_arena arena = {0};
    json_t *rules = json_object();
    for (size_t i = 0; i < policy->n_set_headers; i++) {
        const header_rule *rule = policy->set_headers[i];
        if (json_object_get(rules, rule->host))
            continue;
        json_t *headers = json_object();
        for (size_t j = 0; j < rule->n_headers; j++)
            json_object_set_new(headers, rule->headers[j]->key,
                                json_string(from_native(rule->headers[j]->value, &arena)));
        json_object_set_new(rules, rule->host,
                            rule->n_headers
                                ? json_pack("[{s{sO}}]", "transform", "headers", headers)
                                : json_array());
        json_decref(headers);
    }
    return rules;
}

void e2b_describe_network(const network_policy *policy, json_t *info)
{
    bool is_open = policy->default_action == ALLOW;
    json_object_set_new(info, "allowInternetAccess", json_boolean(is_open));
    if (policy->n_rules + policy->n_set_headers == 0 || !has_e2b_form(policy))
        return;
    json_t *network = json_object();
    for (size_t i = 0; i < policy->n_rules; i++) {
        const network_rule *rule = policy->rules[i];
        const char *field = rule->action == DENY     ? "denyOut"
                            : is_dns_rule(policy, i) ? "dnsServers"
                                                     : "allowOut";
        append_all(network, field, rule->hosts, rule->n_hosts);
        append_all(network, field, rule->cidrs, rule->n_cidrs);
    }
    append_all(network, "denyOut", (char *[]){ALL_TRAFFIC}, is_open ? 0 : 1);
    if (policy->n_set_headers > 0)
        json_object_set_new(network, "rules", describe_header_rules(policy));
    json_object_set_new(info, "network", network);
}
