#include "common/platform/platform.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/reason.h"
#include "common/base/text.h"

#define refuse(err, format, ...)                                                                   \
    pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_MEMORY_NOT_LOADABLE,                     \
                   "the snapshot's memory " format "; its disk can still be booted", __VA_ARGS__)

bool pd_platform_has_feature(const pd_platform *platform, const char *feature)
{
    return pd_text_among(feature, platform->cpu_features, platform->n_cpu_features);
}

/* Neither VMM promises that a state loads in another minor release. */
static bool same_series(const char *a, const char *b)
{
    const char *patch = strrchr(a, '.');
    return patch && strncmp(a, b, (size_t)(patch - a) + 1) == 0;
}

int pd_platform_check(const pd_platform *here, const pd_platform *saved, pd_error *err)
{
    if (!pd_text_equal(here->architecture, saved->architecture))
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_MEMORY_NOT_LOADABLE,
                              "the snapshot is for %.40s, and this host is %s", saved->architecture,
                              here->architecture);
    if (!pd_text_equal(here->runtime, saved->runtime) ||
        !same_series(here->vmm_version, saved->vmm_version))
        return refuse(err, "was saved by %.40s %.40s, and this host runs %s %s", saved->runtime,
                      saved->vmm_version, here->runtime, here->vmm_version);
    if (saved->machine_revision > here->machine_revision ||
        saved->machine_revision < PD_MIN(here->machine_revision, PD_OLDEST_MACHINE_REVISION))
        return refuse(err, "is of virtual hardware revision %u, and this host has %u",
                      saved->machine_revision, here->machine_revision);
    for (size_t i = 0; i < saved->n_cpu_features; i++)
        if (!pd_platform_has_feature(here, saved->cpu_features[i]))
            return refuse(err, "needs a CPU with %.40s, which this host's lacks",
                          saved->cpu_features[i]);
    return 0;
}
