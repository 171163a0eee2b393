/* A fuzz target's main in the builds without libFuzzer. It runs each file of each part's corpus,
 * and a fixed series of damaged copies of each.
 *
 * A file's name says what the parser must make of it: "bad-..." is refused, and any other taken. So
 * a corpus cannot quietly fall out of step with its format.
 *
 * Given `--judge` in place of the corpus, it says what the parser makes of its standard input. */
#include <stdio.h>

#include "common/base/file.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/unit.h"

enum { DAMAGED_COPIES = 24 };

static const char *corpus;
static const char *part;

static bool run_copy(fuzz_bytes input)
{
    pd_autobuffer pd_buffer whole = {0};
    if (part)
        pd_buffer_printf(&whole, "%s\n", part);
    pd_buffer_append(&whole, input.data, input.length);
    pd_autobuffer pd_buffer copy = fuzz_buffer(fuzz_view(&whole));
    return fuzz_run(copy.length ? copy.data : (const uint8_t *)"", copy.length);
}

static void run_damaged(fuzz_bytes input)
{
    uint64_t seed = input.length;
    for (int i = 0; input.length > 0 && i < DAMAGED_COPIES; i++) {
        pd_autobuffer pd_buffer copy = fuzz_buffer(input);
        size_t at = next_random(&seed) % input.length;
        if (i % 3 == 0)
            pd_buffer_truncate(&copy, at);
        else
            copy.data[at] ^= 1 + next_random(&seed) % UINT8_MAX;
        run_copy(fuzz_view(&copy));
    }
}

static void replay_file(void **state)
{
    const char *name = *state;
    pd_error err;
    bool as_named;
    {
        pd_autofree char *path = pd_format("%s/%s/%s", corpus, part, name);
        pd_autobuffer pd_buffer input = {0};
        assert_ok(pd_file_read(AT_FDCWD, path, PD_MIB, &input, &err), &err);
        run_damaged(fuzz_view(&input));
        as_named = run_copy(fuzz_view(&input)) != (pd_text_after(name, "bad-") != NULL);
    }
    if (!as_named)
        fail_msg("%s belies its name. %s", name, fuzz_last_refusal());
}

static int judge(void)
{
    pd_autobuffer pd_buffer input = {0};
    if (pd_file_read(AT_FDCWD, "/dev/stdin", 1024 * PD_MIB, &input, NULL) < 0)
        return 2;
    if (run_copy(fuzz_view(&input)))
        printf("taken\n");
    else
        printf("refused: %s\n", fuzz_last_refusal());
    return 0;
}

static bool replay_part(void)
{
    pd_autoarena pd_arena arena = {0};
    const char *folder = pd_arena_format(&arena, "%s/%s", corpus, part);
    size_t count = 0;
    char **names = pd_directory_list(AT_FDCWD, folder, &arena, &count, NULL);
    if (!names || count == 0) {
        (void)fprintf(stderr, "%s holds no inputs\n", folder);
        return false;
    }
    struct CMUnitTest *tests = pd_arena_array(&arena, count, sizeof *tests);
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){names[i], replay_file, .initial_state = names[i]};
    return _cmocka_run_group_tests(folder, tests, count, NULL, NULL) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        (void)fprintf(stderr, "Usage: %s tests/fuzz/corpus; or --judge\n", argv[0]);
        return 2;
    }
    if (strcmp(argv[1], "--judge") == 0)
        return judge();
    corpus = argv[1];
    bool passed = fuzz_parts()->name != NULL;
    for (const fuzz_mode *each = fuzz_parts(); (part = each->name); each++)
        passed &= replay_part();
    return !passed;
}
