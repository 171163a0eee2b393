/* Network settings and secrets. */
#include "common/message/message.h"
#include "services/api-gateway/e2b/control/network_forms.h"
#include "services/api-gateway/e2b/control/secret_forms.h"
#include "tests/unit/e2b/forms.h"
#include "tests/unit/unit.h"

#define VALUE "made-up-credential"
#define RULE(header) "[{'transform':{'headers':{" header "}}}]"

static pd_arena arena;

static int teardown(void **state)
{
    (void)state;
    pd_arena_done(&arena);
    return 0;
}

static Paddock__V1__NetworkPolicy *network(const char *text, pd_error *err)
{
    pd_auto(json_t) json_t *body = quoted_json(text);
    return e2b_read_network(body, false, &arena, err);
}

static void assert_network(const char *text, const char *expected)
{
    pd_error err;
    const Paddock__V1__NetworkPolicy *policy = network(text, &err);
    if (!policy)
        fail_msg("%s: %s", text, err.message);
    assert_message((const ProtobufCMessage *)policy, expected);
}

static void assert_info(const Paddock__V1__NetworkPolicy *policy, const char *expected)
{
    pd_auto(json_t) json_t *info = json_object();
    e2b_describe_network(policy, info);
    assert_json(info, expected);
}

static void the_internet_is_open_until_it_is_closed(void **state)
{
    (void)state;
    static const char open[] = "{'defaultAction':'ACTION_ALLOW'}";
    static const char closed[] = "{'defaultAction':'ACTION_DENY'}";
    assert_message(&e2b_read_network(NULL, false, &arena, NULL)->base, open);
    assert_message(&e2b_read_network(NULL, true, &arena, NULL)->base, closed);
    assert_network("{'allowOut':[],'denyOut':[],'rules':null,'dnsServers':[],'egressProxy':null}",
                   open);
    assert_network("{'allow_internet_access':false}", closed);
    assert_network("{'allow_internet_access':false,'dnsServers':['203.0.113.53']}", closed);
    assert_network("{'allow_internet_access':true,'denyOut':['0.0.0.0/0','::/0']}", closed);
}

static void what_is_allowed_comes_before_what_is_denied(void **state)
{
    (void)state;
    assert_network(
        "{'denyOut':['203.0.113.0/24','0.0.0.0/0'],'allowOut':['203.0.113.7','*.a.test','1.test']}",
        "{'defaultAction':'ACTION_DENY','rules':["
        "{'name':'allowOut names','action':'ACTION_ALLOW','hosts':['*.a.test','1.test']},"
        "{'name':'allowOut addresses','action':'ACTION_ALLOW','cidrs':['203.0.113.7']},"
        "{'name':'denyOut','action':'ACTION_DENY','cidrs':['203.0.113.0/24']}]}");
}

static void the_most_specific_header_rule_comes_first(void **state)
{
    (void)state;
    assert_network(
        "{'rules':{'*.test':" RULE(
            "'k':'x ${E2B.Secrets.one}:${e2b.secrets.two}'") ","
                                                             "'*.long.test':[],'a.test':[{}]}}",
        "{'defaultAction':'ACTION_ALLOW','setHeaders':[{'host':'a.test'},{'host':'*.long.test'},"
        "{'host':'*.test','headers':{'k':'x ${secrets.one}:${secrets.two}'}}]}");
}

static void nothing_is_ignored_and_no_value_is_quoted(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'allowOut':['a.test']}", "unless denyOut has 0.0.0.0/0"},
        {"{'denyOut':['a.test']}", "denyOut: 'a.test' is no address"},
        {"{'denyOut':['a.test:443']}", "is no address"},
        {"{'denyOut':['']}", "is no address"},
        {"{'denyOut':'0.0.0.0/0'}", "denyOut: expected a list"},
        {"{'deny_out':[]}", "unknown field"},
        {"{'dnsServers':['203.0.113.0/24']}", "dnsServers: '203.0.113.0/24' is no IPv4 address"},
        {"{'egressProxy':{'password':'" VALUE "'}}", "egressProxy: Paddock does not support"},
        {"{'allowPublicTraffic':false}", "unknown field \"allowPublicTraffic\""},
        {"{'rules':[]}", "rules: expected an object"},
        {"{'rules':{'*':[]}}", "name a host"},
        {"{'rules':{'a.test':[{},{}]}}", "a list with one rule"},
        {"{'rules':{'a.test':[{'transform':{'body':'" VALUE "'}}]}}", "unknown field \"body\""},
        {"{'rules':{'a.test':" RULE("'k':'" VALUE " ${e2b.identity.a}'") "}}",
         "${e2b.identity.tokens.NAME}"},
        {"{'rules':{'a.test':" RULE("'k':'" VALUE " ${tokens.a}'") "}}",
         "${e2b.identity.tokens.NAME}"},
        {"{'rules':{'a.test':" RULE("'k':'${e2b.secrets.v2." VALUE "}'") "}}", "randomized"},
        {"{'rules':{'a.test':" RULE("'k':'" VALUE " ${secrets.a}'") "}}", "${e2b.secrets.NAME}"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        assert_null(network(cases[i][0], &err));
        assert_contains(err.message, cases[i][1]);
        assert_null(strstr(err.message, VALUE));
    }
}

