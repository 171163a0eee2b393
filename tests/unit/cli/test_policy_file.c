#include "cli/policy/options.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/policy/forms.h"
#include "common/policy/policy.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

static Paddock__V1__NetworkPolicy *parsed(const char *text, pd_arena *arena)
{
    policy_file file;
    pd_error err;
    assert_ok(parse_policy_file("p.yaml", text, strlen(text), FILE_OF_SANDBOX, arena, &file, &err),
              &err);
    return file.policy;
}

/* With single quotes. */
static const char *as_json(const ProtobufCMessage *message, pd_arena *arena)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_json_encode(message, 0, &bytes);
    return single_quoted(pd_buffer_text(&bytes), arena);
}

static void spellings_of_one_policy_read_alike(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "rules:\n- allow: [a.test, '*.b.test']\n  ports: 443\n  methods: [GET]\n",
        "\xef\xbb\xbf# notes\r\n\r\nRules :\r\n  - ALLOW:\r\n      - A.Test.\r\n"
        "      - \" *.B.test\"\r\n\r\n    Ports: ['443']\r\n    methods: get\r\nDefault: Deny",
        "{\n\t\"version\":1,\n\t\"include\":[],\"secrets\":null,\n\t\"rules\":[{\"allow\":"
        "[\"a.test\",\"*.b.test\"],\"ports\":[443],\"methods\":[\"G\\u0045T\"]}]\n}\n",
        "---\nrules: [{allow: [a.test, '*.b.test'], ports: 443, methods: GET}]\n---\n",
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(spellings); i++)
        assert_string_equal(as_json(&parsed(spellings[i], &arena)->base, &arena),
                            "{'rules':[{'action':'ACTION_ALLOW','hosts':['a.test','*.b.test'],"
                            "'ports':['443'],'methods':['GET']}],'defaultAction':'ACTION_DENY'}");
}

static void json_may_escape_any_character(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const char *text =
        "{\"rules\": [{\"allow\": \"a\", \"name\": \"\\ud83d\\uDE00\\\\ud83d\\/\"}]}";
    assert_string_equal(parsed(text, &arena)->rules[0]->name, "\U0001f600\\ud83d/");
}

static void urls_and_ports_work_as_destinations(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"allow: HTTPS://A.test/", "'hosts':['a.test'],'ports':['443']}"},
        {"allow: http://a.test:8080/v1", "'ports':['8080'],'paths':['/v1','/v1/**']}"},
        {"allow: a.test/v1/", "'hosts':['a.test'],'paths':['/v1/**']}"},
        {"allow: a.test/*.whl", "'paths':['/*.whl']}"},
        {"allow: ssh://a.test", "'ports':['22'],'protocol':'PROTOCOL_TCP'}"},
        {"allow: tls://a.test", "'ports':['443'],'protocol':'PROTOCOL_TLS'}"},
        {"allow: 203.0.113.0/24:80-90", "'cidrs':['203.0.113.0/24'],'ports':['80-90']}"},
        {"allow: udp://203.0.113.7:123", "'ports':['123'],'protocol':'PROTOCOL_UDP'}"},
        {"deny: https://a.test", "'hosts':['a.test']}"},
        {"ASK: https://a.test", "{'action':'ACTION_ASK','hosts':['a.test']}"},
        {"{ask: a.test/v1/, timeout: 1h}", "'paths':['/v1/**'],'askTimeoutSeconds':3600}"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *text = pd_arena_format(&arena, "rules:\n- %s\n", cases[i][0]);
        assert_contains(as_json(&parsed(text, &arena)->rules[0]->base, &arena), cases[i][1]);
    }
}

static void rules_keep_their_numbers_when_one_is_split(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const Paddock__V1__NetworkPolicy *policy =
        parsed("rules:\n- allow: [a.test, b.test:22, c.test]\n- deny: d.test\n", &arena);
    assert_int_equal(policy->n_rules, 3);
    assert_int_equal(policy->rules[0]->n_hosts, 2);
    assert_int_equal(policy->rules[0]->n_ports, 0);
    assert_string_equal(policy->rules[1]->name, "rule 1");
    assert_string_equal(policy->rules[2]->name, "rule 2");
}

