#include "common/config/config.h"
#include "tests/unit/scratch.h"

struct settings {
    const char *listen;
    const char *ca_file;
    uint64_t size;
    uint64_t memory_mib;
    int64_t timeout_ms;
    int kind;
    bool verbose;
};

#define AT(member) offsetof(struct settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "", .required = true},
    {"tls.ca_file", PD_OPTION_TEXT, AT(ca_file), ""},
    {"pool.size", PD_OPTION_NUMBER, AT(size), "", "4", .min = 1, .max = 10},
    {"pool.memory", PD_OPTION_MEBIBYTES, AT(memory_mib), "", "1G"},
    {"timeout", PD_OPTION_DURATION, AT(timeout_ms), "", "1m"},
    {"kind", PD_OPTION_CHOICE, AT(kind), "", "auto",
     .choices = (const char *const[]){"auto", "qemu", NULL}},
    {"verbose", PD_OPTION_BOOL, AT(verbose), ""},
    {0},
};

struct loaded {
    struct settings settings;
    pd_error err;
    pd_arena arena;
};

static void loaded_done(struct loaded *loaded)
{
    pd_arena_done(&loaded->arena);
}
#define autoloaded pd_cleanup(loaded_done)

/* `flags` is ended by NULL, and may be NULL. */
static struct loaded load(const char *folder, const char *yaml, char *const *flags)
{
    struct loaded loaded = {0};
    char *argv[8] = {"--config", scratch_write(folder, "config.yaml", yaml, &loaded.arena)};
    int argc = 2;
    while (flags && *flags)
        argv[argc++] = *flags++;
    pd_config_load(&(pd_option_group){options, &loaded.settings}, 1, argc, argv, &loaded.arena,
                   &loaded.err);
    return loaded;
}

static void flags_beat_variables_beat_the_file_beats_defaults(void **state)
{
    setenv("PADDOCK_POOL_SIZE", "6", 1);
    setenv("PADDOCK_TIMEOUT", "2s", 1);
    autoloaded struct loaded loaded =
        load(*state, "listen: here\ntimeout: 1s\npool: {size: 5}\nkind: qemu\n",
             (char *[]){"--verbose", "--pool-size", "7", "--tls-ca-file=a=b", NULL});
    unsetenv("PADDOCK_POOL_SIZE");
    unsetenv("PADDOCK_TIMEOUT");
    assert_string_equal(loaded.err.message, "");
    assert_int_equal(loaded.settings.size, 7);
    assert_int_equal(loaded.settings.timeout_ms, 2000);
    assert_int_equal(loaded.settings.kind, 1);
    assert_int_equal(loaded.settings.memory_mib, 1024);
    assert_string_equal(loaded.settings.ca_file, "a=b");
    assert_true(loaded.settings.verbose);
}

static void a_variable_loses_the_line_end_of_its_file(void **state)
{
    setenv("PADDOCK_LISTEN", "there\r", 1);
    setenv("PADDOCK_POOL_SIZE", "6\n", 1);
    setenv("PADDOCK_TIMEOUT", "\r", 1);
    autoloaded struct loaded loaded = load(*state, "", NULL);
    unsetenv("PADDOCK_LISTEN");
    unsetenv("PADDOCK_POOL_SIZE");
    unsetenv("PADDOCK_TIMEOUT");
    assert_string_equal(loaded.err.message, "");
    assert_string_equal(loaded.settings.listen, "there");
    assert_int_equal(loaded.settings.size, 6);
    assert_int_equal(loaded.settings.timeout_ms, 60000);
}

static void a_later_file_beats_an_earlier_one(void **state)
{
    pd_autoarena pd_arena arena = {0};
    char *later = scratch_write(*state, "later.yaml", "pool: {size: 6}\nkind: qemu\n", &arena);
    autoloaded struct loaded loaded = load(*state, "listen: here\npool: {size: 5}\n",
                                           (char *[]){"--kind=auto", "--config", later, NULL});
    assert_string_equal(loaded.settings.listen, "here");
    assert_int_equal(loaded.settings.size, 6);
    assert_int_equal(loaded.settings.kind, 0);
}

