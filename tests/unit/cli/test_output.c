#include <stdlib.h>

#include "cli/frame/output.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

static void controls_are_escaped_and_text_is_kept(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x90\x8e", "caf\xc3\xa9 \xf0\x9f\x90\x8e"},
        {"\033[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"},
        {"\x9b\xe2\x80", "\\x9b\\xe2\\x80"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autobuffer pd_buffer out = {0};
        cli_escape(&out, cases[i][0]);
        assert_string_equal(pd_buffer_text(&out), cases[i][1]);
    }
}

static void any_bytes_become_plain_text(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[16] = "";
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = (char)next_random(&seed);
        pd_autobuffer pd_buffer out = {0};
        cli_escape(&out, text);
        assert_true(pd_utf8_valid(pd_buffer_text(&out), out.length));
        for (size_t i = 0; i < out.length; i++)
            assert_true(out.data[i] >= ' ' && !(out.data[i] == 0xc2 && out.data[i + 1] < 0xa0));
    }
}

static void a_quoted_word_hides_everything_from_the_shell(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer out = {0};
    cli_shell_quote(&out, "it's $(x)");
    assert_string_equal(pd_buffer_text(&out), "'it'\\''s $(x)'");
}

static void columns_line_up_by_characters(void **state)
{
    (void)state;
    cli_autotable cli_table table = {.columns = 3};
    CLI_ROW(&table, "A", "B", "C");
    CLI_ROW(&table, "\xc3\xa9t\xc3\xa9", "\n", "");
    CLI_ROW(&table, "", "", "z");
    pd_autofree char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    cli_table_print(&table, out);
    fclose(out);
    assert_string_equal(text, "A    B     C\n\xc3\xa9t\xc3\xa9  \\x0a\n           z\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(controls_are_escaped_and_text_is_kept),
        cmocka_unit_test(any_bytes_become_plain_text),
        cmocka_unit_test(a_quoted_word_hides_everything_from_the_shell),
        cmocka_unit_test(columns_line_up_by_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
