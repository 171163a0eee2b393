/* A service's settings: a line of flags, and a YAML file. What is taken is within its bounds. */
#include "common/config/config.h"
#include "tests/fuzz/support/fuzz.h"

enum { MAX_FLAGS = 16 };

struct settings {
    const char *name;
    bool on;
    uint64_t count, size;
    int64_t wait_ms;
    int level;
};

#define AT(member) offsetof(struct settings, member)

static const pd_option options[] = {
    {"fuzz.name", PD_OPTION_TEXT, AT(name), "", .required = true},
    {"fuzz.on", PD_OPTION_BOOL, AT(on), ""},
    {"fuzz.pool.count", PD_OPTION_NUMBER, AT(count), "", "2", .min = 1, .max = 9},
    {"fuzz.pool.size", PD_OPTION_MEBIBYTES, AT(size), "", "1G", .max = 4096},
    {"fuzz_wait", PD_OPTION_DURATION, AT(wait_ms), "", "1s", .min = 10, .max = 60000},
    {"fuzz_level", PD_OPTION_CHOICE, AT(level), "", "low",
     .choices = (const char *const[]){"low", "high", NULL}},
    {0},
};

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    char *flags = fuzz_line(&input, arena);
    if (strstr(flags, "config"))
        return false; /* it would read a file of this machine's */
    pd_autoclose int file = fuzz_file(input);
    char *argv[MAX_FLAGS] = {"--config", fuzz_path(file, arena)};
    int argc = 2;
    while (!pd_text_empty(flags) && argc < MAX_FLAGS)
        argv[argc++] = strsep(&flags, " ");
    struct settings read = {0};
    pd_error err = {0};
    if (pd_config_load(&(pd_option_group){options, &read}, 1, argc, argv, arena, &err) < 0)
        return fuzz_refused(&err);
    require(!pd_text_empty(read.name) && read.count >= 1 && read.count <= 9 && read.size <= 4096);
    require(read.wait_ms >= 10 && read.wait_ms <= 60000 && (read.level == 0 || read.level == 1));
    return true;
}

FUZZ_PART("settings", fuzz_one)