static void an_error_gives_the_line_and_the_cause(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int line;
        const char *cause;
    } cases[] = {
        {"# nothing\n", 1, "empty"},
        {"- allow: a.test\n", 1, "is a map"},
        {"\nrulse: []\n", 2, "did you mean 'rules'"},
        {"allow: a.test\n", 1, "under 'rules'"},
        {"default: block\n", 1, "allow, deny"},
        {"```yaml\nrules: []\n```\n", 1, "Markdown"},
        {"{\n// why\n\"rules\": []}", 2, "comment"},
        {"// why\n{\n\"rules\": []}", 1, "comment"},
        {"default:\u00a0deny\nrules: []\n", 1, "no-break space"},
        {"version: 2\n", 1, "'2' is not one of 1"},
        {"rules: []\n\nRULES: []\n", 3, "already given on line 1"},
        {"rules: []\n---\ndefault: allow\n", 3, "second document"},
        {"rules:\n  allow: a.test\n", 2, "dash"},
        {"rules:\n- a.test\n", 2, "- allow: example.com"},
        {"rules:\n- allow: a.test\n  deny: b.test\n", 2, "one of"},
        {"rules:\n- ask: a.test\n  timeout: 2d\n", 3, "from 1s to 24h"},
        {"rules:\n- allow: a.test\n  timeout: 5m\n", 2, "only a rule that asks"},
        {"rules:\n- ask: 203.0.113.1\n", 2, "goes with names"},
        {"rules:\n- allow: a.test\n  port: 80\n", 3, "did you mean 'ports'"},
        {"rules:\n- host: a.test\n", 2, "'allow: DESTINATIONS'"},
        {"rules:\n- allow:\n", 2, "lists nothing"},
        {"rules:\n- allow: []\n", 2, "lists nothing"},
        {"rules:\n- allow: a.test\n  paths: []\n", 3, "lists nothing"},
        {"rules:\n- allow: *.a.test\n", 2, "in quotes"},
        {"rules:\n- allow: [*]\n", 2, "in quotes"},
        {"rules:\n- allow: [!b.test a.test]\n", 2, "negates nothing"},
        {"include: &x [a]\nsecrets: *x\n", 2, "aliases"},
        {"rules:\n- allow:\n  - a.test\n  - 203.0.113.1/24\n", 4, "203.0.113.0/24"},
        {"rules:\n- allow: '[2001:db8::1]:80'\n", 2, "IPv6"},
        {"rules:\n- allow: ftp://a.test\n", 2, "tcp://HOST:PORT"},
        {"rules:\n- allow: tcp://a.test\n", 2, "name the port"},
        {"rules:\n- allow: udp://a.test:53\n", 2, "by address"},
        {"rules:\n- allow: https://me:made-up@a.test\n", 2, "leave out the user"},
        {"rules:\n- allow: https://a.test/x?key=made-up\n", 2, "query"},
        {"rules:\n- allow: a.test:80\n  ports: 81\n", 2, "not both"},
        {"rules:\n- allow: a.test\n  protocol: https\n", 3, "http, tls, tcp, udp"},
        {"rules:\n- allow: a.test\n\tports: 80\n", 3, "has a tab"},
        {"rules:\n\t- allow: a.test\n", 2, "has a tab"},
        {"rules:\n\u00a0\u00a0- allow: a.test\n", 2, "no-break space"},
        {"tools:\n- deny: git\n  arguments: {path: \u201c/etc/**\u201d}\n", 3, "curly quotes"},
        {"rules:\n- allow: [a.test\n- allow: b.test\n", 3, "from line 2"},
        {"rules:\n\n- allow: b\xfc"
         "cher.test\n",
         3, "UTF-8"},
        {"rules:\n- allow: \"a.test\\0.b.test\"\n", 2, "NUL"},
        {"rules: [[[[[[[[[[]]]]]]]]]]\n", 1, "deep"},
        {"set_headers:\n  a.test:\n    Host: b.test\n", 3, "gateway itself"},
        {"set_headers:\n  X-Key: made-up\n", 2, "maps hosts to headers"},
        {"tools: git\n", 1, "is a list"},
        {"tools:\n- allow: git status\n", 2, "names no tool"},
        {"tools:\n- allow: git\n  argument: {a: b}\n", 3, "did you mean 'arguments'"},
        {"tools:\n- allow: git\n  arguments: {}\n", 3, "maps names to patterns"},
        {"tools:\n- allow: git\n  arguments:\n    path:\n", 4, "lists nothing"},
        {"tools:\n- allow: git\n  timeout: 1m\n", 2, "only a rule that asks"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        pd_error err = {0};
        if (parse_policy_file("p.yaml", cases[i].text, strlen(cases[i].text), FILE_OF_SANDBOX,
                              &arena, &(policy_file){0}, &err) == 0)
            fail_msg("this passed: %s", cases[i].text);
        assert_contains(err.message, cases[i].cause);
        assert_contains(err.message, pd_arena_format(&arena, "p.yaml, line %d: ", cases[i].line));
        assert_true(pd_error_is(&err, PD_REASON_POLICY_INVALID));
        assert_null(strstr(err.message, "made-up"));
    }
}

static void ceilings_and_sets_refuse_what_they_would_ignore(void **state)
{
    (void)state;
    static const char text[] = "default: deny\nsecrets: [KEY]\n";
    pd_autoarena pd_arena arena = {0};
    policy_file file;
    pd_error err;
    assert_int_equal(
        parse_policy_file("p", text, strlen(text), FILE_OF_CEILING, &arena, &file, &err), -1);
    assert_string_equal(err.message, "p, line 2: 'secrets' has no place in a ceiling");
    assert_int_equal(
        parse_policy_file("p", text, strlen(text), FILE_OF_RULE_SET, &arena, &file, &err), -1);
    assert_string_equal(err.message, "p, line 1: 'default' has no place in a rule set");
}

