/* What becomes of a connection. Nothing here touches a network. */
#include "common/base/text.h"
#include "services/egress-gateway/proxy/route.h"
#include "tests/unit/proxy/samples.h"

#define RULES(rules) "{'policy': {'rules': [" rules "]}}"
#define OPEN_BUT(rules) "{'policy': {'defaultAction': 'ACTION_ALLOW', 'rules': [" rules "]}}"

struct sample {
    const char *to; /* an address, or a name for its stand-in */
    uint16_t port;
    opening first;
    /* "refuse", "inspect", "403", or "relay" and what is dialed. */
    const char *expected;
    const char *given_for; /* default: the name in `to` */
    bool wants_secrets;
};

#define TLS(text)                                                                                  \
    {                                                                                              \
        OPENING_TLS, .name = "" text                                                               \
    }
#define HTTP(text)                                                                                 \
    {                                                                                              \
        OPENING_HTTP, .name = "" text                                                              \
    }

static void check(const char *json, const struct sample *samples, size_t count)
{
    pd_auto(pd_policy) pd_policy *policy = sample_policy(json);
    for (const struct sample *each = samples; each < samples + count; each++) {
        pd_autoarena pd_arena arena = {0};
        approach seen = {.destination.port = each->port, .first = each->first};
        if (!address_parse(each->to, &seen.destination.address)) {
            seen.destination.address = pd_stand_in_address(each->to);
            pd_text_copy(seen.given_for, PD_HOST_SIZE, each->to);
        }
        if (each->given_for)
            pd_text_copy(seen.given_for, PD_HOST_SIZE, each->given_for);
        route chosen = route_choose(policy, &seen, each->wants_secrets, &arena);
        const char *found = chosen.allowed ? "inspect" : "403";
        if (chosen.way == ROUTE_REFUSE)
            found = "refuse";
        if (chosen.way == ROUTE_RELAY)
            found = pd_arena_format(&arena, "relay %s",
                                    chosen.dial_host ? chosen.dial_host : "address");
        if (strcmp(found, each->expected) != 0)
            fail_msg("sample %td: %s, not %s", each - samples, found, each->expected);
        if (chosen.way == ROUTE_REFUSE || !chosen.allowed)
            assert_false(pd_text_empty(chosen.detail));
    }
}

static void a_name_rule_inspects_http_and_refuses_the_rest(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"a.test", 443, TLS("a.test"), "inspect"},
        {"a.test", 443, TLS("a.test"), "inspect", .given_for = ""},
        {"a.test", 80, HTTP("a.test"), "inspect"},
        {"a.test", 443, {OPENING_OTHER}, "refuse"},
        {"a.test", 443, {OPENING_SILENT}, "refuse"},
        {"a.test", 443, {OPENING_TLS, .unreadable = true}, "refuse"},
        {"a.test", 443, {OPENING_TLS, .foreign = true, .name = "a.test"}, "refuse"},
        {"a.test", 22, {OPENING_OTHER}, "refuse"},
        {"a.test", 443, TLS("b.test"), "403"},
        {"b.test", 443, TLS("a.test"), "403"},
        {"b.test", 443, TLS("b.test"), "403"},
        {"b.test", 80, HTTP(""), "403", .given_for = ""},
        {"203.0.113.9", 80, HTTP(""), "403"},
        {"203.0.113.9", 443, TLS("a.test"), "inspect"},
        {"203.0.113.9", 443, {OPENING_OTHER}, "refuse", .given_for = "a.test"},
    };
    check(RULES("{'hosts': ['a.test']}"), samples, PD_COUNT(samples));
}

static void unopened_traffic_by_name_must_keep_to_that_name(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"pin.test", 443, TLS("pin.test"), "relay pin.test"},
        {"pin.test", 443, TLS("pin.test"), "relay pin.test", .wants_secrets = true},
        {"203.0.113.9", 443, TLS("pin.test"), "relay pin.test"},
        {"pin.test", 443, TLS("b.test"), "403"},
        {"pin.test", 443, TLS("db.test"), "403"},
        {"pin.test", 443, TLS(""), "refuse"},
        {"pin.test", 443, HTTP("pin.test"), "refuse"},
        {"pin.test", 443, {OPENING_SILENT}, "refuse"},
        {"db.test", 5432, {OPENING_SILENT}, "relay db.test"},
        {"db.test", 5432, {OPENING_OTHER}, "relay db.test"},
        {"db.test", 5432, {OPENING_OTHER}, "refuse", .given_for = ""},
        {"db.test", 443, TLS("b.test"), "403"},
        {"db.test", 443, {OPENING_TLS, .unreadable = true}, "refuse"},
        {"203.0.113.9", 5432, {OPENING_OTHER}, "refuse", .given_for = "db.test"},
    };
    check(RULES("{'hosts': ['pin.test'], 'protocol': 'PROTOCOL_TLS'},"
                "{'hosts': ['db.test'], 'ports': ['443', '5432'], 'protocol': 'PROTOCOL_TCP'}"),
          samples, PD_COUNT(samples));
}

