#include "services/scheduler/policy/requirements.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/platform/labels.h"
#include "common/platform/platform.h"
#include "common/vmm/vmm.h"

#define MAX_FEATURES 32

static bool is_runtime(const char *name)
{
    static const pd_vmm_kind kinds[] = {PD_VMM_FIRECRACKER, PD_VMM_QEMU_KVM, PD_VMM_QEMU_EMULATED};
    for (size_t i = 0; i < PD_COUNT(kinds); i++)
        if (pd_text_equal(name, pd_vmm_kind_name(kinds[i])))
            return true;
    return false;
}

int requirements_check(const requirements *wanted, pd_error *err)
{
    if (!wanted)
        return 0;
    if (*wanted->runtime && !is_runtime(wanted->runtime))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.64s' is no runtime; they are firecracker, qemu-kvm and qemu-emulated",
                       wanted->runtime);
    if (wanted->n_cpu_features > MAX_FEATURES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "cpu_features has %zu entries; the limit is %d",
                       wanted->n_cpu_features, MAX_FEATURES);
    for (size_t i = 0; i < wanted->n_cpu_features; i++)
        if (!pd_is_label_word(wanted->cpu_features[i]))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%.64s' is no CPU feature; name one as /proc/cpuinfo does, like avx2",
                           wanted->cpu_features[i]);
    return pd_host_labels_check(PD_STRING_MAP(wanted, host_labels), err);
}

bool requirements_are_met(const requirements *wanted, const host_report *report)
{
    if (!wanted)
        return true;
    for (size_t i = 0; i < wanted->n_host_labels; i++)
        if (!pd_text_equal(
                pd_string_map_get(PD_STRING_MAP(report, labels), wanted->host_labels[i]->key),
                wanted->host_labels[i]->value))
            return false;
    for (size_t i = 0; i < wanted->n_cpu_features; i++)
        if (report->n_platforms == 0 ||
            !pd_platform_has_feature(report->platforms[0], wanted->cpu_features[i]))
            return false;
    return !*wanted->runtime || pd_text_equal(wanted->runtime, report->runtime);
}

int requirements_fail_unmet(const requirements *wanted, pd_error *err)
{
    pd_autobuffer pd_buffer list = {0};
    for (size_t i = 0; i < wanted->n_host_labels; i++)
        pd_buffer_printf(&list, " the label %s=%s,", wanted->host_labels[i]->key,
                         wanted->host_labels[i]->value);
    if (*wanted->runtime)
        pd_buffer_printf(&list, " the runtime %s,", wanted->runtime);
    for (size_t i = 0; i < wanted->n_cpu_features; i++)
        pd_buffer_printf(&list, " the CPU feature %s,", wanted->cpu_features[i]);
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_NO_MATCHING_HOST,
                          "no host has%s and this sandbox's template; ask for less, or add such a "
                          "host",
                          pd_buffer_text(&list));
}
