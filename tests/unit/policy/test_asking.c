/* A rule that asks must never let a request out unasked, nor open more than one that allows. */
#include "tests/unit/policy/samples.h"
#include "tests/unit/unit.h"

#define ASK "'action': 'ACTION_ASK'"
#define ASK_PUSH                                                                                   \
    "{" ASK ", 'name': 'push', 'hosts': ['a.test'], 'methods': ['POST'], 'paths': ['/push/**']}"

typedef enum outcome { DENIED, ASKS, INSPECTED, UNSEEN } outcome;

static outcome judged(const pd_policy *policy, pd_traffic traffic)
{
    pd_autoarena pd_arena arena = {0};
    pd_verdict verdict = pd_policy_judge(policy, &traffic, &arena);
    if (!verdict.allowed)
        return DENIED;
    if (verdict.handling != PD_HANDLE_INSPECT)
        return UNSEEN;
    return verdict.ask_seconds ? ASKS : INSPECTED;
}

/* The rest are the fields of a pd_traffic. */
#define expect(wanted, ...) assert_int_equal(judged(policy, (pd_traffic){__VA_ARGS__}), wanted)

static void alone_it_opens_only_what_allow_would(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = compiled("{'policy': {'rules': [" ASK_PUSH "]}}");
    expect(INSPECTED, "a.test", 0, 443);
    expect(ASKS, "a.test", 0, 443, false, "POST", "/push/x");
    expect(DENIED, "a.test", 0, 443, false, "GET", "/push/x");
    expect(DENIED, "a.test", 0, 443, false, "POST", "/push/../admin");
    expect(DENIED, "a.test", 0, 8443);
    expect(DENIED, "a.test", 0, 22);
    assert_int_equal(pd_policy_judge_lookup(policy, "a.test"), PD_LOOKUP_STAND_IN);
    assert_int_equal(pd_policy_judge_lookup(policy, "b.test"), PD_LOOKUP_DENIED);
}

static void no_later_rule_lets_a_doubtful_request_out_unasked(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy =
        compiled("{'policy': {'rules': [" ASK_PUSH "], 'defaultAction': 'ACTION_ALLOW'}}");
    static const char *const spellings[] = {"/PUSH/x", "//push/x", "/x/../push/x", "/push;a/x"};
    for (size_t i = 0; i < PD_COUNT(spellings); i++)
        expect(ASKS, "a.test", 0, 443, false, "POST", spellings[i]);
    expect(ASKS, "a.test", 0, 8443, false, "POST", "/push/x");
    expect(INSPECTED, "a.test", 0, 8443);
    expect(INSPECTED, "a.test", 0, 443, false, "POST", "/other");
    expect(DENIED, "a.test", address_of("203.0.113.7"), 443, true);
    expect(UNSEEN, "a.test", 0, 22);
}

static void a_port_that_it_names_is_inspected_whatever_is_usual_there(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy =
        compiled("{'policy': {'rules': [{" ASK ", 'hosts': ['a.test'], 'ports': ['5432']}]}}");
    expect(INSPECTED, "a.test", 0, 5432);
    expect(ASKS, "a.test", 0, 5432, false, "GET", "/");
}

static void an_earlier_rule_decides_first(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = compiled(
        "{'policy': {'rules': [{'hosts': ['a.test'], 'paths': ['/push/free']},"
        "{'action': 'ACTION_DENY', 'hosts': ['a.test'], 'paths': ['/push/never']}," ASK_PUSH "]}}");
    expect(INSPECTED, "a.test", 0, 443, false, "POST", "/push/free");
    expect(DENIED, "a.test", 0, 443, false, "POST", "/push/never");
    expect(ASKS, "a.test", 0, 443, false, "POST", "/push/other");
}

static void a_ceiling_asks_whatever_the_sandbox_says(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_auto(pd_policy) pd_policy *policy = compiled(
        "{'policy': {'rules': [{'hosts': ['a.test'], 'protocol': 'PROTOCOL_TLS'}]}, 'ceilings': [{"
        "'kind': 'CEILING_KIND_TENANT', 'policy': {'rules': [{" ASK ", 'hosts': ['*.test'],"
        "'askTimeoutSeconds': 7}]}}]}");
    expect(INSPECTED, "a.test", 0, 443);
    expect(DENIED, "b.test", 0, 443, false, "GET", "/");
    pd_verdict verdict =
        pd_policy_judge(policy, &(pd_traffic){"a.test", 0, 443, false, "GET", "/"}, &arena);
    assert_string_equal(verdict.rule, "tenant ceiling: rule 1");
    assert_int_equal(verdict.ask_seconds, 7);
}

static void what_cannot_be_held_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'rules': [{" ASK "}]}", "goes with names"},
        {"{'rules': [{" ASK ", 'hosts': ['a'], 'cidrs': ['192.0.2.1']}]}", "goes with names"},
        {"{'rules': [{" ASK ", 'hosts': ['a'], 'protocol': 'PROTOCOL_TLS'}]}", "protocol http"},
        {"{'rules': [{" ASK ", 'hosts': ['a'], 'askTimeoutSeconds': 86401}]}", "a day at most"},
        {"{'rules': [{'hosts': ['a'], 'askTimeoutSeconds': 5}]}", "only a rule that asks"},
        {"{'defaultAction': 'ACTION_ASK'}", "asks for '*'"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        pd_error err;
        assert_int_equal(
            pd_policy_normalize(SAMPLE(network_policy, cases[i][0], &arena), false, &arena, &err),
            -1);
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alone_it_opens_only_what_allow_would),
        cmocka_unit_test(no_later_rule_lets_a_doubtful_request_out_unasked),
        cmocka_unit_test(a_port_that_it_names_is_inspected_whatever_is_usual_there),
        cmocka_unit_test(an_earlier_rule_decides_first),
        cmocka_unit_test(a_ceiling_asks_whatever_the_sandbox_says),
        cmocka_unit_test(what_cannot_be_held_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
