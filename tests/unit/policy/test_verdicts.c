/* Only the decision function: nothing here opens a socket. */
#include "common/base/text.h"
#include "tests/unit/policy/samples.h"
#include "tests/unit/unit.h"

#define DENY "'action': 'ACTION_DENY'"
#define OPEN "'defaultAction': 'ACTION_ALLOW'"
#define OUTSIDE address_of("203.0.113.7")

enum {
    DENIED = -1,
    RELAY = PD_HANDLE_RELAY,
    CHECK_NAME = PD_HANDLE_CHECK_NAME,
    INSPECT = PD_HANDLE_INSPECT
};

static char last_rule[128], last_detail[1024];

static int outcome(const pd_policy *policy, pd_traffic traffic)
{
    pd_autoarena pd_arena arena = {0};
    pd_verdict verdict = pd_policy_judge(policy, &traffic, &arena);
    assert_true(pd_text_copy(last_rule, sizeof last_rule, verdict.rule));
    assert_true(pd_text_copy(last_detail, sizeof last_detail, verdict.detail));
    return verdict.allowed ? (int)verdict.handling : DENIED;
}

/* The rest are the fields of a pd_traffic. */
#define expect(wanted, ...) assert_int_equal(outcome(policy, (pd_traffic){__VA_ARGS__}), wanted)

static void without_a_policy_nothing_is_allowed(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = compiled("{}");
    expect(DENIED, "a.test", 0, 443);
    assert_string_equal(last_rule, "default");
    assert_string_equal(last_detail,
                        "no rule allows a.test:443. To allow it, add `- allow: a.test` "
                        "to the policy, or pass `--allow a.test`");
    expect(DENIED, "a.test", 0, 22);
    assert_contains(last_detail, "`--allow a.test:22`");
    expect(DENIED, NULL, OUTSIDE, 123, true);
    assert_contains(last_detail, "`--allow udp://203.0.113.7:123`");
    assert_int_equal(pd_policy_judge_lookup(policy, "a.test"), PD_LOOKUP_DENIED);
    assert_false(pd_policy_minds_names(policy, 443));
}

static void names_and_addresses_have_their_own_defaults(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy =
        compiled("{'policy': {'rules': [{'hosts': ['a.test'], 'cidrs': ['203.0.113.0/29']},"
                 "{'hosts': ['db.test'], 'ports': ['5432', '8000-8099']},"
                 "{'name': 'pinned', 'hosts': ['pin.test'], 'protocol': 'PROTOCOL_TLS'},"
                 "{'hosts': ['raw.test'], 'ports': ['9000'], 'protocol': 'PROTOCOL_TCP'}]}}");
    expect(INSPECT, "a.test", 0, 80);
    expect(INSPECT, "a.test", OUTSIDE, 443, false, "PUT", "/../x");
    expect(DENIED, "a.test", 0, 8443);
    expect(DENIED, "a.test", 0, 443, true);
    expect(RELAY, NULL, OUTSIDE, 8443);
    expect(RELAY, NULL, OUTSIDE, 443, true);
    expect(DENIED, NULL, OUTSIDE + 1, 443);
    expect(RELAY, "db.test", 0, 5432);
    assert_string_equal(last_rule, "rule 2");
    expect(INSPECT, "db.test", 0, 8099);
    expect(DENIED, "db.test", 0, 8100);
    expect(CHECK_NAME, "pin.test", 0, 443);
    assert_string_equal(last_rule, "pinned");
    expect(RELAY, "raw.test", 0, 9000);

    assert_int_equal(pd_policy_judge_lookup(policy, "db.test"), PD_LOOKUP_STAND_IN);
    /* It might resolve into the range, but asking would carry the name out. */
    assert_int_equal(pd_policy_judge_lookup(policy, "b.test"), PD_LOOKUP_DENIED);
    assert_true(pd_policy_minds_names(policy, 5432));
    assert_false(pd_policy_minds_names(policy, 5433));
}