static void a_file_as_people_save_it_works_like_a_clean_one(void **state)
{
    static const char *const files[] = {
        "listen: here\npool:\n  size: 5\n",
        "\xef\xbb\xbflisten: here\r\n\r\npool:\r\n  size: 5\r\n",
        "# note\n---\nListen: 'here'  # why\nPOOL:\n\n    Size: \"5\"\ntls:\ntimeout: ~\n...\n",
        "listen: here\npool.size: 5",
        "listen: here\rpool:\r  size: 5\r",
        "listen:\there\u00a0\npool:\n  size: 5\t# why\n",
        "{\n\t\"listen\": \"here\",\n\t\"pool\": {\n\t\t\"size\": 5\n\t}\n}\n",
        "{\"listen\": \"here\", \"pool\": {\"size\": 5}}",
    };
    for (size_t i = 0; i < PD_COUNT(files); i++) {
        autoloaded struct loaded loaded = load(*state, files[i], NULL);
        assert_string_equal(loaded.err.message, "");
        assert_string_equal(loaded.settings.listen, "here");
        assert_int_equal(loaded.settings.size, 5);
        assert_int_equal(loaded.settings.timeout_ms, 60000);
    }
}

static void a_bad_file_is_refused_with_its_line_and_the_remedy(void **state)
{
    static const char *const cases[][2] = {
        {"listen: a\npool:\n  siez: 5\n",
         "line 3: unknown key 'pool.siez'; did you mean 'pool.size'?"},
        {"ca_file: x\n", "did you mean 'tls.ca_file'?"},
        {"nonsense: x\n", "unknown key 'nonsense'; --help"},
        {"listen: a\nlisten: b\n", "line 2: 'listen' is already set on line 1"},
        {"pool:\n\tsize: 5\n", "line 2: this line has a tab"},
        {"listen: a\n\t\npool:\n", "line 2: this line has a tab"},
        {"pool:\n\u00a0\u00a0size: 5\n", "line 2: this line has a no-break space"},
        {"listen:\u00a0a\n", "line 1: this line has a no-break space"},
        {"listen: a\u00a0# why\n", "line 1: this line has a no-break space"},
        {"listen: \u201ca\u201d\n", "line 1: this line has curly quotes"},
        {"listen: a\n\n# caf\xe9\n", "line 3: this is not plain text"},
        {"\xef\xbb\xbf```yaml\nlisten: a\n```\n", "line 1: remove the Markdown fence"},
        {"listen: *.a.test\n", "put a wildcard in quotes"},
        {"pool: 5\n", "'pool' is a section"},
        {"listen:\n  port: 5\n", "'listen' takes a value"},
        {"listen: [a, b]\n", "one plain value"},
        {"listen: &a x\ntimeout: *a\n", "one plain value"},
        {"listen: \"a\\0b\"\n", "NUL"},
        {"pool: {size: 0}\n", "pool.size: '0' is less than the minimum of 1"},
        {"pool: {size: 11}\n", "from 0 to 10"},
        {"kind: xen\n", "'xen' is not one of auto, qemu"},
        {"verbose: maybe\n", "neither true nor false"},
        {"a: {a: {a: {a: {a: {a: {a: {a: {a: {a: 1}}}}}}}}}\n", "nest more than 8 deep"},
        {"just words\n", "key: value"},
        {"", "listen is not set; put it in the config file, or use --listen or PADDOCK_LISTEN"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        autoloaded struct loaded loaded = load(*state, cases[i][0], NULL);
        assert_contains(loaded.err.message, cases[i][1]);
    }
}

static void a_bad_flag_is_named(void **state)
{
    static char *const cases[][2] = {
        {"--pool-sise=1", "unknown flag '--pool-sise'; did you mean '--pool-size'?"},
        {"--timeout", "--timeout needs a value"},
        {"--timeout=soon", "--timeout: 'soon' is not a duration"},
        {"stray", "'stray' is not a flag"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        autoloaded struct loaded loaded = load(*state, "listen: a", (char *[]){cases[i][0], NULL});
        assert_contains(loaded.err.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(flags_beat_variables_beat_the_file_beats_defaults),
        cmocka_unit_test_in_scratch(a_variable_loses_the_line_end_of_its_file),
        cmocka_unit_test_in_scratch(a_later_file_beats_an_earlier_one),
        cmocka_unit_test_in_scratch(a_file_as_people_save_it_works_like_a_clean_one),
        cmocka_unit_test_in_scratch(a_bad_file_is_refused_with_its_line_and_the_remedy),
        cmocka_unit_test_in_scratch(a_bad_flag_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
