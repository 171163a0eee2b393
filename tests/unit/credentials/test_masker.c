#include <sodium.h>

#include "common/scrub/masker.h"
#include "tests/unit/unit.h"

static pd_arena arena;

static int free_arena(void **state)
{
    (void)state;
    pd_arena_done(&arena);
    return 0;
}

static pd_search *search_of(const char *value, const char *previous)
{
    pd_needle_set *set = pd_arena_new(&arena, pd_needle_set);
    pd_search *wanted = pd_arena_new(&arena, pd_search);
    pd_needles_add(set, value, &arena);
    pd_needles_add(set, previous, &arena);
    pd_search_add(wanted, set);
    return wanted;
}

/* Cuts after `first` bytes, and then after each `step`. */
static char *mask_in_pieces(const pd_search *wanted, const char *text, size_t first, size_t step)
{
    pd_masker mask = {wanted};
    pd_autobuffer pd_buffer out = {0};
    size_t length = strlen(text);
    pd_masker_push(&mask, text, first, false, &out);
    for (size_t at = first; at < length; at += step)
        pd_masker_push(&mask, text + at, PD_MIN(step, length - at), false, &out);
    pd_masker_push(&mask, NULL, 0, true, &out);
    pd_masker_done(&mask);
    return pd_arena_copy(&arena, out.data, out.length);
}

static char *mask_at_every_cut(const pd_search *wanted, const char *text)
{
    char *whole = pd_mask_text(wanted, text, &arena);
    for (size_t cut = 0; cut <= strlen(text); cut++)
        assert_string_equal(mask_in_pieces(wanted, text, cut, strlen(text)), whole);
    assert_string_equal(mask_in_pieces(wanted, text, 0, 1), whole);
    return whole;
}

static char *between_brackets(const char *text, bool masked)
{
    char *whole = pd_arena_format(&arena, "[%s]", text);
    if (masked)
        memset(whole + 1, '*', strlen(text));
    return whole;
}

static void each_spelling_is_masked(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"sk-a/b+c=", "sk-a/b+c="},
        {"sk-a/b+c=", "sk-a%2Fb%2Bc%3D"},
        {"sk-a/b+c=", "sk-a/b%2bc%3d"},
        {"sk-a/b+c=", "%73%6B%2Da/b+c="},
        {"sk-a/b+c=", "sk-a%252Fb%252Bc%253D"},
        {"sk-a/b+c=", "sk-a\\/b\\u002Bc\\u003d"},
        {"sk-a/b+c=", "\\u0073k-a\\/b%2Bc="},
        {"two words", "two+words"},
        {" padded ", "padded"},
        {"a\"b\\c", "a\\\"b\\\\c"},
        {"a%41\\\\b", "a%41\\\\b"},
        {"a%41\\\\b", "a%41\\\\\\\\b"},
        {"a%41\\\\b", "a%2541%5C%5Cb"},
        {"ends%", "ends%"},
        {"é€😀x", "\\u00e9\\u20AC\\ud83d\\ude00x"},
        {"é€😀x", "%C3%A9€😀x"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(
            mask_at_every_cut(search_of(cases[i][0], NULL), between_brackets(cases[i][1], false)),
            between_brackets(cases[i][1], true));
}

static void other_text_stays(void **state)
{
    (void)state;
    static const char *const texts[] = {"sk-valuE", "sk-valu", "sk-val\nue", "100% \\u12 \\ud83d %",
                                        "k-value",  ""};
    for (size_t i = 0; i < PD_COUNT(texts); i++)
        assert_string_equal(mask_at_every_cut(search_of("sk-value", "abc"), texts[i]), texts[i]);
    assert_int_equal(search_of("abc", NULL)->count, 0);
}

static void values_that_overlap_are_both_masked(void **state)
{
    (void)state;
    assert_string_equal(mask_at_every_cut(search_of("token-1", "token-12"), "token-12 token-13"),
                        "******** *******3");
    assert_string_equal(mask_at_every_cut(search_of("abcdef", "defghi"), "xabcdefghix"),
                        "x*********x");
    assert_string_equal(mask_at_every_cut(search_of("abab", NULL), "aababab"), "a******");
}