static void requests_are_judged_by_method_and_path(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = compiled(
        "{'policy': {'rules': [{'hosts': ['a.test'], 'methods': ['GET'], 'paths': ['/v1/**']}]}}");
    expect(INSPECT, "a.test", 0, 443);
    expect(INSPECT, "a.test", 0, 443, false, "GET", "/v1/x");
    expect(DENIED, "a.test", 0, 443, false, "get", "/v1/x");
    expect(DENIED, "a.test", 0, 443, false, "GET", "/v1/../v2");
    assert_contains(last_detail, "several ways");
    expect(DENIED, "a.test", 0, 443, false, "POST", "/v1/$(x)*");
    assert_contains(last_detail,
                    "- {allow: \"a.test\", methods: [POST], paths: [\"/v1/%24%28x%29%2A\"]}");
    assert_contains(last_detail, "`--allow a.test/v1/%24%28x%29%2A`");
    expect(DENIED, "a.test", 0, 443, false, "`made-up`", "/v1/x");
    assert_null(strstr(last_detail, "made-up"));
}

static void denying_some_requests_has_all_inspected(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy =
        compiled("{'policy': {" OPEN ", 'rules': [{" DENY ", 'hosts': ['a.test'],"
                 "'methods': ['DELETE'], 'paths': ['/admin/**']},"
                 "{'hosts': ['a.test'], 'protocol': 'PROTOCOL_TLS'}]}}");
    expect(INSPECT, "a.test", 0, 443);
    expect(INSPECT, "a.test", 0, 8080);
    expect(RELAY, "a.test", 0, 22);
    expect(DENIED, "a.test", 0, 443, true);
    expect(RELAY, "b.test", 0, 443);
    expect(INSPECT, "a.test", 0, 443, false, "GET", "/admin/x");
    expect(INSPECT, "a.test", 0, 443, false, "DELETE", "/x");
    expect(DENIED, "a.test", 0, 443, false, "delete", "/x/../Admin/y");
    assert_contains(last_detail, "'rule 1' denies");
    assert_int_equal(pd_policy_judge_lookup(policy, "a.test"), PD_LOOKUP_STAND_IN);
    assert_int_equal(pd_policy_judge_lookup(policy, "b.test"), PD_LOOKUP_REAL);
}

static void a_denied_range_holds_for_resolved_names(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy =
        compiled("{'policy': {'rules': [{'hosts': ['a.test']},"
                 "{" DENY ", 'cidrs': ['203.0.113.0/24']}, {'hosts': ['*']}]}}");
    expect(INSPECT, "a.test", OUTSIDE, 443);
    expect(INSPECT, "b.test", 0, 443);
    expect(DENIED, "b.test", OUTSIDE, 443);
    expect(INSPECT, "b.test", address_of("192.0.2.1"), 443);
    expect(DENIED, NULL, address_of("192.0.2.1"), 443);
}

static void e2bs_order_keeps_other_names_from_the_resolver(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy =
        compiled("{'policy': {" OPEN ", 'rules': [{'hosts': ['a.test']},"
                 "{" DENY ", 'cidrs': ['0.0.0.0/0']}]}}");
    expect(INSPECT, "a.test", OUTSIDE, 443);
    expect(DENIED, "a.test", 0, 22);
    expect(DENIED, "b.test", 0, 443);
    expect(DENIED, NULL, OUTSIDE, 443);
    assert_int_equal(pd_policy_judge_lookup(policy, "a.test"), PD_LOOKUP_STAND_IN);
    assert_int_equal(pd_policy_judge_lookup(policy, "b.test"), PD_LOOKUP_DENIED);
}

