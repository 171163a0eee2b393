#include "services/host-worker/runtime/platform.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"

#define refuse(err, format, ...)                                                                   \
    pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_MEMORY_NOT_LOADABLE,                     \
                   "the snapshot's memory " format "; its disk can still be booted", __VA_ARGS__)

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

static bool has_feature(const vm_platform *platform, const char *feature)
{
    for (size_t i = 0; i < platform->n_cpu_features; i++)
        if (pd_text_equal(platform->cpu_features[i], feature))
            return true;
    return false;
}

/* Neither VMM promises that a state loads in another minor release. */
static bool same_series(const char *a, const char *b)
{
    const char *patch = strrchr(a, '.');
    return patch && strncmp(a, b, (size_t)(patch - a) + 1) == 0;
}

int platform_check(const vm_platform *here, const vm_platform *saved, pd_error *err)
{
    if (!pd_text_equal(here->architecture, saved->architecture))
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_MEMORY_NOT_LOADABLE,
                              "the snapshot is for %.40s, and this host is %s", saved->architecture,
                              here->architecture);
    if (!pd_text_equal(here->runtime, saved->runtime) ||
        !same_series(here->vmm_version, saved->vmm_version))
        return refuse(err, "was saved by %.40s %.40s, and this host runs %s %s", saved->runtime,
                      saved->vmm_version, here->runtime, here->vmm_version);
    if (here->machine_revision != saved->machine_revision)
        return refuse(err, "is of virtual hardware revision %u, and this host has %u",
                      saved->machine_revision, here->machine_revision);
    for (size_t i = 0; i < saved->n_cpu_features; i++)
        if (!has_feature(here, saved->cpu_features[i]))
            return refuse(err, "needs a CPU with %.40s, which this host's lacks",
                          saved->cpu_features[i]);
    return 0;
}