static char *random_text(uint64_t *seed, size_t length, const char *alphabet)
{
    char *text = pd_arena_alloc(&arena, length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[next_random(seed) % strlen(alphabet)];
    return text;
}

static void base64_stays_valid_and_loses_the_value_at_any_alignment(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t round = 0; round < 120; round++) {
        size_t before = round % 6, length = 8 + next_random(&seed) % 24;
        char *value = random_text(&seed, length, "abcXYZ019?>~-_");
        char *plain = pd_arena_format(&arena, "%.*s%s%.*s", (int)before, "user::", value,
                                      (int)(round / 6 % 4), "....");
        int variant = round / 24 % 2 ? sodium_base64_VARIANT_ORIGINAL
                                     : sodium_base64_VARIANT_URLSAFE_NO_PADDING;
        char encoded[100];
        uint8_t decoded[100];
        sodium_bin2base64(encoded, sizeof encoded, (uint8_t *)plain, strlen(plain), variant);
        char *masked = mask_at_every_cut(search_of(value, NULL), encoded);
        assert_int_equal(sodium_base642bin(decoded, sizeof decoded, masked, strlen(masked), NULL,
                                           NULL, NULL, variant),
                         0);
        assert_memory_equal(decoded, plain, before);
        assert_memory_equal(decoded + before + 1, "********************************", length - 2);
        assert_memory_equal(decoded + before + length, plain + before + length,
                            strlen(plain) - before - length);
    }
}

/* Small alphabets make near misses, overlaps and broken escapes common. */
static void the_result_never_depends_on_the_cuts_or_holds_the_value(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        const char *alphabet = round % 2 ? "ab" : "a%25\\u0/";
        char *value = random_text(&seed, 4 + next_random(&seed) % 6, alphabet);
        char *previous = random_text(&seed, 4 + next_random(&seed) % 6, alphabet);
        char *text = pd_arena_format(&arena, "%s%s%s%s", random_text(&seed, 12, alphabet), value,
                                     random_text(&seed, round % 9, alphabet), previous);
        char *masked = mask_at_every_cut(search_of(value, previous), text);
        assert_int_equal(strlen(masked), strlen(text));
        assert_null(strstr(masked, value));
        assert_null(strstr(masked, previous));
        pd_arena_done(&arena);
    }
}

static size_t held_after(const char *text)
{
    pd_masker mask = {search_of("sk-live-0123456789", NULL)};
    pd_autobuffer pd_buffer out = {0};
    pd_masker_push(&mask, text, strlen(text), false, &out);
    pd_masker_done(&mask);
    return strlen(text) - out.length;
}

static void only_what_begins_like_a_value_is_held_back(void **state)
{
    (void)state;
    assert_int_equal(held_after("data: hello!"), 0);
    assert_int_equal(held_after("data: sk-live-01\n\n"), 0);
    assert_int_equal(held_after("data: sk-X!"), 0);
    assert_int_equal(held_after("data: sk"), 2);
    assert_int_equal(held_after("data: sk-live-01"), 10);
}

static void holding_back_does_not_tell_a_right_guess_from_a_wrong_one(void **state)
{
    (void)state;
    static const char *const guesses[][2] = {
        {"sk-li", "sk-l!"},
        {"sk-live-012345678", "sk-live-01234567!"},
        {"%73%6b%2d%6c%69%76%65-", "%73%6b%2d%6c%69%76%65!"},
        {"sk-live-0!!!!!!!!!", "sk-live-!!!!!!!!!!"},
        {"c2stbGl2", "c2stbGl!"},
    };
    for (size_t i = 0; i < PD_COUNT(guesses); i++)
        assert_int_equal(held_after(guesses[i][0]), held_after(guesses[i][1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_is_masked),
        cmocka_unit_test(other_text_stays),
        cmocka_unit_test(values_that_overlap_are_both_masked),
        cmocka_unit_test(base64_stays_valid_and_loses_the_value_at_any_alignment),
        cmocka_unit_test(the_result_never_depends_on_the_cuts_or_holds_the_value),
        cmocka_unit_test(only_what_begins_like_a_value_is_held_back),
        cmocka_unit_test(holding_back_does_not_tell_a_right_guess_from_a_wrong_one),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