static void every_ceiling_must_allow_too(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = compiled(
        "{'policy': {'rules': [{'hosts': ['*.test'], 'protocol': 'PROTOCOL_TLS'}]}, 'ceilings': ["
        "{'kind': 1, 'policy': {" OPEN ", 'rules': [{" DENY ", 'hosts': ['bad.test']}]}},"
        "{'kind': 3, 'policy': {'rules': [{'hosts': ['a.test', 'bad.test', 'a.invalid']},"
        "{'hosts': ['db.test'], 'ports': ['5432']}]}}]}");
    expect(INSPECT, "a.test", 0, 443);
    assert_string_equal(last_rule, "rule 1");
    expect(DENIED, "a.invalid", 0, 443);
    assert_string_equal(last_rule, "default");
    expect(DENIED, "bad.test", 0, 443);
    assert_string_equal(last_rule, "installation ceiling: rule 1");
    assert_contains(last_detail, "the operator");
    expect(DENIED, "b.invalid", 0, 443);
    assert_string_equal(last_rule, "tenant ceiling: default");
    assert_null(strstr(last_detail, "--allow"));
    /* Each layer allows it, but on no common port. */
    assert_int_equal(pd_policy_judge_lookup(policy, "db.test"), PD_LOOKUP_DENIED);
}

static void closed_ranges_are_closed_from_end_to_end(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = compiled("{'policy': {" OPEN "}}");
    static const char *const ranges[][2] = {
        {"0.0.0.0", "0.255.255.255"},       {"10.0.0.0", "10.255.255.255"},
        {"100.64.0.0", "100.127.255.255"},  {"127.0.0.0", "127.255.255.255"},
        {"169.254.0.0", "169.254.255.255"}, {"172.16.0.0", "172.31.255.255"},
        {"192.0.0.0", "192.0.0.255"},       {"192.168.0.0", "192.168.255.255"},
        {"198.18.0.0", "198.19.255.255"},   {"224.0.0.0", "255.255.255.255"},
        {"198.51.100.0", "198.51.100.15"},  {"168.63.129.16", "168.63.129.16"},
    };
    for (size_t i = 0; i < PD_COUNT(ranges); i++) {
        uint32_t first = address_of(ranges[i][0]), last = address_of(ranges[i][1]);
        expect(DENIED, NULL, first, 80);
        expect(DENIED, "a.test", last, 80);
        assert_string_equal(last_rule, "closed range");
        assert_null(strstr(last_detail, ranges[i][1]));
        assert_false(pd_policy_reaches(policy, first, 80));
        assert_true(first == 0 || pd_policy_reaches(policy, first - 1, 80));
        assert_true(last == UINT32_MAX || pd_policy_reaches(policy, last + 1, 80));
    }
}

static void a_grant_opens_what_policy_then_allows(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = compiled(
        "{'policy': {'rules': [{'cidrs': ['10.0.0.0/8']}]}, 'grant': {'openRanges': ["
        "{'cidr': '10.1.0.0/16', 'ports': ['5432']}, {'cidr': '0.0.0.0/0', 'ports': ['7']}],"
        "'staticHosts': {'DB.test': '10.1.2.3'}}}");
    uint32_t inside = address_of("10.1.2.3");
    expect(RELAY, NULL, inside, 5432);
    expect(DENIED, NULL, inside, 5433);
    assert_contains(last_detail, "--open 10.1.2.3:5433");
    expect(DENIED, NULL, address_of("10.2.0.1"), 5432);
    expect(DENIED, NULL, address_of("192.168.0.1"), 7);
    assert_string_equal(last_rule, "default");
    assert_true(pd_policy_reaches(policy, address_of("198.51.100.1"), 7));
    assert_false(pd_policy_reaches(policy, 0, 7));
    assert_false(pd_policy_reaches(policy, address_of("240.0.0.1"), 7));
    assert_int_equal(pd_policy_static_host(policy, "db.test"), inside);
    assert_int_equal(pd_policy_static_host(policy, "a.test"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_policy_nothing_is_allowed),
        cmocka_unit_test(names_and_addresses_have_their_own_defaults),
        cmocka_unit_test(requests_are_judged_by_method_and_path),
        cmocka_unit_test(denying_some_requests_has_all_inspected),
        cmocka_unit_test(a_denied_range_holds_for_resolved_names),
        cmocka_unit_test(e2bs_order_keeps_other_names_from_the_resolver),
        cmocka_unit_test(every_ceiling_must_allow_too),
        cmocka_unit_test(closed_ranges_are_closed_from_end_to_end),
        cmocka_unit_test(a_grant_opens_what_policy_then_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
