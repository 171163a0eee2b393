#include "common/base/text.h"
#include "services/guest-agent/port/sshd_options.h"
#include "tests/unit/unit.h"

#define KEY "ssh-ed25519 AAAAkey"

static bool has(char *const *options, const char *wanted)
{
    assert_non_null(options);
    while (*options && !pd_text_equal(*options, wanted))
        options++;
    return *options != NULL;
}

static void a_key_counts_however_it_was_saved(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    struct plan plan = {.environment = (char *[]){"A=\"\\", NULL}, .user.name = "me"};
    char **options = sshd_options("\xef\xbb\xbf\r\n" KEY " 100%\r\n", &plan, "", &arena, NULL);
    assert_true(has(options, "AuthorizedKeysCommand=/bin/echo " KEY));
    assert_true(has(options, "SetEnv \"A=\\\"\\\\\""));
}

static void only_a_locked_account_goes_through_pam(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    struct plan plan = {.environment = (char *[]){"A=1", NULL}, .user.name = "me"};
    assert_true(has(sshd_options(KEY, &plan, "me:!:1\n", &arena, NULL), "UsePAM=yes"));
    assert_false(has(sshd_options(KEY, &plan, "acme:!:1\nme:*:1\n", &arena, NULL), "UsePAM=yes"));
}

static void too_large_an_environment_is_refused_and_not_cut(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    char *many[SSHD_MAX_VARIABLES + 2] = {0};
    for (size_t i = 0; i < SSHD_MAX_VARIABLES; i++)
        many[i] = "A=1";
    struct plan plan = {.environment = many, .user.name = "me"};
    pd_error err;
    assert_non_null(sshd_options(KEY, &plan, "", &arena, &err));
    many[SSHD_MAX_VARIABLES] = "A=1";
    assert_null(sshd_options(KEY, &plan, "", &arena, &err));
    assert_contains(err.message, "901 variables");
    plan.environment =
        (char *[]){pd_arena_format(&arena, "A=%*s", (int)SSHD_MAX_VARIABLE_BYTES, ""), NULL};
    assert_null(sshd_options(KEY, &plan, "", &arena, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_counts_however_it_was_saved),
        cmocka_unit_test(only_a_locked_account_goes_through_pam),
        cmocka_unit_test(too_large_an_environment_is_refused_and_not_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
