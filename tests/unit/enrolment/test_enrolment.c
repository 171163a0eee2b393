#include "common/enrolment/invitation.h"
#include "common/enrolment/renewer.h"
#include "tests/unit/unit.h"

static pd_error err;

static char *sample_token(pd_arena *arena)
{
    pd_invitation invitation = PADDOCK__INTERNAL__V1__INVITATION__INIT;
    invitation.scheduler_address = "10.0.0.1:7000";
    invitation.key = "-----BEGIN PRIVATE KEY-----\nMIGHAgEAMBMGByqGSM49\n";
    return pd_invitation_encode(&invitation, arena);
}

static void a_token_is_one_word_and_survives_an_editor(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const char *token = sample_token(&arena);
    assert_null(strpbrk(token, " \n=+/"));
    const char *saved =
        pd_arena_format(&arena, "\xef\xbb\xbf\r\n%.20s\r\n %s\r\n", token, token + 20);
    pd_invitation *read;
    assert_ok(pd_invitation_decode(saved, &read, &arena, &err), &err);
    assert_string_equal(read->scheduler_address, "10.0.0.1:7000");
    assert_contains(read->key, "MIGHAgEAMBMGByqGSM49");
}

static void a_token_that_is_cut_short_anywhere_is_refused(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    char *token = sample_token(&arena);
    pd_invitation *read;
    for (size_t length = strlen(token); length-- > 0;) {
        token[length] = '\0';
        assert_int_equal(pd_invitation_decode(token, &read, &arena, &err), -1);
        assert_contains(err.message, length < 8 ? "starts with pdjoin1_" : "copied whole");
    }
}

static void renewal_is_due_after_a_third(void **state)
{
    (void)state;
    assert_false(pd_renewal_is_due(1000, 1300, 1000));
    assert_false(pd_renewal_is_due(1000, 1300, 1099));
    assert_true(pd_renewal_is_due(1000, 1300, 1100));
    assert_true(pd_renewal_is_due(1000, 1300, 999));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_one_word_and_survives_an_editor),
        cmocka_unit_test(a_token_that_is_cut_short_anywhere_is_refused),
        cmocka_unit_test(renewal_is_due_after_a_third),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
