#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "services/tool-gateway/catalogue/index.h"
#include "services/tool-gateway/catalogue/words.h"
#include "tests/unit/unit.h"

enum { VOCABULARY = 20000, QUERIES = 200, LIMIT = 10 };

static void words_are_split_and_stemmed(void **state)
{
    (void)state;
    static const char *const alike[][2] = {
        {"getHTTPResponse_code", "get http response code"},
        {"Creates the entries", "creating an entry"},
        {"listURLs", "list url"},
        {"committed branches", "commit branch"},
        {"addresses, statuses", "address status"},
    };
    for (size_t i = 0; i < PD_COUNT(alike); i++) {
        pd_autobuffer pd_buffer left = {0}, right = {0};
        char word[MAX_WORD + 1];
        for (const char *at = alike[i][0]; (at = next_word(at, word));)
            pd_buffer_printf(&left, "%s ", word);
        for (const char *at = alike[i][1]; (at = next_word(at, word));)
            pd_buffer_printf(&right, "%s ", word);
        assert_true(left.length > 0);
        assert_string_equal(pd_buffer_text(&left), pd_buffer_text(&right));
    }
}

static void names_and_rare_words_count_most(void **state)
{
    (void)state;
    pd_auto(word_index) word_index *index = index_new();
    index_add(index, "git/git_log", "Shows the commits of a branch");
    index_add(index, "git/git_create_branch", "Creates a new branch");
    index_add(index, "tracker/create_issue", "Creates an issue");
    index_add(index, "weather/forecast", "Tells the weather");
    index_seal(index);
    const bitset all = 0xf;
    struct hits hits = index_search(index, &all, "how to create a branch", LIMIT);
    assert_int_equal(hits.count, 3);
    assert_int_equal(hits.numbers[0], 1);
    assert_int_equal(index_search(index, &all, "creating issues", 1).numbers[0], 2);
    assert_int_equal(index_search(index, &all, "the of nothing", LIMIT).count, 0);
}

/* The word of rank r is about r times rarer than the first. */
static void add_words(pd_buffer *text, int count, uint64_t *seed)
{
    for (int i = 0; i < count; i++)
        pd_buffer_printf(text, "w%dx ",
                         (int)pow(VOCABULARY, (double)(next_random(seed) % 10000) / 10000));
}

/* Of `count` generated tools, every `step`th. */
static word_index *generate(size_t count, size_t step)
{
    word_index *index = index_new();
    for (uint64_t i = 0; i < count; i += step) {
        uint64_t seed = i;
        pd_autobuffer pd_buffer title = {0}, text = {0};
        add_words(&title, 3, &seed);
        add_words(&text, 10 + (int)(i % 20), &seed);
        index_add(index, pd_buffer_text(&title), pd_buffer_text(&text));
    }
    index_seal(index);
    return index;
}

static bitset *every(size_t step, size_t count)
{
    bitset *set = pd_alloc_array(BITSET_WORDS(count), sizeof(bitset));
    for (size_t i = 0; i < count; i += step)
        bitset_add(set, i);
    return set;
}

static struct hits search(const word_index *index, const bitset *visible, uint64_t seed)
{
    pd_autobuffer pd_buffer query = {0};
    seed += UINT64_C(1) << 40;
    add_words(&query, 1 + (int)(seed % 4), &seed);
    return index_search(index, visible, pd_buffer_text(&query), LIMIT);
}

static void hidden_tools_might_as_well_not_exist(void **state)
{
    (void)state;
    enum { COUNT = 4200, STEP = 3 };
    pd_auto(word_index) word_index *whole = generate(COUNT, 1);
    pd_auto(word_index) word_index *part = generate(COUNT, STEP);
    pd_autofree bitset *some = every(STEP, COUNT), *all = every(1, COUNT / STEP);
    size_t found = 0;
    for (uint64_t query = 0; query < QUERIES; query++) {
        struct hits among = search(whole, some, query), alone = search(part, all, query);
        assert_int_equal(among.matching, alone.matching);
        assert_int_equal(among.count, alone.count);
        for (size_t i = 0; i < among.count; i++, found++)
            assert_int_equal(among.numbers[i], alone.numbers[i] * STEP);
    }
    assert_true(found > QUERIES);
}

static bool repeats_a_word(const char *text)
{
    char word[MAX_WORD + 1];
    while ((text = next_word(text, word)))
        if (strstr(text, word))
            return true;
    return false;
}

static size_t scored_among(size_t count)
{
    pd_auto(word_index) word_index *index = generate(count, 1);
    pd_autofree bitset *all = every(1, count);
    size_t scored = 0;
    for (uint64_t query = 0; query < QUERIES; query++)
        scored += search(index, all, query).scored;

    /* A tool is found by a name of three words, however common each of them is. */
    for (uint64_t i = 0; i < QUERIES; i++) {
        pd_autobuffer pd_buffer title = {0};
        add_words(&title, 3, &(uint64_t){i});
        if (repeats_a_word(pd_buffer_text(&title)))
            continue;
        struct hits hits = index_search(index, all, pd_buffer_text(&title), MAX_HITS);
        size_t place = 0;
        while (place < hits.count && hits.numbers[place] != i)
            place++;
        if (place == hits.count)
            fail_msg("tool %ju is not found by '%s'", (uintmax_t)i, pd_buffer_text(&title));
    }
    return scored;
}

static void ten_times_the_tools_take_at_most_three_times_the_scoring(void **state)
{
    (void)state;
    size_t few = scored_among(4200);
    assert_in_range(scored_among(42000), few, 3 * few);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_split_and_stemmed),
        cmocka_unit_test(names_and_rare_words_count_most),
        cmocka_unit_test(hidden_tools_might_as_well_not_exist),
        cmocka_unit_test(ten_times_the_tools_take_at_most_three_times_the_scoring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
