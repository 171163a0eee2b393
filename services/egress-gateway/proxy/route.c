#include "services/egress-gateway/proxy/route.h"

#include <string.h>

enum { DNS_PORT = 53 };

static const char *or_null(const char *name)
{
    return *name ? name : NULL;
}

const char *approach_name(const approach *seen)
{
    return or_null(*seen->first.name ? seen->first.name : seen->given_for);
}

static bool can_be_inspected(const opening *first)
{
    return first->kind == OPENING_HTTP ||
           (first->kind == OPENING_TLS && !first->unreadable && !first->foreign);
}

static route turn_away(const approach *seen, bool allowed, const char *rule, const char *detail)
{
    return (route){can_be_inspected(&seen->first) ? ROUTE_INSPECT : ROUTE_REFUSE, allowed, NULL,
                   rule, detail};
}

static route deny(const approach *seen, pd_verdict verdict)
{
    return turn_away(seen, false, verdict.rule, verdict.detail);
}

/* For a destination that `verdict` allows. */
static route handle(const approach *seen, pd_verdict verdict, const char *dial_host,
                    bool wants_secrets)
{
    const opening *first = &seen->first;
    route relayed = {ROUTE_RELAY, true, dial_host, verdict.rule};
    route inspected = {ROUTE_INSPECT, true, NULL, verdict.rule};
    if (verdict.handling == PD_HANDLE_RELAY)
        return wants_secrets && can_be_inspected(first) && !first->unreadable ? inspected : relayed;
    if (verdict.handling == PD_HANDLE_INSPECT && can_be_inspected(first))
        return inspected;
    if (verdict.handling == PD_HANDLE_INSPECT)
        return (route){ROUTE_REFUSE, true, NULL, verdict.rule,
                       "only HTTP is allowed there, and the client did not speak it; for another "
                       "protocol, add a rule for this port with `protocol: tcp`"};
    if (first->kind == OPENING_TLS && !first->unreadable &&
        (!dial_host || strcmp(first->name, dial_host) == 0))
        return relayed;
    return (route){ROUTE_REFUSE, true, NULL, verdict.rule,
                   "the rule has `protocol: tls`, which allows only TLS with that server name"};
}

static route route_by_name(const pd_policy *policy, const approach *seen, bool wants_secrets,
                           pd_arena *arena)
{
    const char *asked = or_null(seen->first.name);
    bool agrees = asked && pd_stand_in_address(asked) == seen->destination.address;
    const char *host = agrees ? asked : or_null(seen->given_for);
    if (!host)
        return turn_away(seen, false, "name mismatch",
                         "that address stands for a name that the gateway does not know; look "
                         "the name up again, and connect to what that gives");
    pd_traffic traffic = {host, seen->reached, seen->destination.port};
    pd_verdict verdict = pd_policy_judge(policy, &traffic, arena);
    if (!verdict.allowed)
        return deny(seen, verdict);
    if (asked && !agrees) {
        traffic.host = asked;
        pd_verdict other = pd_policy_judge(policy, &traffic, arena);
        if (!other.allowed || PD_MAX(other.handling, verdict.handling) != PD_HANDLE_RELAY)
            return turn_away(
                seen, false, "name mismatch",
                pd_arena_format(arena, "the client connected to %s and asked for %s", host, asked));
    }
    return handle(seen, verdict, host, wants_secrets);
}

static route route_by_address(const pd_policy *policy, const approach *seen, bool wants_secrets,
                              pd_arena *arena)
{
    pd_traffic traffic = {NULL, seen->destination.address, seen->destination.port};
    pd_verdict by_address = pd_policy_judge(policy, &traffic, arena);
    traffic.host = approach_name(seen);
    traffic.address = seen->reached ? seen->reached : traffic.address;
    pd_verdict by_name = pd_policy_judge(policy, &traffic, arena);
    if (!*seen->first.name) {
        if (!by_address.allowed)
            return deny(seen, by_address);
        /* Names share addresses, so one that only a lookup links with this may deny, not allow. */
        return by_name.allowed ? handle(seen, by_address, NULL, false)
                               : (route){ROUTE_REFUSE, false, NULL, by_name.rule, by_name.detail};
    }
    if (!by_name.allowed)
        return deny(seen, by_name);
    /* If the name is what allows it, the dialer must find that the address is the name's. */
    bool address_suffices = by_address.allowed && by_address.handling <= by_name.handling;
    return handle(seen, by_name, address_suffices ? NULL : traffic.host, wants_secrets);
}

route route_choose(const pd_policy *policy, const approach *seen, bool wants_secrets,
                   pd_arena *arena)
{
    route chosen = pd_is_stand_in(seen->destination.address)
                       ? route_by_name(policy, seen, wants_secrets, arena)
                       : route_by_address(policy, seen, wants_secrets, arena);
    if (chosen.allowed && seen->first.unreadable &&
        pd_policy_minds_names(policy, seen->destination.port))
        return turn_away(seen, false, chosen.rule,
                         "the policy goes by names on this port, and the name in the client's "
                         "first bytes cannot be read");
    return chosen;
}

static bool names_dns_server(const Paddock__V1__NetworkRule *rule, uint32_t address)
{
    bool names_port = false;
    for (size_t i = 0; i < rule->n_ports; i++)
        names_port |= strcmp(rule->ports[i], "53") == 0;
    pd_cidr cidr;
    for (size_t i = 0; names_port && i < rule->n_cidrs; i++)
        if (pd_cidr_parse(rule->cidrs[i], &cidr, NULL) == 0 && cidr.mask &&
            pd_cidr_holds(cidr, address))
            return rule->action != PADDOCK__V1__ACTION__ACTION_DENY;
    return false;
}

bool route_is_own_dns(const pd_policy *policy, endpoint destination, bool udp)
{
    if (destination.port != DNS_PORT)
        return false;
    const Paddock__V1__NetworkPolicy *own = pd_policy_source(policy)->policy;
    pd_autoarena pd_arena arena = {0};
    pd_traffic traffic = {NULL, destination.address, DNS_PORT, udp};
    for (size_t i = 0; own && i < own->n_rules; i++)
        if (names_dns_server(own->rules[i], destination.address))
            return !pd_policy_judge(policy, &traffic, &arena).allowed;
    return true;
}

bool route_server_speaks_first(uint16_t port)
{
    /* FTP, SSH, Telnet, SMTP, POP3, IMAP, mail submission, rsync, MySQL, NATS and VNC. */
    static const uint32_t ports[] = {21, 22, 23, 25, 110, 143, 587, 873, 3306, 4222, 5900};
    for (size_t i = 0; i < PD_COUNT(ports); i++)
        if (ports[i] == port)
            return true;
    return false;
}
