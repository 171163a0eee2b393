#include "common/json/json.h"
#include "common/policy/binding.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

static Paddock__V1__SecretBinding *binding_of(const char *fields, pd_arena *arena)
{
    return quoted_message(&paddock__v1__secret_binding__descriptor,
                          pd_arena_format(arena, "{%s}", fields), arena);
}

static void every_way_to_widen_a_binding_is_noticed(void **state)
{
    (void)state;
    static const struct {
        const char *narrow, *wide, *field;
    } cases[] = {
        {"'hosts': ['a.test']", "'hosts': ['b.test', 'a.test']", "hosts"},
        {"'hosts': ['x.a.test']", "'hosts': ['*.a.test']", "hosts"},
        {"'hosts': ['*.x.a.test']", "'hosts': ['*.a.test']", "hosts"},
        {"'hosts': ['*.a.test']", "'hosts': ['*.a.test', 'a.test']", "hosts"},
        {"", "'anyHeaderRule': true", "any_header_rule"},
        {"'methods': ['GET']", "", "methods"},
        {"'methods': ['GET']", "'methods': ['GET', 'PUT']", "methods"},
        {"'paths': ['/a']", "", "paths"},
        {"'paths': ['/a/b']", "'paths': ['/a/*']", "paths"},
        {"'paths': ['/a/*']", "'paths': ['/a/**']", "paths"},
        {"'paths': ['/a/b/**']", "'paths': ['/a/**']", "paths"},
        {"'headers': ['authorization']", "", "headers"},
        {"'headers': ['x-a']", "'headers': ['x-a', 'user-agent']", "headers"},
        {"", "'queryParameters': ['key']", "query_parameters"},
        {"'requestsPerMinute': 5", "", "requests_per_minute"},
        {"'requestsPerMinute': 5", "'requestsPerMinute': 6", "requests_per_minute"},
        {"", "'allowPlainHttp': true", "allow_plain_http"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const Paddock__V1__SecretBinding *narrow = binding_of(cases[i].narrow, &arena);
        const Paddock__V1__SecretBinding *wide = binding_of(cases[i].wide, &arena);
        const char *field = pd_binding_widening(narrow, wide);
        assert_string_equal(field ? field : cases[i].wide, cases[i].field);
        assert_null(pd_binding_widening(wide, narrow));
        assert_null(pd_binding_widening(wide, wide));
    }
    assert_non_null(
        pd_binding_widening(binding_of("", &arena), binding_of("'headers': ['x-a']", &arena)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_widen_a_binding_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
