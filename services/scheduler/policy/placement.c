#include "services/scheduler/policy/placement.h"

#include <inttypes.h>

#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/scheduler/policy/request.h"

#define MAX_LISTED_TEMPLATES 10

/* From worst to best. */
enum fit { NO_TEMPLATE, DISK_TOO_SMALL, TOO_FEW_VCPUS, TOO_LITTLE_MEMORY, NOT_READY, FULL, FITS };

struct candidate {
    const struct host *host;
    enum fit fit;
    int64_t merit; /* among hosts of the same fit, more is better */
};

static const Paddock__Internal__V1__Heartbeat__Template *find_template(const host_report *report,
                                                                       const char *name)
{
    for (size_t i = 0; i < report->n_templates; i++)
        if (pd_text_equal(report->templates[i]->name, name))
            return report->templates[i];
    return NULL;
}

static struct candidate assess(const struct host *host, const struct sandbox *sandbox, int64_t now)
{
    const host_report *report = host->report;
    const Paddock__Internal__V1__Heartbeat__Template *template =
        find_template(report, sandbox->template);
    if (!template)
        return (struct candidate){host, NO_TEMPLATE};
    if (sandbox->shape.disk_mib < template->min_disk_mib)
        return (struct candidate){host, DISK_TOO_SMALL, -(int64_t) template->min_disk_mib};
    if (sandbox->shape.vcpus > report->vcpus)
        return (struct candidate){host, TOO_FEW_VCPUS, report->vcpus};
    if (sandbox->shape.memory_mib > report->memory_mib)
        return (struct candidate){host, TOO_LITTLE_MEMORY, (int64_t)report->memory_mib};
    if (!host_is_ready(host, now))
        return (struct candidate){host, NOT_READY, host->heartbeat_time};
    int64_t free_mib = (int64_t)report->memory_mib - (int64_t)host->memory_used_mib;
    return (struct candidate){host, sandbox->shape.memory_mib > free_mib ? FULL : FITS, free_mib};
}

/* Pools hold VMs of the default template and shape. */
static bool suits_pool(const struct sandbox *sandbox)
{
    return pd_text_equal(sandbox->template, DEFAULT_TEMPLATE) &&
           sandbox->shape.vcpus == DEFAULT_SHAPE.vcpus &&
           sandbox->shape.memory_mib == DEFAULT_SHAPE.memory_mib &&
           sandbox->shape.disk_mib == DEFAULT_SHAPE.disk_mib;
}

static bool is_better(const struct candidate *a, const struct candidate *b, bool wants_pool)
{
    if (a->fit != b->fit)
        return a->fit > b->fit;
    bool a_warm = a->host->report->pooled_count > 0;
    bool b_warm = b->host->report->pooled_count > 0;
    if (a->fit == FITS && wants_pool && a_warm != b_warm)
        return a_warm;
    return a->merit > b->merit;
}

static void refuse_template(struct host_list hosts, const char *template, pd_error *err)
{
    pd_map known = {0};
    for (size_t i = 0; i < hosts.count; i++) {
        const host_report *report = hosts.items[i].report;
        for (size_t j = 0; j < report->n_templates; j++)
            pd_map_put(&known, report->templates[j]->name, report->templates[j]->name);
    }
    pd_autofree void **names = pd_map_values(&known);
    pd_autobuffer pd_buffer list = {0};
    for (size_t i = 0; i < PD_MIN(known.count, MAX_LISTED_TEMPLATES); i++)
        pd_buffer_printf(&list, "%s%s", i ? ", " : "", (const char *)names[i]);
    if (known.count > MAX_LISTED_TEMPLATES)
        pd_buffer_printf(&list, " and %zu more", known.count - MAX_LISTED_TEMPLATES);
    pd_error_set(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND,
                 "template '%s' was not found; the hosts have: %s", template,
                 known.count ? pd_buffer_text(&list) : "none");
    pd_map_done(&known, NULL);
}

static void refuse(const struct candidate *best, const struct sandbox *sandbox, pd_error *err)
{
    const struct shape *shape = &sandbox->shape;
    if (best->fit == DISK_TOO_SMALL)
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "template %s does not fit on a disk of %u MiB; ask for at least %" PRId64,
                     sandbox->template, shape->disk_mib, -best->merit);
    else if (best->fit == TOO_FEW_VCPUS)
        pd_error_set(err, PD_INVALID_ARGUMENT, PD_REASON_SHAPE_TOO_LARGE,
                     "no host has %u vCPUs; ask for at most %" PRId64, shape->vcpus, best->merit);
    else if (best->fit == TOO_LITTLE_MEMORY)
        pd_error_set(err, PD_INVALID_ARGUMENT, PD_REASON_SHAPE_TOO_LARGE,
                     "no host has %u MiB of memory; ask for at most %" PRId64, shape->memory_mib,
                     best->merit);
    else if (best->fit == FULL)
        pd_error_set(err, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY,
                     "no host has %u MiB of memory free, the most being %" PRId64
                     "; delete a sandbox, ask for less, or add a host",
                     shape->memory_mib, PD_MAX(best->merit, 0));
    else
        pd_error_set(err, PD_UNAVAILABLE, PD_REASON_NO_CAPACITY,
                     "no host that could run this sandbox is sending heartbeats; check that a "
                     "host-worker and NATS are up");
}

const struct host *placement_choose(struct host_list hosts, const struct sandbox *sandbox,
                                    bool skip_pool, int64_t now, pd_error *err)
{
    struct candidate best = {.fit = NOT_READY};
    for (size_t i = 0; i < hosts.count; i++) {
        struct candidate next = assess(&hosts.items[i], sandbox, now);
        if (i == 0 || is_better(&next, &best, !skip_pool && suits_pool(sandbox)))
            best = next;
    }
    if (best.fit == FITS)
        return best.host;
    if (best.fit == NO_TEMPLATE)
        refuse_template(hosts, sandbox->template, err);
    else
        refuse(&best, sandbox, err);
    return NULL;
}
