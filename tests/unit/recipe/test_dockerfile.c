#include <ctype.h>

#include "common/base/buffer.h"
#include "common/message/message.h"
#include "services/template-builder/dockerfile/recipe.h"
#include "tests/unit/heap.h"
#include "tests/unit/unit.h"

static const struct recipe *read_text(const char *text, pd_arena *arena, pd_error *err)
{
    Paddock__V1__Recipe *given = pd_message_new(arena, &paddock__v1__recipe__descriptor);
    given->dockerfile = pd_bytes_of(text);
    given->context = "context";
    return recipe_read(given, arena, err);
}

static void spell_step(const struct step *step, pd_buffer *out)
{
    pd_buffer_printf(out, "%s", step->for_shell ? "sh" : "");
    for (size_t i = 0; i < step->words.count; i++)
        pd_buffer_printf(out, "<%s>", step->words.items[i]);
    for (size_t i = 0; i < step->heredoc_count; i++)
        pd_buffer_printf(out, "{%s%s:%s}", step->heredocs[i].expands ? "$" : "",
                         step->heredocs[i].name, step->heredocs[i].body);
    const char *const options[] = {step->from, step->user, step->mode, step->script};
    for (size_t i = 0; i < PD_COUNT(options); i++)
        if (options[i])
            pd_buffer_printf(out, " %c=%s", "fums"[i], options[i]);
}

/* All steps but the first FROM. */
static const char *spell(const char *text, pd_arena *arena)
{
    pd_error err;
    const struct recipe *recipe = read_text(text, arena, &err);
    if (!recipe)
        return pd_arena_strdup(arena, err.message);
    pd_autobuffer pd_buffer out = {0};
    for (size_t i = 0; i < recipe->stage_count; i++) {
        for (size_t j = i == 0; j < recipe->stages[i].step_count; j++) {
            pd_buffer_append_text(&out, out.length ? "|" : "");
            spell_step(&recipe->stages[i].steps[j], &out);
        }
    }
    return pd_arena_strdup(arena, pd_buffer_text(&out));
}

static const char *const readings[][2] = {
    {"FROM a\nRUN echo 'a # b'", "sh<echo 'a # b'>"},
    {"FROM a\nRUN echo hello \\\n# comment\nworld", "sh<echo hello world>"},
    {"FROM a\nRUN a \\  \n\n   \n  # why \\\n  b\n", "sh<a   b>"},
    {"FROM a\nRUN echo \"\\\n  x\\\n  y\"", "sh<echo \"  x  y\">"},
    {"FROM a\n# no continuation \\\nRUN b", "sh<b>"},
    {"FROM a\nRUN a\\\\\nRUN b", "sh<a\\\\>|sh<b>"},
    {"FROM a\nRUN a \\", "sh<a>"},
    {"  FROM a\n\tRUN\t a  \n", "sh<a>"},
    {"# escape=`\nFROM a\nRUN dir c:\\\nRUN a `\n b", "sh<dir c:\\>|sh<a  b>"},
    {"#syntax=docker/dockerfile:1\n#\t EsCaPe = `\nFROM a\nRUN a`\nb", "sh<ab>"},
    {"# about\n# escape=`\nFROM a\nRUN a`\nRUN b", "sh<a`>|sh<b>"},
    {"# other=1\n# escape=`\nFROM a\nRUN a\\\nb", "sh<ab>"},
    {"\n# escape=`\nFROM a\nRUN a\\\nb", "sh<ab>"},
    {"# caf\xe9\nFROM a\nRUN b", "sh<b>"},
    {"FROM a\nRUN [\"a b\", \"\\u00e9\\n\"]", "<a b><\xc3\xa9\n>"},
    {"FROM a\nRUN [ -f x ] && y", "sh<[ -f x ] && y>"},
    {"FROM a\nCMD ['a']\nCMD []\nENTRYPOINT a b", "sh<['a']>||sh<a b>"},
    {"FROM a\nRUN --network=default -- a --b", "sh<a --b>"},
    {"FROM a\nENV a=1 b=\"x y\" c=x\\ y d= e==", "<a><1><b><\"x y\"><c><x\\ y><d><><e><=>"},
    {"FROM a\nENV a  x y=z", "<a><x y=z>"},
    {"FROM a\nARG a b=1 c=\"x y\"", "<a><b=1><c=\"x y\">"},
    {"FROM a\nWORKDIR /a b\nUSER a:b", "</a b>|<a:b>"},
    {"FROM a\nCOPY --chown=a:b --chmod=u+x --link a b* c/", "<a><b*><c/> u=a:b m=u+x"},
    {"FROM a\nCOPY [\"a b\", \"c\"]", "<a b><c>"},
    {"FROM a AS One\nFROM b\nCOPY --from=oNE a b", " f=b|<a><b> f=oNE"},
    {"FROM a\nHEALTHCHECK --interval=5s CMD [\"a\"]\nHEALTHCHECK none", "<a>|"},
    {"FROM a\nRUN <<EOF\n# kept\na \\\n\nb\nEOF\nRUN c", "sh<# kept\na \\\n\nb\n>|sh<c>"},
    {"FROM a\nRUN <<-EOF\n\t#!/bin/x\n\ta\n\tEOF", "sh<#!/bin/x\na\n> s=#!/bin/x\na\n"},
    {"FROM a\nRUN cat <<A >a && cat << 'B'\n1\nA\n2\nB",
     "sh<cat <<A >a && cat << 'B'\n1\nA\n2\nB>"},
    {"FROM a\nRUN echo '<<A' $((1 << 4)) <<<b it's", "sh<echo '<<A' $((1 << 4)) <<<b it's>"},
    {"FROM a\nCOPY <<a <<\"b\" /d/\n$x\na\n$y\nb", "</d/>{$a:$x\n}{b:$y\n}"},
};

