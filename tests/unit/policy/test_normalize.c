#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/forms.h"
#include "common/stream/stream.h"
#include "tests/unit/policy/samples.h"
#include "tests/unit/unit.h"

typedef struct form_case {
    pd_form *form;
    const char *written;
    const char *expected;
} form_case;

static void values_get_their_normal_form(void **state)
{
    (void)state;
    static const form_case cases[] = {
        {pd_form_host, " API.Example.TEST.\r", "api.example.test"},
        {pd_form_host, "*.Bücher.test", "*.xn--bcher-kva.test"},
        {pd_form_host, "faß.test", "xn--fa-hia.test"},
        {pd_form_host, "Ａ。test。", "a.test"},
        {pd_form_host, "*", "*"},
        {pd_form_host, "1password.test", "1password.test"},
        {pd_form_cidr, "203.0.113.7/32", "203.0.113.7"},
        {pd_form_cidr, " 0.0.0.0/0 ", "0.0.0.0/0"},
        {pd_form_ports, "0443", "443"},
        {pd_form_ports, "80 - 90", "80-90"},
        {pd_form_method, "get", "GET"},
        {pd_form_path, "/a/** \xc2\xa0", "/a/**"},
        {pd_form_header, "X-Api-Key", "x-api-key"},
        {pd_form_header_value, "a ${secrets.K} ${HOME} $", "a ${secrets.K} ${HOME} $"},
        {pd_form_set_name, "Packages", "packages"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        pd_error err;
        char *text = (char *)cases[i].written;
        for (int round = 0; round < 2; round++) {
            assert_ok(cases[i].form(&text, &arena, &err), &err);
            assert_string_equal(text, cases[i].expected);
        }
    }
}

static void a_wrong_value_is_shown_the_right_form(void **state)
{
    (void)state;
    static const form_case cases[] = {
        {pd_form_host, "https://a.test/x?y", "as in 'a.test'"},
        {pd_form_host, "a.test:8080", "as in 'a.test'"},
        {pd_form_host, "git@a.test:acme/app", "as in 'a.test'"},
        {pd_form_host, "https://me:made-up/@a.test/", "not a URL"},
        {pd_form_host, "203.0.113.7", "cidrs"},
        {pd_form_host, "2001:db8::1", "IPv6"},
        {pd_form_host, "[2001:db8::1]:443", "IPv6"},
        {pd_form_host, "0x7f000001", "ending in a number"},
        {pd_form_host, ".a.test", "'*.a.test'"},
        {pd_form_host, "api*.a.test", "*.example.com"},
        {pd_form_host, "*.*.test", "*.example.com"},
        {pd_form_host, "*.", "not a host"},
        {pd_form_host, "＊.test", ".test"},
        {pd_form_host, "a.test, b.test", "each by itself"},
        {pd_form_host, "-ü.test", "international"},
        {pd_form_host, " ", "empty"},
        {pd_form_cidr, "203.0.113.7/24", "203.0.113.0/24 for the range, or 203.0.113.7 alone"},
        {pd_form_cidr, "203.0.113.0/33", "192.0.2.0/24"},
        {pd_form_cidr, "010.0.0.1", "192.0.2.7"},
        {pd_form_cidr, "::/0", "IPv6"},
        {pd_form_ports, "0", "1 to 65535"},
        {pd_form_ports, "65536", "1 to 65535"},
        {pd_form_ports, "90-80", "rising"},
        {pd_form_ports, "80,443", "one port"},
        {pd_form_method, "DELTE", "did you mean DELETE"},
        {pd_form_method, "*", "list none"},
        {pd_form_path, "v1/**", "'/v1/**'"},
        {pd_form_path, "/v1?key=made-up", "'/v1'"},
        {pd_form_path, "/a/../b", "dot segments"},
        {pd_form_path, "/100%", "%25"},
        {pd_form_path, "/a, /b", "each by itself"},
        {pd_form_path, "/***", "** across"},
        {pd_form_header, "Host", "gateway itself"},
        {pd_form_header, "X-HTTP-Method-Override", "another method"},
        {pd_form_header, "x_http_method", "another method"},
        {pd_form_header, "x.http.method", "another method"},
        {pd_form_header, "X-Rewrite-URL", "another host or path"},
        {pd_form_header, "Forwarded", "another host or path"},
        {pd_form_header, "Authorization: made-up", "name alone"},
        {pd_form_header_value, "made-up\r\nHost: b.test", "one line"},
        {pd_form_header_value, "${secret.K}", "${secrets.NAME}"},
        {pd_form_header_value, "${{ secrets.K }}", "${secrets.NAME}"},
        {pd_form_rule_name, "a\nb", "one line"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        pd_error err = {0};
        char *text = (char *)cases[i].written;
        if (cases[i].form(&text, &arena, &err) == 0)
            fail_msg("'%s' passed as '%s'", cases[i].written, text);
        assert_true(pd_error_is(&err, PD_REASON_POLICY_INVALID));
        assert_contains(err.message, cases[i].expected);
        assert_null(strstr(err.message, "made-up"));
    }
}

static void a_wrong_policy_names_its_field(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'rules': [{}, {'hosts': ['a.test', 'a b']}]}", "rules[1]: hosts[1]: "},
        {"{'rules': [{'hosts': ['a.test'], 'protocol': 'PROTOCOL_UDP'}]}", "by address"},
        {"{'rules': [{'protocol': 'PROTOCOL_DNS'}]}", "protocol: "},
        {"{'rules': [{'paths': ['/a']}]}", "with names"},
        {"{'rules': [{'hosts': ['a'], 'cidrs': ['203.0.113.1'], 'methods': ['GET']}]}", "names"},
        {"{'rules': [{'hosts': ['a'], 'protocol': 'PROTOCOL_TLS', 'paths': ['/']}]}", "http"},
        {"{'rules': [{'action': 'ACTION_DENY', 'protocol': 'PROTOCOL_HTTP'}]}", "deny tcp"},
        {"{'include': ['a/b']}", "include[0]: "},
        {"{'secrets': ['a b']}", "secrets[0]: "},
        {"{'setHeaders': [{'host': 'a', 'headers': {'A': '1', 'a': '2'}}]}", "twice"},
        {"{'setHeaders': [{}]}", "set_headers[0]: host: "},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        pd_error err = {0};
        Paddock__V1__NetworkPolicy *policy = SAMPLE(network_policy, cases[i][0], &arena);
        assert_int_equal(pd_policy_normalize(policy, false, &arena, &err), -1);
        assert_contains(err.message, cases[i][1]);
    }
}

