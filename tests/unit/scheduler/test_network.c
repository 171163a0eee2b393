/* The scheduler's decisions about network policies. */
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/policy/access.h"
#include "services/scheduler/policy/reconcile.h"
#include "tests/unit/scheduler/samples.h"

#define SECRET(name, kind)                                                                         \
    parse(&paddock__v1__secret__descriptor, "{'name':'" name "','kind':'SECRET_KIND_" kind "'}")

static network_policy *policy_from(const char *json)
{
    pd_error err;
    network_policy *policy = network_normal_copy(
        parse(&paddock__v1__network_policy__descriptor, json), false, &arena, &err);
    if (!policy)
        fail_msg("%s", err.message);
    return policy;
}

static policy_record *record_from(const char *json, pd_error *err)
{
    Paddock__V1__Secret *secrets[] = {SECRET("token", "TOKEN"), SECRET("s3", "AWS"),
                                      SECRET("sqs", "AWS")};
    return network_record(policy_from(json), secrets, PD_COUNT(secrets), &arena, err);
}

static void the_request_is_left_as_it_came(void **state)
{
    (void)state;
    network_policy *given =
        parse(&paddock__v1__network_policy__descriptor, "{'rules':[{'hosts':['A.Test']}]}");
    assert_string_equal(network_normal_copy(given, false, &arena, NULL)->rules[0]->hosts[0],
                        "a.test");
    assert_string_equal(given->rules[0]->hosts[0], "A.Test");
    assert_int_equal(network_normal_copy(NULL, false, &arena, NULL)->default_action,
                     PADDOCK__V1__ACTION__ACTION_DENY);
}

static void secrets_give_variables_that_the_environment_overrides(void **state)
{
    (void)state;
    const policy_record *record = record_from("{'secrets':['Token','S3','sqs']}", NULL);
    const ProtobufCMessageDescriptor *type = &paddock__v1__create_sandbox_request__descriptor;
    environment *result = pd_message_new(&arena, type);
    request_put_environment(parse(type, "{'env':{'AWS_SECRET_ACCESS_KEY':'mine'}}"),
                            PD_STRING_MAP(record, variables), "id", &result->base, &arena);
    pd_string_map all = PD_STRING_MAP(result, env);
    assert_int_equal(all.count, 5);
    assert_string_equal(pd_string_map_get(all, "Token"), "paddock.token.placeholder");
    assert_string_equal(pd_string_map_get(all, "AWS_ACCESS_KEY_ID"), "paddock.s3.placeholder");
    assert_string_equal(pd_string_map_get(all, "sqs"), "paddock.sqs.placeholder");
    assert_string_equal(pd_string_map_get(all, "AWS_SECRET_ACCESS_KEY"), "mine");
    assert_false(pd_text_empty(
        pd_string_map_get(PD_STRING_MAP(record, variables), "AWS_SECRET_ACCESS_KEY")));
}

static void a_header_rule_takes_only_tokens_and_gives_no_variable(void **state)
{
    (void)state;
    const policy_record *record =
        record_from("{'setHeaders':[{'host':'a.test','headers':{'k':'${secrets.token}'}}]}", NULL);
    assert_int_equal(record->n_variables, 0);
    pd_error err;
    assert_null(record_from(
        "{'secrets':['s3'],'setHeaders':[{'host':'a.test','headers':{'k':'${secrets.S3}'}}]}",
        &err));
    assert_true(pd_error_is(&err, PD_REASON_POLICY_INVALID));
    assert_contains(err.message, "AWS credentials");
}

static void every_layer_gets_its_own_rule_sets(void **state)
{
    (void)state;
    Paddock__V1__RuleSet *own =
        parse(&paddock__v1__rule_set__descriptor, "{'name':'own','rules':[{'hosts':['a.test']}]}");
    Paddock__V1__RuleSet *top =
        parse(&paddock__v1__rule_set__descriptor, "{'name':'top','rules':[{'hosts':['b.test']}]}");
    Paddock__V1__Ceiling *ceiling =
        parse(&paddock__v1__ceiling__descriptor,
              "{'kind':'CEILING_KIND_TENANT','policy':{'include':['top']}}");
    struct bounds bounds = {&ceiling, 1, .rule_sets = {&top, 1}};
    const network_policy *policy = policy_from("{'include':['own']}");
    const effective_policy *effective =
        network_effective(policy, (struct rule_set_list){&own, 1}, &bounds, &arena, NULL);
    assert_string_equal(effective->policy->rules[0]->hosts[0], "a.test");
    assert_string_equal(effective->ceilings[0]->policy->rules[0]->hosts[0], "b.test");
    assert_int_equal(effective->ceilings[0]->kind, CEILING_TENANT);
    /* The bounds serve a tenant's next sandbox too. */
    assert_int_equal(ceiling->policy->n_rules, 0);

    pd_error err;
    bounds.rule_sets.count = 0;
    assert_null(network_effective(policy, (struct rule_set_list){&own, 1}, &bounds, &arena, &err));
    assert_true(pd_error_is(&err, PD_REASON_RULE_SET_NOT_FOUND));
}

