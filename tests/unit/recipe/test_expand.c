#include <fnmatch.h>
#include <sys/stat.h>

#include "services/template-builder/dockerfile/expand.h"
#include "services/template-builder/dockerfile/mode.h"
#include "services/template-builder/dockerfile/pattern.h"
#include "services/template-builder/dockerfile/words.h"
#include "tests/unit/unit.h"

static const char *get(const void *user, const char *name)
{
    (void)user;
    static char *settings[] = {"A=x y", "EMPTY=", "S=foobarbaz", "Q=a*\xc3\xa9", "D=$A'"};
    return words_get(&(struct words){settings, PD_COUNT(settings)}, name);
}

static void words_expand_as_the_reference_says(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"$A/${A}_$A_/$NONE.", "x y/x y_/."},
        {"'$A'\"$A\"", "$Ax y"},
        {"\\$A \\${A} a\\ b \\\\", "$A ${A} a b \\"},
        {"\"\\$A \\\" \\n '\"", "$A \" \\n '"},
        {"$D", "$A'"},
        {"$ $(date) 5$", "$ $(date) 5$"},
        {"${NONE:-d} ${EMPTY:-d} ${EMPTY-d} ${A:-d}", "d d  x y"},
        {"${NONE:+d}/${EMPTY:+d}/${EMPTY+d}/${A:+d}", "//d/d"},
        {"${NONE:-${EMPTY:-\"}$S\"}}", "}foobarbaz"},
        {"${A:?} ${EMPTY?} ${A:-${NONE:?}}", "x y  x y"},
        {"${S#f*b} ${S##f*b} ${S%b*} ${S%%b*} ${S#x}", "arbaz az foobar foo foobarbaz"},
        {"${S/ba/fo} ${S//ba/fo} ${S/o*a/-} ${S//o}", "fooforbaz fooforfoz f-z fbarbaz"},
        {"${Q%?} ${Q#?\\*} ${Q/\\*/+}", "a* \xc3\xa9 a+\xc3\xa9"},
        {"${NONE:?say which}", "NONE: say which"},
        {"${EMPTY:?}", "EMPTY: it must be set"},
        {"${}", "a ${ is not followed by a name"},
        {"${A:1}", "'${A' must go on with } or one of :- :+ :? - + ? # % /"},
    };
    pd_autoarena pd_arena arena = {0};
    struct variables variables = {get, NULL, EXPANSION_BUDGET};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        const char *word = expand_word(cases[i][0], '\\', &variables, &arena, &err);
        assert_string_equal(word ? word : err.message, cases[i][1]);
    }
    assert_string_equal(expand_word("c:\\$A`$A", '`', &variables, &arena, NULL), "c:\\x y$A");
    assert_string_equal(expand_text("'$A' \"\\$A\" \\n\\\\ $? a\\\nb", &variables, &arena, NULL),
                        "'x y' \"$A\" \\n\\ $? ab");
}

static void random_text(uint64_t *seed, const char *letters, char text[8])
{
    memset(text, 0, 8);
    for (uint64_t i = next_random(seed) % 8; i-- > 0;)
        text[i] = letters[next_random(seed) % strlen(letters)];
}

static void trimming_agrees_with_fnmatch(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned round = 0; round < 20000; round++) {
        char pattern[8];
        char text[8];
        random_text(&seed, "ab**?", pattern);
        random_text(&seed, "ab", text);
        size_t longest_start = 0;
        size_t shortest_end = strlen(text);
        for (size_t i = 0; i <= strlen(text); i++) {
            pd_autofree char *start = pd_strndup(text, i);
            longest_start = fnmatch(pattern, start, 0) == 0 ? i : longest_start;
            shortest_end = fnmatch(pattern, text + i, 0) == 0 ? i : shortest_end;
        }
        int64_t budget = EXPANSION_BUDGET;
        pd_autobuffer pd_buffer out = {0};
        pattern_trim_start(pattern, text, true, &out, &budget);
        assert_string_equal(pd_buffer_text(&out), text + longest_start);
        pd_buffer_truncate(&out, 0);
        pattern_trim_end(pattern, text, false, &out, &budget);
        assert_int_equal(out.length, shortest_end);
    }
}

static void modes_change_as_by_chmod(void **state)
{
    (void)state;
    static const struct {
        const char *change;
        uint32_t before, after;
    } cases[] = {
        {"0755", S_IFREG | 04600, 0755},       {"4711", S_IFREG, 04711},
        {"+x", S_IFREG | 0644, 0755},          {"u=rwX,go=rX", S_IFREG | 0600, 0644},
        {"u=rwX,go=rX", S_IFREG | 0700, 0755}, {"u=rwX,go=rX", S_IFDIR, 0755},
        {"g=u,o-r", S_IFREG | 0744, 0770},     {"u+s-w,+t", S_IFREG | 0644, 05444},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        uint32_t mode = cases[i].before;
        assert_int_equal(mode_apply(cases[i].change, &mode, NULL), 0);
        assert_int_equal(mode, (cases[i].before & S_IFMT) | cases[i].after);
    }
    static const char *const wrong[] = {"", "8", "17777", "u", "u+q", "+x,", "rwx"};
    for (size_t i = 0; i < PD_COUNT(wrong); i++)
        assert_int_equal(mode_apply(wrong[i], &(uint32_t){0}, NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_expand_as_the_reference_says),
        cmocka_unit_test(trimming_agrees_with_fnmatch),
        cmocka_unit_test(modes_change_as_by_chmod),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
