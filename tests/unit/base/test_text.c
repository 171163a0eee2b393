#include "common/base/memory.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

static void durations_add_their_parts(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t milliseconds;
    } cases[] = {
        {"0", 0},           {"90", 90000},       {"250ms", 250},    {"5M", 300000},
        {"1h30m", 5400000}, {"1h 30m", 5400000}, {"7d", 604800000},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        int64_t value;
        pd_error err;
        assert_ok(pd_parse_duration(cases[i].text, &value, &err), &err);
        assert_int_equal(value, cases[i].milliseconds);
    }
}

static void sizes_take_any_spelling_of_their_unit(void **state)
{
    (void)state;
    static const char *const spellings[] = {"2048", "2048M", "2048 MiB", "2g", "2GB", "2GiB"};
    for (size_t i = 0; i < PD_COUNT(spellings); i++) {
        uint64_t value;
        pd_error err;
        assert_ok(pd_parse_mebibytes(spellings[i], &value, &err), &err);
        assert_int_equal(value, 2048);
    }
}

static void bad_numbers_are_quoted_in_the_error(void **state)
{
    (void)state;
    static const char *const bad[] = {"",    "-1", "1.5",  "1 2",
                                      "ten", "5x", "0x10", "99999999999999999999"};
    for (size_t i = 0; i < PD_COUNT(bad); i++) {
        uint64_t number;
        int64_t duration;
        pd_error err;
        assert_int_equal(pd_parse_unsigned(bad[i], UINT64_MAX, &number, &err), -1);
        assert_int_equal(pd_parse_mebibytes(bad[i], &number, &err), -1);
        assert_int_equal(pd_parse_duration(bad[i], &duration, &err), -1);
        assert_contains(err.message, bad[i]);
    }
    int64_t duration;
    assert_int_equal(pd_parse_duration("999999999999999d", &duration, NULL), -1);
}

static void names_are_safe_in_paths_and_subjects(void **state)
{
    (void)state;
    static const char *const bad[] = {"",   "..", "a/b", "a.b", "A",
                                      "-a", "a-", "a b", "*",   "abcdefghi"};
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_false(pd_text_is_name(bad[i], 8));
    assert_true(pd_text_is_name("host-123", 8));
}

static void only_well_formed_utf8_is_valid(void **state)
{
    (void)state;
    static const char *const bad[] = {"\x80",         "\xc0\xaf",         "\xe2\x82",
                                      "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"};
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_false(pd_utf8_valid(bad[i], strlen(bad[i])));
    assert_false(pd_utf8_valid("a\0b", 3));
    assert_true(pd_utf8_valid("aé€😀", strlen("aé€😀")));
}

static void any_bytes_can_be_repaired(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[17] = "";
        for (size_t i = 0; i < sizeof text - 1; i++)
            text[i] = (char)(1 + next_random(&seed) % 255);
        pd_utf8_repair(text);
        assert_true(pd_utf8_valid(text, sizeof text - 1));
    }
}

static void only_a_near_word_is_suggested(void **state)
{
    (void)state;
    static const char *const words[] = {"listen", "log.level", "pool.size"};
    assert_string_equal(pd_text_closest("lisen", words, PD_COUNT(words)), "listen");
    assert_string_equal(pd_text_closest("POOL.SIEZ", words, PD_COUNT(words)), "pool.size");
    assert_null(pd_text_closest("database", words, PD_COUNT(words)));
}

static void endings_and_lists_are_compared_whole(void **state)
{
    (void)state;
    assert_true(pd_text_ends_with("a_id", "_id") && pd_text_ends_with("_id", "_id"));
    assert_false(pd_text_ends_with("id", "_id") || pd_text_ends_with("_ids", "_id"));
    static const char *const list[] = {"GET", "PUT", NULL};
    assert_true(pd_text_listed("PUT", list));
    assert_false(pd_text_listed("put", list) || pd_text_listed("PU", list) ||
                 pd_text_listed(NULL, list));
    char *texts[] = {"a", "b"};
    assert_true(pd_text_among("b", texts, 2));
    assert_false(pd_text_among("b", texts, 1) || pd_text_among("b", NULL, 0));
}

static void only_ascii_letters_change_their_case(void **state)
{
    (void)state;
    char text[] = "aZ-9\u00c9\u00e9";
    assert_string_equal(pd_text_lower(text), "az-9\u00c9\u00e9");
    assert_string_equal(pd_text_upper(text), "AZ-9\u00c9\u00e9");
}

static void a_word_has_an_alphabet_and_a_length(void **state)
{
    (void)state;
    assert_true(pd_text_is_made_of("aZ9", PD_LETTERS_AND_DIGITS, 3));
    static const char *const bad[] = {"", "abcd", "a b", "aZ", NULL};
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_false(pd_text_is_made_of(bad[i], PD_LOWER_CASE_AND_DIGITS, 3));
}

static void hexadecimal_digits_are_told_and_read(void **state)
{
    (void)state;
    assert_true(pd_is_hex("09af", 4));
    static const char *const bad[] = {"09a", "09af0", "09AF", "09af ", NULL};
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_false(pd_is_hex(bad[i], 4));
    static const int values[][2] = {{'0', 0},  {'9', 9}, {'a', 10},      {'F', 15},
                                    {'g', -1}, {-2, -1}, {256 + 'a', -1}};
    for (size_t i = 0; i < PD_COUNT(values); i++)
        assert_int_equal(pd_hex_value(values[i][0]), values[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_add_their_parts),
        cmocka_unit_test(sizes_take_any_spelling_of_their_unit),
        cmocka_unit_test(bad_numbers_are_quoted_in_the_error),
        cmocka_unit_test(names_are_safe_in_paths_and_subjects),
        cmocka_unit_test(only_well_formed_utf8_is_valid),
        cmocka_unit_test(any_bytes_can_be_repaired),
        cmocka_unit_test(only_a_near_word_is_suggested),
        cmocka_unit_test(endings_and_lists_are_compared_whole),
        cmocka_unit_test(only_ascii_letters_change_their_case),
        cmocka_unit_test(a_word_has_an_alphabet_and_a_length),
        cmocka_unit_test(hexadecimal_digits_are_told_and_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
