#include "cli/frame/parse.h"
#include "tests/unit/unit.h"

#define WORDS(...) ((char *const[]){__VA_ARGS__, NULL})

typedef struct settings {
    bool quiet;
    const char *name;
    cli_number count, timeout, memory, colour;
    cli_pairs env;
} settings;

static const cli_option options[] = {
    {"--quiet", NULL, CLI_FLAG, offsetof(settings, quiet), "", 'q'},
    {"--name", "TEXT", CLI_TEXT, offsetof(settings, name), ""},
    {"--count", "N", CLI_NUMBER, offsetof(settings, count), "", .min = 1, .max = 9},
    {"--timeout", "TIME", CLI_DURATION, offsetof(settings, timeout), ""},
    {"--memory", "SIZE", CLI_MEBIBYTES, offsetof(settings, memory), ""},
    {"--colour", "NAME", CLI_CHOICE, offsetof(settings, colour), "",
     .choices = (const char *const[]){"red", "green", NULL}},
    {"--env", "KEY=VALUE", CLI_PAIRS, offsetof(settings, env), "", 'e'},
    {0},
};

static const cli_command status = {.name = "status"};
static const cli_command show = {.name = "sandbox show",
                                 .operands = "ID",
                                 .min_operands = 1,
                                 .max_operands = 1,
                                 .groups = {{options}},
                                 .settings_size = sizeof(settings)};
static const cli_command exec = {.name = "sandbox exec",
                                 .operands = "ID COMMAND...",
                                 .min_operands = 2,
                                 .takes_program = true,
                                 .groups = {{options}},
                                 .settings_size = sizeof(settings)};
static const cli_command *const commands[] = {&status, &show, &exec, NULL};

static pd_error err;

static void values_are_read_in_every_spelling(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    cli_call call = {.arena = &arena};
    assert_ok(cli_parse(&show,
                        WORDS("-q", "--name=a=b", "id", "--timeout", "2m", "--memory=1G",
                              "--colour", "GREEN", "-eA=1", "-e", "B==", "--env=C=", "--json"),
                        &call, &err),
              &err);
    const settings *s = call.settings;
    assert_true(s->quiet && call.json && !s->count.given);
    assert_string_equal(s->name, "a=b");
    assert_int_equal(s->timeout.value, 120000);
    assert_int_equal(s->memory.value, 1024);
    assert_int_equal(s->colour.value, 1);
    assert_int_equal(s->env.count, 3);
    assert_string_equal(s->env.items[1].key, "B");
    assert_string_equal(s->env.items[1].value, "=");
    assert_string_equal(s->env.items[2].value, "");
    assert_string_equal(call.operands[0], "id");
}

static void a_program_keeps_its_own_options(void **state)
{
    (void)state;
    char *const *lines[] = {WORDS("id", "-q", "ls", "--help", "--", "--json"),
                            WORDS("-q", "id", "--", "ls", "--help", "--", "--json")};
    for (size_t i = 0; i < PD_COUNT(lines); i++) {
        pd_autoarena pd_arena arena = {0};
        cli_call call = {.arena = &arena};
        assert_ok(cli_parse(&exec, lines[i], &call, &err), &err);
        assert_true(((settings *)call.settings)->quiet && !call.help && !call.json);
        assert_int_equal(call.operand_count, 5);
        assert_string_equal(call.operands[3], "--");
        assert_null(call.operands[5]);
    }
}

static void mistakes_are_named(void **state)
{
    (void)state;
    const struct {
        char *const *words;
        const char *message;
    } cases[] = {
        {WORDS("id", "--timeuot=1"), "unknown option '--timeuot'; did you mean '--timeout'?"},
        {WORDS("id", "--jsno"), "did you mean '--json'?"},
        {WORDS("id", "-x"), "unknown option '-x'"},
        {WORDS("id", "--count", "0"), "--count: it must be at least 1"},
        {WORDS("id", "--count", "10"), "at most 9"},
        {WORDS("id", "--count", "-1"), "--count: "},
        {WORDS("id", "--name"), "--name: it needs a value"},
        {WORDS("id", "--name", "--quiet"), "--name: it needs a value"},
        {WORDS("id", "--quiet=yes"), "takes no value"},
        {WORDS("id", "--colour=blue"), "not one of red, green"},
        {WORDS("id", "--env", "=1"), "KEY=VALUE"},
        {WORDS("id", "more"), "unexpected argument 'more'"},
        {WORDS("-q"), "'sandbox show' needs ID"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        assert_int_equal(cli_parse(&show, cases[i].words, &(cli_call){.arena = &arena}, &err), -1);
        assert_contains(err.message, cases[i].message);
    }
}

static void commands_are_found_or_suggested(void **state)
{
    (void)state;
    assert_ptr_equal(cli_find_command(commands, WORDS("status", "show"), &err), &status);
    assert_ptr_equal(cli_find_command(commands, WORDS("sandbox", "exec"), &err), &exec);
    const struct {
        char *const *words;
        const char *suggestion;
    } cases[] = {
        {WORDS("stauts"), "'status'?"},
        {WORDS("sandbx", "show"), "'sandbox'?"},
        {WORDS("sandbox", "shwo"), "'show'?"},
        {WORDS("exec"), "'sandbox exec'?"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_null(cli_find_command(commands, cases[i].words, &err));
        assert_contains(err.message, cases[i].suggestion);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_in_every_spelling),
        cmocka_unit_test(a_program_keeps_its_own_options),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(commands_are_found_or_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