static void secrets_are_listed_once_and_not_in_ceilings(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    Paddock__V1__NetworkPolicy *policy =
        SAMPLE(network_policy,
               "{'secrets': ['Key', 'KEY'], 'setHeaders': "
               "[{'host': 'A.test', 'headers': {'X': '${secrets.key}:${secrets.Other}'}}]}",
               &arena);
    assert_ok(pd_policy_normalize(policy, false, &arena, &err), &err);
    assert_int_equal(policy->n_secrets, 1);
    const char **names = pd_policy_secret_names(policy, &arena);
    assert_string_equal(names[0], "Key");
    assert_string_equal(names[1], "Other");
    assert_null(names[2]);
    assert_int_equal(pd_policy_normalize(policy, true, &arena, &err), -1);
    assert_contains(err.message, "not in a ceiling");
}

static void grants_and_bindings_are_checked(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    static const char *const grants[][2] = {
        {"{'openRanges': [{'cidr': '240.0.0.0/5'}]}", "never reached"},
        {"{'openRanges': [{'cidr': '10.0.0.0/8', 'ports': ['x']}]}", "open_ranges[0]: ports[0]"},
        {"{'staticHosts': {'*.a.test': '10.0.0.1'}}", "one name"},
        {"{'staticHosts': {'a.test': '0.0.0.0'}}", "never reached"},
        {"{'staticHosts': {'a.test': '10.0.0.1', 'A.test': '10.0.0.2'}}", "twice"},
    };
    for (size_t i = 0; i < PD_COUNT(grants); i++) {
        Paddock__V1__NetworkGrant *grant = SAMPLE(network_grant, grants[i][0], &arena);
        assert_int_equal(pd_network_grant_normalize(grant, &arena, &err), -1);
        assert_contains(err.message, grants[i][1]);
    }
    static const char *const bindings[][2] = {
        {"{}", "at least one"},
        {"{'hosts': ['*']}", "name the hosts"},
        {"{'hosts': ['a.test'], 'queryParameters': ['key=1']}", "query_parameters[0]"},
    };
    for (size_t i = 0; i < PD_COUNT(bindings); i++) {
        Paddock__V1__SecretBinding *binding = SAMPLE(secret_binding, bindings[i][0], &arena);
        assert_int_equal(pd_binding_normalize(binding, &arena, &err), -1);
        assert_contains(err.message, bindings[i][1]);
    }
    assert_ok(pd_binding_normalize(SAMPLE(secret_binding, "{'anyHeaderRule': true}", &arena),
                                   &arena, &err),
              &err);
}