static const char everything[] =
    "default: allow\ninclude: [x, 'null']\nsecrets: [KEY]\n"
    "tools: [deny: '*', {ask: [a/b, c], name: n, timeout: 1m, arguments: {'-x': ['', '*/y']}}]\n"
    "set_headers: {'*.a.test': {Authorization: 'Bearer ${secrets.KEY} \"\\'}, b.test: {}}\n"
    "rules:\n- {deny: ['*', 203.0.113.0/24], name: \"# \\u00e9: \\t]\", protocol: tcp}\n"
    "- {allow: 'null', ports: [1-2], methods: [GET], paths: ['/a b,c', '/**', "
    "/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]}\n";

static void assert_reads_back(const Paddock__V1__NetworkPolicy *policy, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    write_policy(&text, policy);
    assert_string_equal(as_json(&parsed(pd_buffer_text(&text), arena)->base, arena),
                        as_json(&policy->base, arena));
}

static void a_damaged_file_is_refused_or_reads_back(void **state)
{
    (void)state;
    static const char noise[] = " \n\t:-[]{},'\"*&!#/\\a0.%\xff";
    uint64_t seed = 1;
    int accepted = 0;
    for (int i = 0; i < 2000; i++) {
        pd_autoarena pd_arena arena = {0};
        char *text = pd_arena_strdup(&arena, everything);
        for (int changes = i % 3; changes > 0; changes--) {
            size_t at = next_random(&seed) % strlen(everything);
            text[at] = noise[next_random(&seed) % strlen(noise)];
        }
        policy_file file;
        pd_error err;
        if (parse_policy_file("p", text, strlen(text), FILE_OF_SANDBOX, &arena, &file, &err) < 0) {
            assert_true(i % 3 != 0 && pd_text_after(err.message, "p, line "));
            continue;
        }
        assert_reads_back(file.policy, &arena);
        accepted += i % 3 != 0;
    }
    assert_true(accepted > 100);
}

static pd_verdict verdict_of(Paddock__V1__NetworkPolicy *own, const pd_traffic *traffic,
                             pd_arena *arena)
{
    Paddock__V1__EffectivePolicy effective = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    effective.policy = own;
    pd_auto(pd_policy) pd_policy *policy = pd_policy_compile(&effective, NULL, 0, NULL);
    assert_non_null(policy);
    return pd_policy_judge(policy, traffic, arena);
}

/* What stands between backticks after `start`. */
static char *quoted(const char *detail, const char *start, pd_arena *arena)
{
    const char *at = strstr(detail, start);
    assert_non_null(at);
    at += strlen(start);
    return pd_arena_copy(arena, at, strcspn(at, "`"));
}

static void both_remedies_of_a_refusal_work(void **state)
{
    (void)state;
    static const char rules[] = "- {deny: a.test, methods: DELETE}\n- {allow: a.test, paths: /v1}\n"
                                "- {allow: 'a.test:8080', paths: /v1}\n";
    static const pd_traffic refused[] = {
        {"b.test", 0, 443},
        {"b.test", 0, 5432},
        {"b.test", 0, 8080, false, "GET", "/"},
        {NULL, 0xcb007107, 443},
        {NULL, 0xcb007107, 123, true},
        {"a.test", 0, 443, false, "DELETE", "/v1"},
        {"a.test", 0, 443, false, "GET", "/"},
        {"a.test", 0, 443, false, "GET", "/a/../b"},
        {"a.test", 0, 8080, false, "POST", "/x%2Fy/\"*: #,]/"},
    };
    for (size_t i = 0; i < PD_COUNT(refused); i++) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__NetworkPolicy *policy =
            parsed(pd_arena_format(&arena, "rules:\n%s", rules), &arena);
        pd_verdict verdict = verdict_of(policy, &refused[i], &arena);
        assert_false(verdict.allowed);

        const char *amended = pd_arena_format(&arena, "rules:\n%s\n%s",
                                              quoted(verdict.detail, "add `", &arena), rules);
        assert_true(verdict_of(parsed(amended, &arena), &refused[i], &arena).allowed);

        char *option = quoted(verdict.detail, "`--allow ", &arena);
        policy = describe_policy(&(policy_spec){.allow = {1, &option}}, FILE_OF_SANDBOX, policy,
                                 &arena, NULL);
        assert_true(policy && verdict_of(policy, &refused[i], &arena).allowed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_policy_read_alike),
        cmocka_unit_test(json_may_escape_any_character),
        cmocka_unit_test(urls_and_ports_work_as_destinations),
        cmocka_unit_test(rules_keep_their_numbers_when_one_is_split),
        cmocka_unit_test(an_error_gives_the_line_and_the_cause),
        cmocka_unit_test(ceilings_and_sets_refuse_what_they_would_ignore),
        cmocka_unit_test(a_damaged_file_is_refused_or_reads_back),
        cmocka_unit_test(both_remedies_of_a_refusal_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
