#include "cli/identity/provider_file.h"
#include "common/json/json.h"
#include "tests/unit/unit.h"

/* Its JSON, or the error. */
static const char *parsed(const char *text, pd_arena *arena)
{
    pd_error err;
    const Paddock__V1__Provider *provider = parse_provider_file(text, strlen(text), arena, &err);
    if (!provider)
        return pd_arena_strdup(arena, err.message);
    pd_autobuffer pd_buffer json = {0};
    pd_json_encode(&provider->base, 0, &json);
    return pd_arena_strdup(arena, pd_buffer_text(&json));
}

static void roles_and_times_are_as_options_take_them(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_string_equal(
        parsed("audiences: a\nrules:\n- {claims: {id: 007}, role: Approver, max_lifetime: 1h30m}",
               &arena),
        "{\"audiences\":[\"a\"],\"rules\":[{\"claims\":{\"id\":\"007\"},\"role\":\"ROLE_APPROVER\","
        "\"maxLifetime\":\"5400s\"}]}");
}

static void no_slip_drops_a_condition(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"rules:\n- claims:\n    groups: a\n    groups: b", "line 4: 'groups' is given twice"},
        {"rules:\n- claims:\n    groups:\n", "groups"},
        {"rules:\n- claims: {groups: [a, b]}", "groups"},
        {"rules:\n- claim: {groups: a}", "unknown field \"claim\""},
        {"rules:\n- role: boss", "rules[0]: role: 'boss'"},
        {"", "expected issuer"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *error = parsed(cases[i][0], &arena);
        assert_contains(error, cases[i][1]);
        assert_int_not_equal(*error, '{');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(roles_and_times_are_as_options_take_them),
        cmocka_unit_test(no_slip_drops_a_condition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
