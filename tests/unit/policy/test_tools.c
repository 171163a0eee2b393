#include "common/json/json.h"
#include "common/policy/tools.h"
#include "tests/unit/policy/samples.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

static pd_arena arena;

static pd_policy *with_rules(const char *rules)
{
    return compiled(pd_arena_format(&arena, "{'policy':{'tools':[%s]}}", rules));
}

static pd_tool_verdict judge(const pd_policy *policy, const char *tool, const char *arguments)
{
    pd_auto(json_t) json_t *parsed = json_loads(double_quoted(arguments, &arena), 0, NULL);
    assert_non_null(parsed);
    return pd_policy_judge_tool(policy, tool, parsed, &arena);
}

/* What is in doubt is neither allowed by a rule that allows, nor spared by one that denies. */
static void arguments_match_differ_or_are_in_doubt(void **state)
{
    (void)state;
    enum { DIFFERS, DOUBT, MATCHES };
    static const struct {
        const char *name, *pattern, *arguments;
        int expected;
    } cases[] = {
        {"p", "/w/**", "{'p':'/w/a/b'}", MATCHES},
        {"p", "/w/**", "{'p':'/x/a'}", DIFFERS},
        {"p", "/w/**", "{'p':'/w/../etc'}", DOUBT},
        {"p", "/w/**", "{'p':'/x/../w/a'}", DOUBT},
        {"p", "/w/**", "{'p':'/w/%2E%2E/etc'}", DOUBT},
        {"p", "/w/**", "{'p':'/w/..\\\\etc'}", DOUBT},
        {"p", "/w/**", "{'p':'/w/..a'}", MATCHES},
        {"p", "/w/**", "{'p':'//w/a'}", DOUBT},
        {"p", "/w/**", "{'p':'/w'}", DOUBT},
        {"p", "/w/**", "{'p':'/W/a'}", DOUBT},
        {"p", "/w/*", "{'p':'/w/a/b'}", DOUBT},
        {"p", "main", "{'p':' main '}", DOUBT},
        {"p", "main", "{'p':'mains'}", DIFFERS},
        {"p", ".", "{'p':'.'}", MATCHES},
        {"p", "**", "{'p':'../a'}", MATCHES},
        {"p", "*a*a*b", "{'p':'aaaab'}", MATCHES},
        {"p", "", "{'p':''}", MATCHES},
        {"p", "a", "{}", DOUBT},
        {"p", "a", "{'p':null}", DOUBT},
        {"p", "a", "{'p':{'a':1}}", DOUBT},
        {"p", "a", "{'p':'a','P':'b'}", DOUBT},
        {"k", "a", "{'k':'a','\\u212a':'b'}", DOUBT},
        {"p", "a*", "{'p':['ab','ac']}", MATCHES},
        {"p", "a*", "{'p':['ab','c']}", DOUBT},
        {"p", "a*", "{'p':['b','c']}", DIFFERS},
        {"p", "a*", "{'p':[]}", DOUBT},
        {"o.force", "true", "{'o':{'force':true}}", MATCHES},
        {"o.force", "true", "{'o':{'force':false}}", DIFFERS},
        {"o.force", "true", "{'o':'force'}", DOUBT},
        {"n", "100", "{'n':1e2}", MATCHES},
        {"n", "100", "{'n':101}", DIFFERS},
        {"n", "1.0", "{'n':1}", MATCHES},
        {"n", "10", "{'n':' 010.0 '}", DOUBT},
        {"n", "10", "{'n':'11'}", DIFFERS},
        {"n", "9007199254740992", "{'n':9007199254740993}", DOUBT},
        {"force", "True", "{'force':true}", MATCHES},
        {"force", "yes", "{'force':true}", MATCHES},
        {"force", "off", "{'force':true}", DIFFERS},
        {"force", "true", "{'force':1}", DOUBT},
        {"force", "true", "{'force':'y'}", DOUBT},
        {"country", "no", "{'country':'se'}", DIFFERS},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *rule = pd_arena_format(
            &arena, "'tools':['s'],'arguments':[{'argument':'%s','patterns':['%s']}]",
            cases[i].name, cases[i].pattern);
        pd_auto(pd_policy) pd_policy *allowing = with_rules(pd_arena_format(&arena, "{%s}", rule));
        pd_auto(pd_policy) pd_policy *denying = with_rules(
            pd_arena_format(&arena, "{%s,'action':'ACTION_DENY'},{'tools':['*']}", rule));
        int seen = (judge(allowing, "s/t", cases[i].arguments).action == PD_TOOL_ALLOW) +
                   (judge(denying, "s/t", cases[i].arguments).action == PD_TOOL_DENY);
        if (seen != cases[i].expected)
            fail_msg("%s against %s gives %d", cases[i].arguments, cases[i].pattern, seen);
    }
}

