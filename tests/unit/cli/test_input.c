#include <stdlib.h>

#include "cli/frame/input.h"
#include "tests/unit/scratch.h"

static void text_loses_its_mark_and_utf16_is_named(void **state)
{
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    const char *marked = scratch_write(*state, "marked", "\xef\xbb\xbftoken\n", &arena);
    assert_string_equal(read_input_text(marked, PD_KIB, &arena, &err), "token\n");
    const char *wide = scratch_write(*state, "wide", "\xff\xfet", &arena);
    assert_null(read_input_text(wide, PD_KIB, &arena, &err));
    assert_contains(err.message, "wide: it is UTF-16");
}

static void only_our_variables_lose_their_line_end(void **state)
{
    (void)state;
    setenv("PADDOCK_URL", "http://a.test\r", 1);
    setenv("PADDOCK_REGISTRY_PASSWORD", " made up \r\n", 1);
    setenv("PADDOCK_CA_FILE", "\r", 1);
    setenv("OTHER", "kept\r", 1);
    trim_own_variables();
    assert_string_equal(getenv("PADDOCK_URL"), "http://a.test");
    assert_string_equal(getenv("PADDOCK_REGISTRY_PASSWORD"), " made up ");
    assert_string_equal(getenv("PADDOCK_CA_FILE"), "");
    assert_string_equal(getenv("OTHER"), "kept\r");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(text_loses_its_mark_and_utf16_is_named),
        cmocka_unit_test(only_our_variables_lose_their_line_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