static void the_closed_policy_refuses_and_says_why(void **state)
{
    (void)state;
    pd_auto(pd_policy) pd_policy *policy =
        pd_policy_compile(network_closed("broken", &arena), NULL, 0, NULL);
    assert_non_null(policy);
    pd_verdict verdict = pd_policy_judge(policy, &(pd_traffic){"a.test", .port = 443}, &arena);
    assert_false(verdict.allowed);
    assert_string_equal(verdict.rule, "broken");
}

static void header_values_are_sealed_and_hidden_from_readers(void **state)
{
    (void)state;
    static const char value[] = "made-up-credential";
    const struct secret secret = {{{1}}};
    struct sandbox sandbox = sandbox_in(SANDBOX_RUNNING);
    seal_policy(&secret, &sandbox,
                record_from("{'include':['a','b'],'setHeaders':[{'host':'a.test','headers':{'k':'"
                            "made-up-credential'}}]}",
                            NULL),
                &arena);
    assert_null(memmem(sandbox.policy.data, sandbox.policy.len, value, strlen(value)));
    assert_string_equal(sandbox.rule_sets, "a,b");

    network_policy *policy = unseal_policy(&secret, &sandbox, &arena, NULL)->policy;
    network_hide_from(&(pd_caller){.role = ROLE_MEMBER}, &(struct sandbox){0}, policy);
    assert_string_equal(policy->set_headers[0]->headers[0]->value, value);
    network_hide_from(&(pd_caller){.role = PADDOCK__V1__ROLE__ROLE_READ_ONLY}, &(struct sandbox){0},
                      policy);
    assert_string_equal(policy->set_headers[0]->headers[0]->value, "(hidden)");

    pd_error err;
    sandbox.tenant_id = "another";
    assert_null(unseal_policy(&secret, &sandbox, &arena, &err));
    assert_int_equal(err.code, PD_DATA_LOSS);
}

static void an_admin_sets_only_the_tenants_own_ceiling(void **state)
{
    (void)state;
    static const struct {
        const char *request;
        pd_code for_admin, for_operator;
    } cases[] = {
        {"{'ceiling':{'kind':'CEILING_KIND_TENANT'}}", PD_OK, PD_OK},
        {"{'ceiling':{'kind':'CEILING_KIND_OPERATOR'}}", PD_PERMISSION_DENIED, PD_OK},
        {"{'ceiling':{'kind':'CEILING_KIND_INSTALLATION'}}", PD_PERMISSION_DENIED, PD_OK},
        {"{'tenant':'t','ceiling':{'kind':'CEILING_KIND_INSTALLATION'}}", PD_PERMISSION_DENIED,
         PD_INVALID_ARGUMENT},
        {"{'ceiling':{'kind':4}}", PD_INVALID_ARGUMENT, PD_INVALID_ARGUMENT},
        {"{'ceiling':{}}", PD_INVALID_ARGUMENT, PD_INVALID_ARGUMENT},
        {"{}", PD_INVALID_ARGUMENT, PD_INVALID_ARGUMENT},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const void *request =
            parse(&paddock__v1__set_ceiling_request__descriptor, cases[i].request);
        pd_error admin = {PD_OK}, chief = {PD_OK};
        network_check_ceiling_change(&(pd_caller){.role = PADDOCK__V1__ROLE__ROLE_ADMIN}, request,
                                     &admin);
        network_check_ceiling_change(&(pd_caller){.role = ROLE_OPERATOR}, request, &chief);
        assert_int_equal(admin.code, cases[i].for_admin);
        assert_int_equal(chief.code, cases[i].for_operator);
    }
}

static void a_lease_ends_before_its_host_could_be_given_up(void **state)
{
    (void)state;
    assert_int_equal(network_lease_ms(NOW, 120000, NOW), 108000);
    assert_int_equal(network_lease_ms(NOW + US_PER_HOUR, 120000, NOW), 108000);
    assert_int_equal(network_lease_ms(0, 120000, NOW), 0);
    uint64_t seed = 5;
    for (int i = 0; i < 10000; i++) {
        int64_t host_lease_ms = 5000 + (int64_t)(next_random(&seed) % 600000);
        struct host host = {.heartbeat_time = NOW - (int64_t)(next_random(&seed) % 600000000)};
        int64_t lease_ms = network_lease_ms(host.heartbeat_time, host_lease_ms, NOW);
        assert_false(lease_ms > 0 &&
                     reconcile_lease_expired(&host, &(struct vigil){0}, host_lease_ms * US_PER_MS,
                                             NOW + lease_ms * US_PER_MS));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_request_is_left_as_it_came),
        cmocka_unit_test(secrets_give_variables_that_the_environment_overrides),
        cmocka_unit_test(a_header_rule_takes_only_tokens_and_gives_no_variable),
        cmocka_unit_test(every_layer_gets_its_own_rule_sets),
        cmocka_unit_test(the_closed_policy_refuses_and_says_why),
        cmocka_unit_test(header_values_are_sealed_and_hidden_from_readers),
        cmocka_unit_test(an_admin_sets_only_the_tenants_own_ceiling),
        cmocka_unit_test(a_lease_ends_before_its_host_could_be_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