static void instructions_are_read_as_the_reference_says(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(readings); i++)
        assert_string_equal(spell(readings[i][0], &arena), readings[i][1]);
}

static const char *with_line_ends(const char *text, const char *end, pd_arena *arena)
{
    pd_autobuffer pd_buffer out = {0};
    for (; *text; text++)
        pd_buffer_append(&out, *text == '\n' ? end : text, *text == '\n' ? strlen(end) : 1);
    return pd_arena_strdup(arena, pd_buffer_text(&out));
}

static const char *with_small_keywords(const char *text, pd_arena *arena)
{
    static const char *const keywords[] = {"FROM ", "RUN ", "COPY ", "ENV ", "CMD ", " AS "};
    char *copy = pd_arena_strdup(arena, text);
    for (size_t i = 0; i < PD_COUNT(keywords); i++)
        for (char *at; (at = strstr(copy, keywords[i]));)
            for (size_t j = 0; keywords[i][j]; j++)
                at[j] = (char)tolower((unsigned char)at[j]);
    return copy;
}

static void files_as_people_save_them_mean_the_same(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(readings); i++) {
        const char *text = readings[i][0];
        const char *const variants[] = {
            with_line_ends(text, "\r\n", &arena),
            with_line_ends(text, "\r", &arena),
            pd_arena_format(&arena, "\xef\xbb\xbf%s\n\n", text),
            with_small_keywords(text, &arena),
        };
        for (size_t j = 0; j < PD_COUNT(variants); j++)
            assert_string_equal(spell(variants[j], &arena), readings[i][1]);
    }
}