static void info_gives_the_settings_back(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"true", "{'allowOut':['203.0.113.7'],'denyOut':['203.0.113.0/24']}"},
        {"false", "{'allowOut':['a.test','203.0.113.7'],'denyOut':['0.0.0.0/0']}"},
        {"false", "{'allowOut':['a.test'],'dnsServers':['203.0.113.53'],'denyOut':['0.0.0.0/0']}"},
        {"true", "{'rules':{'a.test':" RULE("'k':'Bearer ${e2b.secrets.a}'") ",'b.test':[]}}"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_info(network(cases[i][1], NULL),
                    pd_arena_format(&arena, "{'allowInternetAccess':%s,'network':%s}", cases[i][0],
                                    cases[i][1]));
    assert_info(network("{}", NULL), "{'allowInternetAccess':true}");
}

/* Sent back in an update, a near translation would allow more than the policy does. */
static void info_leaves_out_a_policy_that_it_cannot_say(void **state)
{
    (void)state;
    static const char *const policies[] = {
        "{'rules':[{'hosts':['a.test'],'paths':['/a']}]}",
        "{'rules':[{'cidrs':['203.0.113.7'],'ports':['22']}]}",
        "{'rules':[{'hosts':['a.test'],'action':'ACTION_DENY'}]}",
        "{'rules':[{'cidrs':['203.0.113.7'],'action':'ACTION_DENY'},{'cidrs':['203.0.113.0/24']}]}",
        "{'rules':[{'hosts':['a.test']}],'include':['more']}",
        "{'rules':[{'cidrs':['203.0.113.53'],'ports':['53']}]}",
        "{'rules':[{'hosts':['a.test']},{'cidrs':['203.0.113.0/24'],'ports':['53']}]}",
        "{'rules':[{'hosts':['a.test'],'action':'ACTION_ASK'}]}",
        "{'rules':[{}]}",
    };
    for (size_t i = 0; i < PD_COUNT(policies); i++) {
        pd_auto(json_t) json_t *json = quoted_json(policies[i]);
        Paddock__V1__NetworkPolicy *policy;
        pd_error err;
        assert_ok(pd_json_to_message(&paddock__v1__network_policy__descriptor, json,
                                     PD_JSON_REFUSE_UNKNOWN, &arena, &policy, &err),
                  &err);
        assert_info(policy, "{'allowInternetAccess':false}");
    }
}

static void a_new_secret_is_for_header_rules(void **state)
{
    (void)state;
    Paddock__V1__CreateSecretRequest request = PADDOCK__V1__CREATE_SECRET_REQUEST__INIT;
    pd_auto(json_t) json_t *body = quoted_json(
        "{'name':'My-Key','value':'v','metadata':{'a':'b'},'randomizedPlaceholder':false}");
    assert_int_equal(e2b_read_new_secret(body, &arena, &request, NULL), 0);
    assert_message(&request.base, "{'name':'my-key','value':{'token':'v'},'labels':{'a':'b'},"
                                  "'binding':{'anyHeaderRule':true}}");
}

static void an_update_replaces_metadata_only_if_it_has_some(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'value':'v'}", "{'value':{'token':'v'}}"},
        {"{'value':'v','metadata':null}", "{'value':{'token':'v'}}"},
        {"{'value':'v','metadata':{}}", "{'value':{'token':'v'},'labels':{}}"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        Paddock__V1__UpdateSecretRequest request = PADDOCK__V1__UPDATE_SECRET_REQUEST__INIT;
        pd_auto(json_t) json_t *body = quoted_json(cases[i][0]);
        assert_int_equal(e2b_read_secret_update(body, &arena, &request, NULL), 0);
        assert_message(&request.base, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_internet_is_open_until_it_is_closed),
        cmocka_unit_test(what_is_allowed_comes_before_what_is_denied),
        cmocka_unit_test(the_most_specific_header_rule_comes_first),
        cmocka_unit_test(nothing_is_ignored_and_no_value_is_quoted),
        cmocka_unit_test(info_gives_the_settings_back),
        cmocka_unit_test(info_leaves_out_a_policy_that_it_cannot_say),
        cmocka_unit_test(a_new_secret_is_for_header_rules),
        cmocka_unit_test(an_update_replaces_metadata_only_if_it_has_some),
    };
    return cmocka_run_group_tests(tests, NULL, teardown);
}