static void sets_follow_a_policys_own_rules(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    Paddock__V1__RuleSet *sets[] = {
        SAMPLE(rule_set, "{'name': 'first', 'rules': [{'name': 'x'}, {}]}", &arena),
        SAMPLE(rule_set, "{'name': 'second', 'rules': [{}]}", &arena),
    };
    Paddock__V1__NetworkPolicy *policy = SAMPLE(
        network_policy, "{'include': ['second', 'first'], 'rules': [{'name': 'own'}]}", &arena);
    Paddock__V1__NetworkPolicy *whole = pd_policy_expand(policy, sets, 2, &arena, &err);
    assert_non_null(whole);
    static const char *const names[] = {"own", "second/rule 1", "first/x", "first/rule 2"};
    assert_int_equal(whole->n_rules, PD_COUNT(names));
    for (size_t i = 0; i < PD_COUNT(names); i++)
        assert_string_equal(whole->rules[i]->name, names[i]);
    assert_int_equal(whole->n_include, 0);
    assert_string_equal(sets[0]->rules[0]->name, "x");

    policy->include[1] = "frist";
    assert_null(pd_policy_expand(policy, sets, 2, &arena, &err));
    assert_true(pd_error_is(&err, PD_REASON_RULE_SET_NOT_FOUND));
    assert_contains(err.message, "did you mean 'first'");

    Paddock__V1__EffectivePolicy unexpanded = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    unexpanded.policy = policy;
    assert_null(pd_policy_compile(&unexpanded, NULL, 0, &err));
}

/* `entries` hosts of `length` letters, in `count` rules. */
static Paddock__V1__NetworkRule **many_rules(size_t count, size_t entries, int length,
                                             pd_arena *arena)
{
    char *host = pd_arena_format(arena, "%0*da", length - 1, 0);
    Paddock__V1__NetworkRule **rules = pd_arena_array(arena, count, sizeof *rules);
    for (size_t i = 0; i < count; i++) {
        rules[i] = SAMPLE(network_rule, "{'protocol': 'PROTOCOL_TCP'}", arena);
        rules[i]->n_hosts = entries / count + (i < entries % count);
        rules[i]->hosts = pd_arena_array(arena, rules[i]->n_hosts, sizeof(char *));
        for (size_t j = 0; j < rules[i]->n_hosts; j++)
            rules[i]->hosts[j] = host;
    }
    return rules;
}

static void each_limit_is_named(void **state)
{
    (void)state;
    static const struct {
        size_t rules, entries;
        int length;
        const char *limit;
    } cases[] = {{257, 257, 5, "256"}, {2, 2001, 5, "2000"}, {2, 2000, 40, "65536"}};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        pd_error err;
        Paddock__V1__NetworkPolicy policy = PADDOCK__V1__NETWORK_POLICY__INIT;
        policy.n_rules = cases[i].rules;
        policy.rules = many_rules(cases[i].rules, cases[i].entries, cases[i].length, &arena);
        assert_int_equal(pd_policy_normalize(&policy, false, &arena, &err), -1);
        assert_contains(err.message, cases[i].limit);
    }
}

/* Otherwise a change to a rule set could cut off the sandboxes that include it. */
static void the_largest_effective_policy_fits_in_a_message(void **state)
{
    (void)state;
    enum { SETS = 16 };
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    Paddock__V1__RuleSet *sets[SETS];
    char *names[SETS];
    for (int i = 0; i < SETS; i++) {
        sets[i] = SAMPLE(rule_set, "{}", &arena);
        sets[i]->name = names[i] = pd_arena_format(&arena, "%063d", i);
        sets[i]->rules = many_rules(sets[i]->n_rules = 100, 1000, 30, &arena);
        assert_ok(pd_rule_set_normalize(sets[i], &arena, &err), &err);
    }
    Paddock__V1__NetworkPolicy policy = PADDOCK__V1__NETWORK_POLICY__INIT;
    policy.rules = many_rules(policy.n_rules = 256, 2000, 29, &arena);
    policy.include = names;
    policy.n_include = SETS;
    assert_ok(pd_policy_normalize(&policy, false, &arena, &err), &err);

    Paddock__V1__EffectivePolicy *effective =
        SAMPLE(effective_policy, "{'ceilings': [{'kind': 1}, {'kind': 2}, {'kind': 3}]}", &arena);
    effective->policy = pd_policy_expand(&policy, sets, SETS, &arena, &err);
    for (size_t i = 0; i < effective->n_ceilings; i++)
        effective->ceilings[i]->policy = effective->policy;
    assert_true(protobuf_c_message_get_packed_size(&effective->base) < PD_MAX_MESSAGE / 4 * 3);
    pd_auto(pd_policy) pd_policy *ready = pd_policy_compile(effective, NULL, 0, &err);
    assert_non_null(ready);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_get_their_normal_form),
        cmocka_unit_test(a_wrong_value_is_shown_the_right_form),
        cmocka_unit_test(a_wrong_policy_names_its_field),
        cmocka_unit_test(secrets_are_listed_once_and_not_in_ceilings),
        cmocka_unit_test(grants_and_bindings_are_checked),
        cmocka_unit_test(sets_follow_a_policys_own_rules),
        cmocka_unit_test(each_limit_is_named),
        cmocka_unit_test(the_largest_effective_policy_fits_in_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