static void a_refusal_names_the_line_and_the_cause(void **state)
{
    (void)state;
    static const char *const refusals[][2] = {
        {"FROM a\n\nonbuild RUN x", "line 3: ONBUILD is not supported"},
        {"FROM a\nRUN a \\\n b\nRUN --mount=type=ssh x", "line 4: RUN --mount=type=ssh is not"},
        {"FROM a\nRUN --mount=type=cache x", "line 2: RUN --mount needs a target"},
        {"FROM a\nRUN --mount=target=a,sorce=b x", "line 2: RUN --mount has no option 'sorce'"},
        {"FROM a\nRUN --network=host x", "line 2: RUN --network=host is not supported"},
        {"FROM a\nRUN --security=insecure x", "line 2: RUN --security=insecure is not supported"},
        {"FROM a\nCOPY --parents a b", "line 2: COPY --parents is not supported"},
        {"FROM a\nADD --from=a b c", "line 2: ADD --from=a is not supported"},
        {"FROM a\nADD https://example.test/a /", "line 2: ADD: a URL is not supported"},
        {"FROM a\nCOPPY a b", "line 2: COPPY is no instruction; did you mean COPY?"},
        {"FROM a\nRUN a\n  && b", "line 3: && is no instruction; to continue a line"},
        {"FROM a\nRUN\u00a0a", "line 2, which has a no-break space: "},
        {"FROM a\nCOPY a\u00a0b", "line 2, which has a no-break space: COPY"},
        {"RUN a", "line 1: only ARG may come before the first FROM"},
        {"# nothing\n", "it has no FROM"},
        {"FROM a b", "line 1: FROM: it takes an image"},
        {"FROM $NONE", "line 1: '$NONE' is empty"},
        {"FROM --platform=linux/s390x a", "line 1: FROM --platform=linux/s390x is not supported"},
        {"FROM a AS b\nFROM a AS B", "line 2: an earlier stage is named 'B' too"},
        {"FROM a AS 1", "line 1: FROM: '1' cannot name a stage"},
        {"FROM a\nCOPY --from=b x y\nFROM a AS b", "line 2: from=b names no earlier stage"},
        {"FROM a\nCOPY --from=7 x y", "line 2: from=7 names no earlier stage"},
        {"FROM a\nCOPY --chown a b c", "line 2: COPY takes --chown once, as --chown=VALUE"},
        {"FROM a\nCOPY --chmod=999 a b", "line 2: '999' is no mode"},
        {"FROM a\nCOPY a", "line 2: COPY: it takes sources, then a destination"},
        {"FROM a\nRUN", "line 2: RUN needs an argument"},
        {"FROM a\nRUN []", "line 2: RUN: the list is empty"},
        {"FROM a\nCMD [1]", "line 2: CMD: the JSON form takes only strings"},
        {"FROM a\nSHELL bash -c", "line 2: SHELL: it takes a JSON list"},
        {"FROM a\nENV a", "line 2: ENV: 'a' is not NAME=value"},
        {"FROM a\nENV a=b c", "line 2: ENV: 'c' is not NAME=value"},
        {"FROM a\nENV a=\"b", "line 2: a \" is not closed"},
        {"FROM a\nWORKDIR ${a", "line 2: '${a' is not closed"},
        {"FROM a\nRUN <<EOF\na\n", "line 2: RUN: the here-document is not ended"},
        {"FROM a\nRUN caf\xe9", "line 2: it is not UTF-8"},
        {"\xff\xfe"
         "F",
         "it is UTF-16"},
        {"# escape=x\nFROM a", "line 1: the escape character is \\ or `"},
        {"# escape=`\n# escape=`\nFROM a", "line 2: the directive 'escape' is given twice"},
        {"# syntax=example.test/nix\nFROM a", "line 1: the syntax 'example.test/nix' is not"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(refusals); i++) {
        pd_error err;
        assert_null(read_text(refusals[i][0], &arena, &err));
        assert_contains(err.message, refusals[i][1]);
        assert_string_equal(err.reason, "RECIPE_INVALID");
    }
}

static const char *repeated(const char *head, const char *part, size_t count, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_append_text(&text, head);
    for (size_t i = 0; i < count; i++)
        pd_buffer_append_text(&text, part);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static void every_size_has_a_limit(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_contains(spell(repeated("", "FROM a\n", 65, &arena), &arena), "more than 64 stages");
    assert_contains(spell(repeated("FROM a\n", "RUN a\n", 1000, &arena), &arena),
                    "line 1001: there are more than 1000 instructions");
    assert_contains(spell(repeated("FROM a\nCOPY", " a", 1001, &arena), &arena),
                    "more than 1000 arguments");
    assert_contains(spell(repeated("FROM a\n", "# comment\n", 110000, &arena), &arena),
                    "the limit is 1048576");
    assert_contains(spell(repeated("FROM a\nUSER ", "${a:-", 33, &arena), &arena), "32 deep");
    const char *doubling = repeated("ARG a=x\n", "ARG a=$a$a$a$a\n", 40, &arena);
    assert_contains(spell(repeated(doubling, "FROM a", 1, &arena), &arena), "64 MiB");
}

/* To a reader with the other escape, each of these words runs on to the end of the line. */
static void memory_grows_with_the_length_and_not_its_square(void **state)
{
    (void)state;
    enum { WORDS = 10000, BYTES_PER_WORD = 1000 };
    pd_autoarena pd_arena arena = {0};
    const char *text = repeated("# escape=`\nFROM a\nCOPY", " <<<\\", WORDS, &arena);
    size_t before = allocated_bytes();
    assert_contains(spell(text, &arena), "more than 1000 arguments");
    assert_in_range(allocated_bytes() - before, 0, WORDS * BYTES_PER_WORD);
}

static void any_text_is_read_or_refused_by_line(void **state)
{
    (void)state;
    static const char *const parts[] = {
        "\nRUN ", "\nCOPY ", "\nENV ", "\nARG ", "\nFROM ", "\n", " ",        "\\",      "\"", "'",
        "${",     "}",       "$",      "a",      "=",       "<<", "-",        "--",      "[",  "]",
        "#",      "%",       "/",      ":",      "*",       "\r", "\xc3\xa9", "--chmod="};
    uint64_t seed = 6;
    unsigned accepted = 0;
    for (unsigned round = 0; round < 20000; round++) {
        pd_autoarena pd_arena arena = {0};
        pd_autobuffer pd_buffer text = {0};
        pd_buffer_printf(&text, "FROM a%s", parts[next_random(&seed) % 4]);
        for (uint64_t left = next_random(&seed) % 12; left > 0; left--)
            pd_buffer_append_text(&text, parts[next_random(&seed) % PD_COUNT(parts)]);
        pd_error err;
        if (read_text(pd_buffer_text(&text), &arena, &err))
            accepted++;
        else
            assert_contains(err.message, "Dockerfile: line ");
    }
    assert_in_range(accepted, 2000, 18000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_are_read_as_the_reference_says),
        cmocka_unit_test(files_as_people_save_them_mean_the_same),
        cmocka_unit_test(a_refusal_names_the_line_and_the_cause),
        cmocka_unit_test(every_size_has_a_limit),
        cmocka_unit_test(memory_grows_with_the_length_and_not_its_square),
        cmocka_unit_test(any_text_is_read_or_refused_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