static void an_open_policy_relays_but_for_secrets_and_closed_ranges(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"203.0.113.9", 443, TLS("a.test"), "relay address"},
        {"203.0.113.9", 443, {OPENING_TLS, .unreadable = true}, "relay address"},
        {"203.0.113.9", 443, TLS("a.test"), "inspect", .wants_secrets = true},
        {"a.test", 80, HTTP("a.test"), "inspect", .wants_secrets = true},
        {"a.test", 993, {OPENING_TLS, .foreign = true}, "relay a.test", .wants_secrets = true},
        {"10.1.2.3", 80, HTTP("a.test"), "403"},
        {"127.0.0.1", 5432, {OPENING_OTHER}, "refuse"},
        {"169.254.169.254", 80, HTTP(""), "403"},
        {"0.0.0.0", 80, HTTP(""), "403"},
    };
    check(OPEN_BUT(""), samples, PD_COUNT(samples));
}

static void a_denied_name_is_denied_at_any_address(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"203.0.113.9", 443, TLS("a.test"), "relay address"},
        {"203.0.113.9", 443, TLS("a.test"), "relay address", .given_for = "bad.test"},
        {"203.0.113.9", 443, TLS("bad.test"), "403"},
        {"203.0.113.9", 80, HTTP("bad.test"), "403"},
        {"a.test", 443, TLS("bad.test"), "403"},
        {"203.0.113.9", 22, {OPENING_OTHER}, "refuse", .given_for = "bad.test"},
        {"203.0.113.9", 443, {OPENING_TLS, .unreadable = true}, "refuse"},
        {"203.0.113.9", 80, {OPENING_HTTP, .unreadable = true}, "403"},
    };
    check(OPEN_BUT("{'action': 'ACTION_DENY', 'hosts': ['bad.test']}"), samples, PD_COUNT(samples));
}

static void a_ceiling_on_the_address_counts_once_that_is_known(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = sample_policy(
        "{'policy': {'rules': [{'hosts': ['a.test'], 'ports': ['22']}]},"
        " 'ceilings': [{'kind': 'CEILING_KIND_TENANT', 'policy': {'defaultAction': 'ACTION_ALLOW',"
        "  'rules': [{'action': 'ACTION_DENY', 'cidrs': ['203.0.113.0/24']}]}}]}");
    pd_autoarena pd_arena arena = {0};
    approach seen = {{pd_stand_in_address("a.test"), 22}, "a.test", {OPENING_OTHER}};
    assert_int_equal(route_choose(policy, &seen, false, &arena).way, ROUTE_RELAY);
    address_parse("203.0.113.9", &seen.reached);
    assert_int_equal(route_choose(policy, &seen, false, &arena).way, ROUTE_REFUSE);
}

static bool is_own_dns(const char *json, const char *address, bool udp)
{
    pd_auto(pd_policy) pd_policy *policy = sample_policy(json);
    endpoint to = {.port = 53};
    address_parse(address, &to.address);
    return route_is_own_dns(policy, to, udp);
}

static void only_a_rule_for_that_server_lets_dns_out(void **state)
{
    (void)state;
    const char *named =
        RULES("{'cidrs': ['203.0.113.53', '10.0.0.53'], 'ports': ['53'], 'protocol': 4}");
    assert_false(is_own_dns(named, "203.0.113.53", true));
    assert_true(is_own_dns(named, "203.0.113.53", false));
    assert_true(is_own_dns(named, "203.0.113.54", true));
    assert_true(is_own_dns(named, "10.0.0.53", true));
    assert_true(is_own_dns(OPEN_BUT(""), "203.0.113.53", true));
    assert_true(is_own_dns(RULES("{'cidrs': ['203.0.113.53']}"), "203.0.113.53", true));
    assert_true(
        is_own_dns(RULES("{'cidrs': ['0.0.0.0/0'], 'ports': ['53']}"), "203.0.113.53", true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_rule_inspects_http_and_refuses_the_rest),
        cmocka_unit_test(unopened_traffic_by_name_must_keep_to_that_name),
        cmocka_unit_test(an_open_policy_relays_but_for_secrets_and_closed_ranges),
        cmocka_unit_test(a_denied_name_is_denied_at_any_address),
        cmocka_unit_test(a_ceiling_on_the_address_counts_once_that_is_known),
        cmocka_unit_test(only_a_rule_for_that_server_lets_dns_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
