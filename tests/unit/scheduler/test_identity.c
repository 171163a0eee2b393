/* Scopes, tokens, agents' keys and providers' rules. */
#include "common/message/time.h"
#include "common/pki/pki.h"
#include "common/policy/secret_name.h"
#include "common/token/egress_grant.h"
#include "services/scheduler/policy/provider.h"
#include "services/scheduler/policy/scope.h"
#include "services/scheduler/policy/tokens.h"
#include "tests/unit/quotes.h"
#include "tests/unit/scheduler/plane.h"

static pd_error failure;

static Paddock__V1__Scope *narrow(const Paddock__V1__Scope *outer, const char *json)
{
    const Paddock__V1__Scope *wish =
        scope_normal_copy(parse(&paddock__v1__scope__descriptor, json), &arena, &failure);
    return wish ? scope_narrow(outer, wish, (struct rule_set_list){0}, &arena, &failure) : NULL;
}

static void no_series_of_wishes_gains_a_name(void **state)
{
    (void)state;
    static const char *const wishes[] = {"", "'*'", "'a'", "'A','b'", "'b','*'", "'c'"};
    static const char *const names[] = {"a", "b", "c", "*"};
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        const Paddock__V1__Scope *outer = NULL;
        for (int depth = 0; depth < 5; depth++) {
            const char *wish = wishes[next_random(&seed) % PD_COUNT(wishes)];
            const Paddock__V1__Scope *inner =
                narrow(outer, pd_arena_format(&arena, "{'secrets':[%s]}", wish));
            for (size_t i = 0; inner && i < PD_COUNT(names); i++) {
                bool asked = strcasestr(wish, names[i]) || strchr(wish, '*');
                assert_int_equal(scope_admits(inner, SCOPE_SECRETS, names[i]),
                                 asked && scope_admits(outer, SCOPE_SECRETS, names[i]));
            }
            assert_true(inner || failure.code == PD_PERMISSION_DENIED);
            outer = inner ? inner : outer;
        }
    }
}

static void a_bad_scope_is_refused_with_its_field(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'secrets':['GH_*']}", "scope.secrets[0]"},
        {"{'volumes':['a','']}", "scope.volumes[1]"},
        {"{'audiences':['a b']}", "scope.audiences[0]"},
        {"{'ceilings':[{'secrets':['a']}]}", "scope.ceilings[0]"},
        {"{'ceilings':[{'include':['absent']}]}", "no rule set 'absent'"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_null(narrow(NULL, cases[i][0]));
        assert_contains(failure.message, cases[i][1]);
    }
    assert_null(
        narrow(narrow(NULL, "{'ceilings':[{},{},{},{},{},{},{},{}]}"), "{'ceilings':[{}]}"));
    assert_contains(failure.message, "8 ceilings");
}

static sandbox_makeup *with_tokens(const char *members)
{
    const Paddock__V1__CreateSandboxRequest *request =
        parse(&paddock__v1__create_sandbox_request__descriptor,
              pd_arena_format(&arena, "{'tokens':{%s}}", members));
    sandbox_makeup *makeup =
        parse(&paddock__internal__v1__makeup__descriptor, "{'tokens':{'inherited':'x'}}");
    return tokens_adopt(PD_STRING_MAP(request, tokens), makeup, &arena, &failure) < 0 ? NULL
                                                                                      : makeup;
}

static void tokens_have_plain_names_and_audiences(void **state)
{
    (void)state;
    assert_null(tokens_audience(with_tokens(""), "inherited"));
    assert_string_equal(tokens_audience(with_tokens("'Aws':'sts'"), "aWS"), "sts");
    static const char *const bad[] = {"'a':'x','A':'y'", "'a b':'x'", "'a.b':'x'",
                                      "'':'x'",          "'a':''",    "'a':'x\\nb y'"};
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_null(with_tokens(bad[i]));
}