static void the_first_rule_decides_and_doubt_takes_the_stricter(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy = with_rules(
        "{'tools':['Git/git_reset'],'action':'ACTION_DENY'},"
        "{'tools':['git/*push'],'action':'ACTION_ASK','name':'pushes','askTimeoutSeconds':5,"
        " 'arguments':[{'argument':'branch','patterns':['main']}]},"
        "{'tools':['git/force_push'],'action':'ACTION_DENY'},{'tools':['git']}");
    assert_string_equal(judge(policy, "git/git_reset", "{}").detail,
                        "'tool rule 1' denies git/git_reset");
    pd_tool_verdict asked = judge(policy, "git/push", "{}");
    assert_int_equal(asked.action, PD_TOOL_ASK);
    assert_string_equal(asked.rule, "pushes");
    assert_int_equal(asked.ask_timeout_seconds, 5);
    assert_int_equal(judge(policy, "git/push", "{'branch':'x'}").action, PD_TOOL_ALLOW);
    assert_int_equal(judge(policy, "git/force_push", "{'branch':'main'}").action, PD_TOOL_ASK);
    assert_int_equal(judge(policy, "git/force_push", "{}").action, PD_TOOL_DENY);
    assert_contains(judge(policy, "gitlab/x", "{}").detail, "add `- allow: gitlab/x`");

    assert_true(pd_policy_offers_tool(policy, "git/force_push"));
    assert_false(pd_policy_offers_tool(policy, "git/git_reset"));
    assert_false(pd_policy_offers_tool(policy, "gitlab/x"));
}

static void a_ceiling_goes_by_its_default_and_a_sandbox_does_not(void **state)
{
    (void)state;
    static const struct {
        const char *ceiling, *own;
        pd_tool_action expected;
    } cases[] = {
        {"'defaultAction':'ACTION_ALLOW'", "'defaultAction':'ACTION_ALLOW'", PD_TOOL_DENY},
        {"'defaultAction':'ACTION_ALLOW'", "'tools':[{'tools':['*']}]", PD_TOOL_ALLOW},
        {"", "'tools':[{'tools':['*']}]", PD_TOOL_DENY},
        {"'tools':[{'tools':['s'],'action':'ACTION_ASK'}]", "'tools':[{'tools':['*']}]",
         PD_TOOL_ASK},
        {"'tools':[{'tools':['s'],'action':'ACTION_ASK'}]", "", PD_TOOL_DENY},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_auto(pd_policy) pd_policy *policy = compiled(pd_arena_format(
            &arena, "{'ceilings':[{'kind':'CEILING_KIND_TENANT','policy':{%s}}],'policy':{%s}}",
            cases[i].ceiling, cases[i].own));
        assert_int_equal(judge(policy, "s/t", "{}").action, cases[i].expected);
        assert_int_equal(pd_policy_offers_tool(policy, "s/t"), cases[i].expected != PD_TOOL_DENY);
    }
}

static void only_tool_rules_open_the_endpoint_and_only_by_its_name(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *open = compiled("{'policy':{'defaultAction':'ACTION_ALLOW'}}");
    pd_auto(pd_policy) pd_policy *tools = with_rules("{'tools':['s']}");
    pd_traffic traffic = {PD_TOOLS_HOST, 0, 80};
    assert_false(pd_policy_judge(open, &traffic, &arena).allowed);
    assert_int_equal(pd_policy_judge_lookup(open, PD_TOOLS_HOST), PD_LOOKUP_DENIED);
    assert_true(pd_policy_judge(tools, &traffic, &arena).allowed);
    traffic.address = address_of("203.0.113.9");
    assert_false(pd_policy_judge(tools, &traffic, &arena).allowed);
    assert_false(pd_policy_judge(tools, &(pd_traffic){PD_TOOLS_HOST, 0, 22}, &arena).allowed);
}

static void bad_rules_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "name at least one tool"},
        {"{'tools':['git__status']}", "write SERVER/TOOL"},
        {"{'tools':['git/']}", "write SERVER/TOOL"},
        {"{'tools':['git/[a]']}", "write SERVER/TOOL"},
        {"{'tools':['s'],'askTimeoutSeconds':5}", "only a rule that asks"},
        {"{'tools':['s'],'arguments':[{'argument':'a.'}]}", "give an argument's name"},
        {"{'tools':['s'],'arguments':[{'argument':'a'}]}", "at least one pattern"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        const char *json = pd_arena_format(&arena, "{'tools':[%s]}", cases[i][0]);
        assert_int_equal(
            pd_policy_normalize(SAMPLE(network_policy, json, &arena), false, &arena, &err), -1);
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_match_differ_or_are_in_doubt),
        cmocka_unit_test(the_first_rule_decides_and_doubt_takes_the_stricter),
        cmocka_unit_test(a_ceiling_goes_by_its_default_and_a_sandbox_does_not),
        cmocka_unit_test(only_tool_rules_open_the_endpoint_and_only_by_its_name),
        cmocka_unit_test(bad_rules_are_refused),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pd_arena_done(&arena);
    return failed;
}
