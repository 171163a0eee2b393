#include "services/host-worker/launch/cpu.h"

#include <cpuid.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

#define BIT(number) (UINT32_C(1) << (number))

const char *const cpu_baseline_names[] = {"host", "x86-64-v2", "x86-64-v3", "x86-64-v4", NULL};

typedef enum cpuid_word { BASIC, NEWER, SAVED_STATE, SAVING, EXTENDED } cpuid_word;

/* Each word that tells of instructions or of state, with the bits that pass under every baseline:
 * what the hypervisor provides, x86-64's own, and the controls against speculation. */
static const cpuid_mask words[] = {
    [BASIC] = {1, 0, CPUID_ECX, BIT(21) | BIT(24) | BIT(27) | BIT(31)},
    [NEWER] = {7, 0, CPUID_EBX, BIT(1) | BIT(6) | BIT(13)},
    [SAVED_STATE] = {0xd, 0, CPUID_EAX, BIT(0) | BIT(1)},
    [SAVING] = {0xd, 1, CPUID_EAX, 0},
    [EXTENDED] = {0x80000001, 0, CPUID_ECX, BIT(1) | BIT(22)},
    {7, 0, CPUID_ECX, 0},
    {7, 0, CPUID_EDX, BIT(10) | BIT(26) | BIT(27) | BIT(28) | BIT(29) | BIT(31)},
    {7, 1, CPUID_EAX, 0},
    {7, 1, CPUID_EDX, 0},
    {0x80000001, 0, CPUID_EDX, ~(BIT(22) | BIT(25) | BIT(26) | BIT(27) | BIT(30) | BIT(31))},
    {0x80000008, 0, CPUID_EBX, ~(BIT(0) | BIT(4) | BIT(9))},
};

/* The psABI's levels, and what every server CPU of a level has besides. QEMU knows the same names.
 */
static const struct feature {
    const char *name; /* NULL: the registers that a feature brings */
    cpu_baseline from;
    cpuid_word word;
    int bit;
} features[] = {
    {"pni", CPU_V2, BASIC, 0},        {"pclmulqdq", CPU_V2, BASIC, 1},
    {"ssse3", CPU_V2, BASIC, 9},      {"cx16", CPU_V2, BASIC, 13},
    {"sse4_1", CPU_V2, BASIC, 19},    {"sse4_2", CPU_V2, BASIC, 20},
    {"popcnt", CPU_V2, BASIC, 23},    {"aes", CPU_V2, BASIC, 25},
    {"lahf_lm", CPU_V2, EXTENDED, 0}, {"fma", CPU_V3, BASIC, 12},
    {"movbe", CPU_V3, BASIC, 22},     {"xsave", CPU_V3, BASIC, 26},
    {"avx", CPU_V3, BASIC, 28},       {"f16c", CPU_V3, BASIC, 29},
    {"rdrand", CPU_V3, BASIC, 30},    {"fsgsbase", CPU_V3, NEWER, 0},
    {"bmi1", CPU_V3, NEWER, 3},       {"avx2", CPU_V3, NEWER, 5},
    {"smep", CPU_V3, NEWER, 7},       {"bmi2", CPU_V3, NEWER, 8},
    {"xsaveopt", CPU_V3, SAVING, 0},  {"abm", CPU_V3, EXTENDED, 5},
    {NULL, CPU_V3, SAVED_STATE, 2},   {"avx512f", CPU_V4, NEWER, 16},
    {"avx512dq", CPU_V4, NEWER, 17},  {"rdseed", CPU_V4, NEWER, 18},
    {"adx", CPU_V4, NEWER, 19},       {"smap", CPU_V4, NEWER, 20},
    {"avx512cd", CPU_V4, NEWER, 28},  {"avx512bw", CPU_V4, NEWER, 30},
    {"avx512vl", CPU_V4, NEWER, 31},  {NULL, CPU_V4, SAVED_STATE, 5},
    {NULL, CPU_V4, SAVED_STATE, 6},   {NULL, CPU_V4, SAVED_STATE, 7},
};

/* A baseline has the features before this one. */
static const struct feature *end_of(cpu_baseline baseline)
{
    const struct feature *end = features;
    while (end < features + PD_COUNT(features) && end->from <= baseline)
        end++;
    return end;
}

bool cpu_baseline_parse(const char *name, cpu_baseline *baseline)
{
    for (*baseline = CPU_HOST; *baseline < CPU_BASELINE_COUNT; (*baseline)++)
        if (pd_text_empty(name) || pd_text_equal(name, cpu_baseline_names[*baseline]))
            return true;
    return false;
}

bool cpu_baseline_has(cpu_baseline baseline, const char *feature)
{
    for (const struct feature *each = features; each < end_of(baseline); each++)
        if (pd_text_equal(each->name, feature))
            return true;
    return baseline == CPU_HOST;
}

/* 0 for a leaf that this CPU lacks. */
static uint32_t read_word(const cpuid_mask *word)
{
    unsigned values[4] = {0};
    __get_cpuid_count(word->leaf, word->subleaf, &values[CPUID_EAX], &values[CPUID_EBX],
                      &values[CPUID_ECX], &values[CPUID_EDX]);
    return values[word->in];
}

int cpu_baseline_check(cpu_baseline baseline, pd_error *err)
{
    for (const struct feature *each = features; each < end_of(baseline); each++)
        if (each->name && !(read_word(&words[each->word]) & BIT(each->bit)))
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "this CPU lacks %s, which %s needs; lower runtime.cpu_baseline",
                           each->name, cpu_baseline_names[baseline]);
    return 0;
}

const char *cpu_qemu_model(cpu_baseline baseline, pd_arena *arena)
{
    pd_autobuffer pd_buffer model = {0};
    pd_buffer_append_text(&model, baseline == CPU_HOST ? "host" : "qemu64,enforce");
    for (const struct feature *each = features; each < end_of(baseline); each++)
        if (each->name)
            pd_buffer_printf(&model, ",+%s", each->name);
    return pd_arena_strdup(arena, pd_buffer_text(&model));
}

size_t cpu_masks(cpu_baseline baseline, cpuid_mask masks[CPU_MAX_MASKS])
{
    _Static_assert(PD_COUNT(words) <= CPU_MAX_MASKS, "the masks must fit");
    size_t count = 0;
    for (size_t i = 0; baseline != CPU_HOST && i < PD_COUNT(words); i++) {
        if (read_word(&words[i]) == 0)
            continue;
        masks[count] = words[i];
        for (const struct feature *each = features; each < end_of(baseline); each++)
            masks[count].kept |= each->word == i ? BIT(each->bit) : 0;
        count++;
    }
    return count;
}