static void a_narrowed_fork_loses_each_header_that_needs_what_it_lacks(void **state)
{
    (void)state;
    struct sandbox child = sandbox_in(SANDBOX_RUNNING);
    const sandbox_makeup *parents = child.makeup = with_tokens("'kept':'a','lost':'b'");
    child.scope = narrow(NULL, "{'secrets':['ONE'],'audiences':['a']}");
    policy_record *record =
        parse(&paddock__internal__v1__policy_record__descriptor,
              "{'policy':{'secrets':['one','two'],'setHeaders':[{'host':'a.test','headers':{"
              "'a':'${tokens.kept}','b':'${tokens.lost}','c':'${secrets.one}:${secrets.two}','d':'$"
              "5'}}]}}");
    assert_int_equal(scope_check_policy(&child, record->policy, &arena, NULL), -1);
    scope_strip(&child, record, &arena);
    assert_string_equal(plane_json(record->policy),
                        "{'secrets':['one'],'setHeaders':[{'host':'a.test','headers':{"
                        "'a':'${tokens.kept}','d':'$5'}}]}");
    assert_string_equal(tokens_for_grant(child.makeup, record->policy, &arena), "kept a\n");
    assert_int_equal(scope_check_makeup(&child, NULL), 0);
    assert_int_equal(parents->n_tokens, 2);
}

static void an_agents_key_lasts_an_hour_unless_its_maker_has_less(void **state)
{
    (void)state;
    Paddock__V1__Key maker = {.role = ROLE_OPERATOR};
    const Paddock__V1__MintKeyRequest *usual =
        parse(&paddock__v1__mint_key_request__descriptor, "{}");
    Paddock__V1__Role role;
    int64_t end;
    assert_ok(access_check_mint(&maker, usual, NOW, &role, &end, &failure), &failure);
    assert_true(role == ROLE_MEMBER && end == NOW + US_PER_HOUR);
    maker.expire_time = pd_timestamp_new(&arena, NOW + 5);
    assert_ok(access_check_mint(&maker, usual, NOW, &role, &end, &failure), &failure);
    assert_int_equal(end, NOW + 5);
}

static Paddock__V1__Provider *provider_with(const char *issuer, const char *rule)
{
    Paddock__V1__Provider *provider =
        parse(&paddock__v1__provider__descriptor,
              pd_arena_format(&arena, "{'name':'p','issuer':'%s','audiences':['a'],'rules':[{%s}]}",
                              issuer, rule));
    return provider_normalize(provider, &arena, &failure) < 0 ? NULL : provider;
}

static void a_bad_provider_is_refused_with_the_cause(void **state)
{
    (void)state;
#define ANYONE "'claims':{'sub':'*'},"
    static const char *const issuers[] = {"http://i.test",
                                          "http://127.0.0.1.i.test",
                                          "i.test",
                                          "https://a:b@i.test",
                                          "https://i.test?x",
                                          "",
                                          "https://i.test/.well-known/openid-configuration"};
    static const char *const rules[][2] = {
        {"'tenant':'t'", "claims: give 1"},
        {"'claims':{'sub':''},'tenant':'t'", "a name and a value"},
        {ANYONE "'role':'ROLE_ADMIN'", "either tenant or tenant_claim"},
        {ANYONE "'tenant':'t','tenantClaim':'c'", "either tenant or tenant_claim"},
        {ANYONE "'tenant':'t','owner':'a','ownerClaim':'c'", "not both"},
        {ANYONE "'tenant':'t','owner':'a b'", "an owner's name"},
        {ANYONE "'tenant':'t','role':9", "9 is no role"},
        {ANYONE "'tenant':'t','maxLifetime':'604801s'", "at most 7 days"},
    };
    for (size_t i = 0; i < PD_COUNT(issuers); i++)
        assert_null(provider_with(issuers[i], ANYONE "'tenant':'t'"));
    for (size_t i = 0; i < PD_COUNT(rules); i++) {
        assert_null(provider_with("https://i.test", rules[i][0]));
        assert_contains(failure.message, rules[i][1]);
    }
}

static bool admits(const char *conditions, const char *members)
{
    const Paddock__V1__Provider *provider = provider_with(
        "https://i.test/", pd_arena_format(&arena, "'claims':{%s},'tenant':'t'", conditions));
    assert_non_null(provider);
    char *json = double_quoted(pd_arena_format(&arena, "{'sub':'s',%s}", members), &arena);
    pd_auto(json_t) json_t *claims = json_loads(json, 0, NULL);
    assert_non_null(claims);
    return provider_admit(provider, claims, NULL, &(struct admission){0}, &arena, NULL) == 0;
}

