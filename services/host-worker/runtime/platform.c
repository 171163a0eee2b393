#include "services/host-worker/runtime/platform.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"

/* The other flags tell of the host's own kernel, firmware or hypervisor, or only of speed. */
static const char *const feature_prefixes[] = {
    "3dnow", "abm",    "adx",    "aes",    "amx",     "avx",       "bmi",  "cldemote", "clflush",
    "clwb",  "clzero", "cx16",   "f16c",   "fma",     "fsgsbase",  "gfni", "hle",      "invpcid",
    "la57",  "movbe",  "movdir", "pcid",   "pclmul",  "pdpe1gb",   "pku",  "pni",      "popcnt",
    "rdpid", "rdrand", "rdseed", "rdtscp", "rtm",     "serialize", "sha",  "smap",     "smep",
    "sse",   "ssse3",  "umip",   "vaes",   "vpclmul", "xsave",
};

static bool is_feature(const char *flag)
{
    for (size_t i = 0; i < PD_COUNT(feature_prefixes); i++)
        if (pd_text_after(flag, feature_prefixes[i]))
            return true;
    return false;
}

/* Of the first line that has this name. */
static char *value_of(const char *cpuinfo, const char *name, pd_arena *arena)
{
    const char *line = strstr(cpuinfo, pd_arena_format(arena, "\n%s\t", name));
    const char *value = line ? line + strcspn(line, ":") : "";
    value += strspn(value, ": ");
    return pd_arena_copy(arena, value, strcspn(value, "\n"));
}

void platform_add_cpu(vm_platform *platform, const char *cpuinfo, pd_arena *arena)
{
    char *flags = value_of(cpuinfo, "flags", arena);
    char **features = pd_arena_array(arena, strlen(flags) + 2, sizeof *features);
    size_t count = 0;
    features[count++] = value_of(cpuinfo, "vendor_id", arena);
    for (char *flag; (flag = strsep(&flags, " "));)
        if (is_feature(flag))
            features[count++] = flag;
    platform->cpu_features = features;
    platform->n_cpu_features = count;
}

void platform_apply_baseline(vm_platform *platform, cpu_baseline baseline)
{
    if (baseline == CPU_HOST)
        return;
    size_t count = 0;
    for (size_t i = 0; i < platform->n_cpu_features; i++)
        if (i == 0 /* the vendor */ || cpu_baseline_has(baseline, platform->cpu_features[i]))
            platform->cpu_features[count++] = platform->cpu_features[i];
    platform->n_cpu_features = count;
    platform->cpu_baseline = (char *)cpu_baseline_names[baseline];
}

int platform_baseline(const vm_platform *platform, cpu_baseline *baseline, pd_error *err)
{
    if (cpu_baseline_parse(platform->cpu_baseline, baseline))
        return 0;
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_MEMORY_NOT_LOADABLE,
                          "the snapshot's memory needs the CPU baseline %.40s, which this release "
                          "does not know; its disk can still be booted",
                          platform->cpu_baseline);
}
