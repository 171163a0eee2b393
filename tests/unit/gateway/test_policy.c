#include "common/base/reason.h"
#include "common/message/time.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/v1/files.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/volumes.methods.h"
#include "services/api-gateway/dispatch/policy.h"
#include "tests/unit/gateway/secrets.h"
#include "tests/unit/unit.h"

static void a_secret_is_known_by_its_form(void **state)
{
    (void)state;
    static const char *const malformed[] = {NULL, "", "e2b_", KEY "0", TOKEN "0", "x" TOKEN};
    enum secret_kind kind;
    pd_error err;
    assert_ok(policy_classify(&pd_method_stat_file, KEY, &kind, &err), &err);
    assert_int_equal(kind, SECRET_API_KEY);
    assert_ok(policy_classify(&pd_method_stat_file, TOKEN, &kind, &err), &err);
    assert_int_equal(kind, SECRET_ACCESS_TOKEN);
    assert_int_equal(policy_classify(&pd_method_delete_sandbox, TOKEN, &kind, &err), -1);
    assert_ok(policy_classify(&pd_method_stat_volume_file, "pdv_" TOKEN, &kind, &err), &err);
    assert_int_equal(kind, SECRET_VOLUME_TOKEN);
    assert_int_equal(policy_classify(&pd_method_delete_volume, "pdv_" TOKEN, &kind, &err), -1);
    assert_int_equal(policy_classify(&pd_method_stat_file, "pdv_" TOKEN, &kind, &err), -1);
    assert_int_equal(policy_classify(&pd_method_stat_volume_file, TOKEN, &kind, &err), -1);
    for (size_t i = 0; i < PD_COUNT(malformed); i++) {
        assert_int_equal(policy_classify(&pd_method_stat_file, malformed[i], &kind, &err), -1);
        assert_int_equal(err.code, PD_UNAUTHENTICATED);
    }
}

static void a_role_opens_the_methods_up_to_it(void **state)
{
    (void)state;
    for (int role = -1; role <= PADDOCK__V1__ROLE__ROLE_APPROVER + 1; role++) {
        bool known = role <= PADDOCK__V1__ROLE__ROLE_APPROVER;
        assert_int_equal(policy_check_role(&pd_method_get_sandbox, role, NULL) == 0,
                         known && role >= PADDOCK__V1__ROLE__ROLE_READ_ONLY);
        assert_int_equal(policy_check_role(&pd_method_stat_file, role, NULL) == 0,
                         known && role >= PADDOCK__V1__ROLE__ROLE_MEMBER);
        assert_int_equal(policy_check_role(&pd_method_resolve_key, role, NULL), -1);
    }
}

static void a_cached_key_ends_at_its_own_time(void **state)
{
    (void)state;
    key_record key = PADDOCK__INTERNAL__V1__RESOLVE_KEY_RESPONSE__INIT;
    assert_int_equal(policy_check_expiry(&key, INT64_MAX, NULL), 0);
    key.expire_time = &(Google__Protobuf__Timestamp){.seconds = 2};
    assert_int_equal(policy_check_expiry(&key, 1999999, NULL), 0);
    assert_int_equal(policy_check_expiry(&key, 2000000, NULL), -1);
}

static void empty_owners_and_tokens_match_nothing(void **state)
{
    (void)state;
    sandbox_record sandbox = PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_RESPONSE__INIT;
    assert_int_equal(policy_check_key(&sandbox, "s", &(key_record){.tenant_id = ""}, NULL), -1);
    assert_int_equal(policy_check_token(&sandbox, "", NULL), -1);
    sandbox.access_token = TOKEN;
    assert_int_equal(policy_check_token(&sandbox, TOKEN, NULL), 0);
    assert_int_equal(policy_check_token(&sandbox, "0123", NULL), -1);
    assert_int_equal(policy_check_token(&sandbox, OTHER_TOKEN, NULL), -1);
}

static void only_a_running_sandbox_has_a_route_and_it_ends_before_its_grant(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__Route route = PADDOCK__INTERNAL__V1__ROUTE__INIT;
    sandbox_record sandbox = PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_RESPONSE__INIT;
    pd_error err;
    sandbox.state = PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING;
    assert_int_equal(policy_next_step(&sandbox), STEP_REFUSE);
    sandbox.route = &route;
    route.lifetime = pd_duration_new(&arena, 10000);
    assert_int_equal(policy_route_lifetime_ms(&sandbox), 5000);
    route.lifetime = pd_duration_new(&arena, 3600000);
    assert_int_equal(policy_route_lifetime_ms(&sandbox), ROUTE_CACHE_MS);
    route.lease = pd_duration_new(&arena, 700);
    assert_int_equal(policy_route_lifetime_ms(&sandbox), 700);
    assert_int_equal(policy_route_grace_ms(&sandbox), 1800000);
    route.lease = pd_duration_new(&arena, 0);
    assert_int_equal(policy_route_grace_ms(&sandbox), 0);
    route.lease = NULL;
    sandbox.wakes = true;
    assert_int_equal(policy_route_grace_ms(&sandbox), -1);
    assert_int_equal(policy_route_lifetime_ms(&sandbox), 0);
    sandbox.wakes = false;

    sandbox.state = PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_FAILED;
    sandbox.failure = "its VM ended";
    assert_int_equal(policy_route_lifetime_ms(&sandbox), 0);
    assert_int_equal(policy_not_running(&sandbox, "s", &err), -1);
    assert_true(pd_error_is(&err, PD_REASON_SANDBOX_NOT_RUNNING));
    assert_contains(err.message, "its VM ended");
}

static void a_host_says_when_a_route_is_over(void **state)
{
    (void)state;
    static const struct {
        pd_error status;
        bool over;
        pd_code told;
    } cases[] = {
        {{PD_OK}, false, PD_OK},
        {{PD_NOT_FOUND, PD_REASON_FILE_NOT_FOUND}, false, PD_NOT_FOUND},
        {{PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND}, true, PD_NOT_FOUND},
        {{PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING}, true, PD_FAILED_PRECONDITION},
        {{PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION}, true, PD_FAILED_PRECONDITION},
        {{PD_NOT_FOUND, PD_REASON_STALE_ROUTE}, true, PD_FAILED_PRECONDITION},
        {{PD_UNAUTHENTICATED}, true, PD_UNAVAILABLE},
        {{PD_UNAVAILABLE}, true, PD_UNAVAILABLE},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error status = cases[i].status;
        assert_int_equal(policy_review_host_status(&status), cases[i].over);
        assert_int_equal(status.code, cases[i].told);
    }
}

static void detours_start_at_once_and_come_to_an_end(void **state)
{
    (void)state;
    assert_int_equal(policy_detour_delay_ms(0), 0);
    int64_t total_ms = 0;
    for (unsigned detours = 1; policy_detour_delay_ms(detours) >= 0; detours++) {
        assert_in_range(policy_detour_delay_ms(detours), 1, 500);
        total_ms += policy_detour_delay_ms(detours);
    }
    assert_in_range(total_ms, DETOUR_LIMIT_MS, DETOUR_LIMIT_MS + 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_known_by_its_form),
        cmocka_unit_test(a_role_opens_the_methods_up_to_it),
        cmocka_unit_test(a_cached_key_ends_at_its_own_time),
        cmocka_unit_test(empty_owners_and_tokens_match_nothing),
        cmocka_unit_test(only_a_running_sandbox_has_a_route_and_it_ends_before_its_grant),
        cmocka_unit_test(a_host_says_when_a_route_is_over),
        cmocka_unit_test(detours_start_at_once_and_come_to_an_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