static void a_rule_matches_whole_values_of_all_its_claims(void **state)
{
    (void)state;
    static const struct {
        bool admitted;
        const char *conditions, *claims;
    } cases[] = {
        {true, "'c':'a*b*c'", "'c':'abXbcc'"},
        {false, "'c':'a*b*c'", "'c':'abcX'"},
        {false, "'c':'team'", "'c':'teams'"},
        {false, "'c':'team'", "'c':'Team'"},
        {false, "'c':'team'", "'c':'*'"},
        {false, "'c':'*'", "'d':'x'"},
        {false, "'c':'*'", "'c':{'x':'y'}"},
        {false, "'c':'*'", "'c':[]"},
        {true, "'c':'7','d':'true'", "'c':[6,7],'d':true"},
        {false, "'c':'7','d':'true'", "'c':7,'d':false"},
        {true, "'https://x.test/roles':'r'", "'https://x.test/roles':['r']"},
        {true, "'kubernetes.io.pod.name':'n'", "'kubernetes.io':{'pod':{'name':'n'}}"},
        {true, "'email':'*@acme.test'", "'email':'A@ACME.test','email_verified':'true'"},
        {false, "'email':'*@acme.test'", "'email':'a@acme.test'"},
        {false, "'email':'*@acme.test'", "'email':'a@acme.test','email_verified':false"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        if (admits(cases[i].conditions, cases[i].claims) != cases[i].admitted)
            fail_msg("%s with %s", cases[i].conditions, cases[i].claims);
}

static void the_longest_grant_is_short_enough(void **state)
{
    (void)state;
    pd_egress_grant grant = {{repeated(20), repeated(20), UINT32_MAX, repeated(63), NOW},
                             .owner = repeated(PD_MAX_OWNER)};
    const char *secrets[PD_MAX_POLICY_SECRETS + 1] = {0};
    pd_autobuffer pd_buffer tokens = {0};
    for (size_t i = 0; i < PD_MAX_POLICY_SECRETS; i++)
        secrets[i] = repeated(PD_MAX_SECRET_NAME);
    for (size_t i = 0; i < MAX_SANDBOX_TOKENS; i++)
        pd_buffer_printf(&tokens, "%s %s\n", repeated(PD_MAX_TOKEN_NAME), repeated(MAX_AUDIENCE));
    grant.secret_names = secrets;
    grant.tokens = pd_buffer_text(&tokens);
    grant.chain = pd_chain_begin(
        grant.owner,
        (pd_chain_link){PD_LINK_KIND(USER), repeated(PD_MAX_LINK_ID), repeated(99), repeated(63)},
        &arena);
    for (int i = 0; i < PD_MAX_CHAIN_AGENTS + 1 + PD_MAX_CHAIN_FORKS; i++)
        grant.chain = pd_chain_extend(
            grant.chain, (pd_chain_link){PD_LINK_KIND(AGENT), repeated(20), repeated(99)}, &arena);
    pd_autofree char *pem = pd_pki_new_key(NULL);
    pd_auto(pd_token_key) pd_token_key *key =
        pd_token_key_load_private(scratch_write(*state, "key", pem, &arena), NULL);
    pd_autofree char *text = pd_egress_grant_sign(key, &grant, 0, NULL);
    assert_in_range(strlen(text), PD_MAX_TOKEN_LENGTH / 2, PD_MAX_TOKEN_LENGTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_series_of_wishes_gains_a_name),
        cmocka_unit_test(a_bad_scope_is_refused_with_its_field),
        cmocka_unit_test(tokens_have_plain_names_and_audiences),
        cmocka_unit_test(a_narrowed_fork_loses_each_header_that_needs_what_it_lacks),
        cmocka_unit_test(an_agents_key_lasts_an_hour_unless_its_maker_has_less),
        cmocka_unit_test(a_bad_provider_is_refused_with_the_cause),
        cmocka_unit_test(a_rule_matches_whole_values_of_all_its_claims),
        cmocka_unit_test_in_scratch(the_longest_grant_is_short_enough),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
