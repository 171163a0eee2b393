#include "common/message/time.h"
#include "services/scheduler/store/idempotency.h"
#include "tests/unit/scheduler/samples.h"

#define SECRET "0123456789abcdef0123456789abcdef"
#define API_KEY "e2b_0123456789abcdef0123456789abcdef01234567"

static const pd_caller admin = {"red", "k1", PADDOCK__V1__ROLE__ROLE_ADMIN};
static const pd_caller chief = {"red", "k2", ROLE_OPERATOR};

static pd_code code_of(int result, const pd_error *err)
{
    return result == 0 ? PD_OK : err->code;
}

static pd_code make_key(const pd_caller *caller, int role)
{
    Paddock__V1__CreateKeyRequest request = {.name = "", .role = (Paddock__V1__Role)role};
    Paddock__V1__Role granted;
    pd_error err;
    int result = access_check_new_key(caller, &request, &granted, &err);
    assert_int_equal(granted, role ? request.role : ROLE_MEMBER);
    return code_of(result, &err);
}

static pd_code revoke_key(const pd_caller *caller, char *tenant_id, Paddock__V1__Role role)
{
    pd_error err;
    Paddock__V1__Key key = {.tenant_id = tenant_id, .role = role};
    return code_of(access_check_revocation(caller, "k", &key, &err), &err);
}

static void a_key_reaches_no_higher_than_its_role(void **state)
{
    (void)state;
    assert_int_equal(make_key(&admin, 0), PD_OK);
    assert_int_equal(make_key(&admin, admin.role), PD_OK);
    assert_int_equal(make_key(&admin, ROLE_OPERATOR), PD_PERMISSION_DENIED);
    assert_int_equal(make_key(&chief, ROLE_OPERATOR), PD_OK);
    assert_int_equal(make_key(&admin, PD_ROLE(APPROVER)), PD_OK);
    assert_int_equal(make_key(&chief, 6), PD_INVALID_ARGUMENT);
    assert_int_equal(make_key(&chief, -1), PD_INVALID_ARGUMENT);

    assert_int_equal(revoke_key(&admin, "red", admin.role), PD_OK);
    assert_int_equal(revoke_key(&admin, "red", PD_ROLE(APPROVER)), PD_OK);
    assert_int_equal(revoke_key(&admin, "red", ROLE_OPERATOR), PD_PERMISSION_DENIED);
    assert_int_equal(revoke_key(&admin, "blue", ROLE_MEMBER), PD_NOT_FOUND);
    assert_int_equal(revoke_key(&admin, "blue", ROLE_OPERATOR), PD_NOT_FOUND);
    assert_int_equal(revoke_key(&chief, "blue", ROLE_OPERATOR), PD_OK);
}

/* When the key would expire, or minus the code of the refusal. */
static int64_t expiry_of(const Google__Protobuf__Duration *lifetime, int64_t limit)
{
    pd_error err;
    int64_t time;
    return access_check_lifetime(lifetime, limit, NOW, &time, &err) < 0 ? -(int)err.code : time;
}

static void a_key_makes_none_that_outlasts_it(void **state)
{
    (void)state;
    const Google__Protobuf__Duration *hour = pd_duration_new(&arena, 3600000);
    assert_int_equal(expiry_of(NULL, 0), 0);
    assert_int_equal(expiry_of(hour, 0), NOW + US_PER_HOUR);
    assert_int_equal(expiry_of(NULL, NOW + 5), NOW + 5);
    assert_int_equal(expiry_of(hour, NOW + US_PER_HOUR), NOW + US_PER_HOUR);
    assert_int_equal(expiry_of(hour, NOW + US_PER_HOUR - 1), -PD_PERMISSION_DENIED);
    assert_int_equal(expiry_of(pd_duration_new(&arena, 0), 0), -PD_INVALID_ARGUMENT);
    assert_int_equal(expiry_of(pd_duration_new(&arena, INT64_MAX), 0), -PD_INVALID_ARGUMENT);
}

static int delete_tenant(char *id, char *name)
{
    return access_check_tenant_deletion(&chief, &(Paddock__V1__Tenant){.id = id, .name = name},
                                        NULL);
}

static void tenants_have_rules(void **state)
{
    (void)state;
    assert_int_equal(access_check_tenant_name(repeated(63), NULL), 0);
    assert_int_equal(access_check_tenant_name(repeated(64), NULL), -1);
    assert_int_equal(access_check_tenant_name("A team", NULL), -1);
    assert_int_equal(delete_tenant("blue", "other"), 0);
    assert_int_equal(delete_tenant("red", "own"), -1);
    assert_int_equal(delete_tenant("blue", "default"), -1);
}

static bool same(struct digest a, struct digest b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static struct idempotency digests(const pd_caller *caller, const char *json)
{
    struct idempotency result;
    assert_int_equal(idempotency_init(&result, &(struct secret){0}, caller, false,
                                      parse(&paddock__v1__create_sandbox_request__descriptor, json),
                                      NULL),
                     0);
    return result;
}

static void a_retry_is_recognised_and_nothing_else(void **state)
{
    (void)state;
    static const char request[] = "{'idempotencyKey':'k','env':{'A':'1','B':'2'}}";
    struct idempotency first = digests(&admin, request);
    struct idempotency reordered =
        digests(&admin, "{'idempotencyKey':'k','env':{'B':'2','A':'1'}}");
    struct idempotency changed = digests(&admin, "{'idempotencyKey':'k','env':{'A':'1','B':'3'}}");
    assert_true(same(first.key, reordered.key) && same(first.request, reordered.request));
    assert_true(same(first.key, changed.key) && !same(first.request, changed.request));
    assert_false(same(first.request, digests(&chief, request).request));
    assert_false(same(first.key, digests(&(pd_caller){"blue", "k3", admin.role}, request).key));
    assert_false(same(first.key, first.seal));
    assert_false(digests(&admin, "{}").keyed);
}

static void secret_files_may_be_saved_as_editors_save_them(void **state)
{
    struct secret clean, edited;
    pd_error err;
    assert_ok(secret_load(scratch_write(*state, "a", SECRET, &arena), &clean, &err), &err);
    assert_ok(secret_load(scratch_write(*state, "b", "\xef\xbb\xbf" SECRET "\r\n\n", &arena),
                          &edited, &err),
              &err);
    assert_string_equal(secret_access_token(&clean, "s1", &arena),
                        secret_access_token(&edited, "s1", &arena));
    assert_string_not_equal(secret_access_token(&clean, "s1", &arena),
                            secret_access_token(&clean, "s2", &arena));
    assert_int_equal(secret_load(scratch_write(*state, "c", "short\n", &arena), &clean, &err), -1);
    assert_contains(err.message, "at least 32 bytes");

    char key[PD_API_KEY_SIZE];
    assert_ok(
        secret_load_api_key(scratch_write(*state, "d", "\n" API_KEY "\r\n", &arena), key, &err),
        &err);
    assert_string_equal(key, API_KEY);
    assert_int_equal(secret_load_api_key(scratch_write(*state, "e", SECRET, &arena), key, &err),
                     -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_reaches_no_higher_than_its_role),
        cmocka_unit_test(a_key_makes_none_that_outlasts_it),
        cmocka_unit_test(tenants_have_rules),
        cmocka_unit_test(a_retry_is_recognised_and_nothing_else),
        cmocka_unit_test_in_scratch(secret_files_may_be_saved_as_editors_save_them),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
