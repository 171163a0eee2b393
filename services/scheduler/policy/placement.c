#include "services/scheduler/policy/placement.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/template/stock.h"
#include "services/scheduler/policy/request.h"

#define MAX_LISTED_TEMPLATES 10

/* From worst to best. */
enum fit {
    NO_TEMPLATE,
    OTHER_RUNTIME,
    DISK_TOO_SMALL,
    TOO_FEW_VCPUS,
    TOO_LITTLE_MEMORY,
    NOT_READY,
    FULL,
    FITS
};

struct candidate {
    struct host *host;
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

bool placement_knows_template(struct host_list hosts, const char *name)
{
    for (size_t i = 0; i < hosts.count; i++)
        if (find_template(hosts.items[i].report, name))
            return true;
    return false;
}

static struct host *sorted(struct host_list hosts, int (*compare)(const void *, const void *),
                           pd_arena *arena)
{
    struct host *copy = pd_arena_array(arena, hosts.count, sizeof *copy);
    for (size_t i = 0; i < hosts.count; i++)
        copy[i] = hosts.items[i];
    qsort(copy, hosts.count, sizeof *copy, compare);
    return copy;
}

static int last_heard_first(const void *first, const void *second)
{
    const struct host *a = first, *b = second;
    return (a->heartbeat_time < b->heartbeat_time) - (a->heartbeat_time > b->heartbeat_time);
}

static int64_t free_mib(const struct host *host)
{
    return (int64_t)host->report->memory_mib - (int64_t)host->memory_used_mib;
}

static int roomiest_first(const void *a, const void *b)
{
    return (free_mib(a) < free_mib(b)) - (free_mib(a) > free_mib(b));
}

stock_template **placement_templates(struct host_list hosts, size_t *count, pd_arena *arena)
{
    size_t most = 0;
    for (size_t i = 0; i < hosts.count; i++)
        most += hosts.items[i].report->n_templates;
    stock_template **found = pd_arena_array(arena, most, sizeof *found);
    const struct host *order = sorted(hosts, last_heard_first, arena);
    pd_map seen = {0};
    *count = 0;
    for (size_t i = 0; i < hosts.count; i++) {
        for (size_t j = 0; j < order[i].report->n_templates; j++) {
            stock_template *template = order[i].report->templates[j];
            if (!pd_map_put(&seen, template->name, template))
                found[(*count)++] = template;
        }
    }
    pd_map_done(&seen, NULL);
    return found;
}

struct shape placement_default_shape(struct host_list hosts, const char *name, pd_arena *arena)
{
    size_t count;
    stock_template **known = placement_templates(hosts, &count, arena);
    for (size_t i = 0; i < count; i++)
        if (pd_text_equal(known[i]->name, name) && known[i]->record && known[i]->record->shape)
            return shape_of(known[i]->record->shape);
    return DEFAULT_SHAPE;
}

static const char *list_templates(struct host_list hosts, pd_arena *arena)
{
    size_t count;
    stock_template **known = placement_templates(hosts, &count, arena);
    pd_autobuffer pd_buffer list = {0};
    for (size_t i = 0; i < PD_MIN(count, MAX_LISTED_TEMPLATES); i++)
        pd_buffer_printf(&list, "%s%s", i ? ", " : "", known[i]->name);
    if (count > MAX_LISTED_TEMPLATES)
        pd_buffer_printf(&list, " and %zu more", count - MAX_LISTED_TEMPLATES);
    return count ? pd_arena_strdup(arena, pd_buffer_text(&list)) : "none";
}

const char *placement_advise(struct host_list hosts, const char *missing, pd_arena *arena)
{
    const char *remedy = pd_stock_remedy(missing);
    return remedy ? remedy
                  : pd_arena_format(arena, "the hosts have: %s", list_templates(hosts, arena));
}

char **placement_runtimes(struct host_list hosts, int64_t now, size_t *count, pd_arena *arena)
{
    char **found = pd_arena_array(arena, hosts.count, sizeof *found);
    const struct host *order = sorted(hosts, roomiest_first, arena);
    pd_map seen = {0};
    *count = 0;
    for (size_t i = 0; i < hosts.count; i++) {
        char *runtime = order[i].report->runtime;
        if (host_is_ready(&order[i], now) && !pd_map_put(&seen, runtime, runtime))
            found[(*count)++] = runtime;
    }
    pd_map_done(&seen, NULL);
    return found;
}

static bool is_avoided(const struct host *host, const struct demand *demand)
{
    for (size_t i = 0; i < demand->avoided_count; i++)
        if (pd_text_equal(demand->avoided_hosts[i], host->id))
            return true;
    return false;
}

static struct candidate assess(struct host *host, const struct demand *demand, int64_t now)
{
    const host_report *report = host->report;
    const Paddock__Internal__V1__Heartbeat__Template *template =
        find_template(report, demand->template);
    if (demand->template && !template)
        return (struct candidate){host, NO_TEMPLATE};
    if (demand->runtime && !pd_text_equal(demand->runtime, report->runtime))
        return (struct candidate){host, OTHER_RUNTIME};
    if (template && demand->shape.disk_mib < template->min_disk_mib)
        return (struct candidate){host, DISK_TOO_SMALL, -(int64_t) template->min_disk_mib};
    if (demand->shape.vcpus > report->vcpus)
        return (struct candidate){host, TOO_FEW_VCPUS, report->vcpus};
    if (demand->shape.memory_mib > report->memory_mib)
        return (struct candidate){host, TOO_LITTLE_MEMORY, (int64_t)report->memory_mib};
    if (!host_is_ready(host, now) || is_avoided(host, demand) ||
        (demand->wanted_runtime && !pd_text_equal(demand->wanted_runtime, report->runtime)))
        return (struct candidate){host, NOT_READY, host->heartbeat_time};
    int64_t room = free_mib(host);
    return (struct candidate){host, demand->shape.memory_mib > room ? FULL : FITS, room};
}

/* Whether it would start faster there. Pools hold VMs of the default template and shape. */
static bool is_warm(const struct host *host, const struct demand *demand)
{
    if (!demand->template)
        return pd_text_equal(host->id, demand->preferred_host);
    if (!pd_text_equal(demand->template, DEFAULT_TEMPLATE))
        return !find_template(host->report, demand->template)->unprepared;
    return host->report->pooled_count > 0 && !demand->skip_pool &&
           shape_equal(demand->shape, DEFAULT_SHAPE);
}

static bool is_better(const struct candidate *a, const struct candidate *b,
                      const struct demand *demand)
{
    if (a->fit != b->fit)
        return a->fit > b->fit;
    if (a->fit == FITS && is_warm(a->host, demand) != is_warm(b->host, demand))
        return is_warm(a->host, demand);
    return a->merit > b->merit;
}

static void refuse_template(struct host_list hosts, const char *template, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_error_set(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND, "template '%s' was not found; %s",
                 template, placement_advise(hosts, template, &arena));
}

int placement_fail_none_ready(pd_error *err)
{
    return pd_fail_reason(err, PD_UNAVAILABLE, PD_REASON_NO_CAPACITY,
                          "no host that could run this sandbox is sending heartbeats; check that a "
                          "host-worker and NATS are up");
}

static void refuse(const struct candidate *best, const struct demand *demand, pd_error *err)
{
    const struct shape *shape = &demand->shape;
    if (best->fit == OTHER_RUNTIME)
        pd_error_set(err, PD_FAILED_PRECONDITION, PD_REASON_MEMORY_NOT_LOADABLE,
                     "the memory was saved by the runtime %s, which no host has; boot from the "
                     "disk instead (disk_only)",
                     demand->runtime);
    else if (best->fit == DISK_TOO_SMALL)
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "template %s does not fit on a disk of %u MiB; ask for at least %" PRId64,
                     demand->template, shape->disk_mib, -best->merit);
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
        placement_fail_none_ready(err);
}

struct host *placement_choose(struct host_list hosts, const struct demand *demand, int64_t now,
                              pd_error *err)
{
    struct candidate best = {.fit = NOT_READY};
    for (size_t i = 0; i < hosts.count; i++) {
        struct candidate next = assess(&hosts.items[i], demand, now);
        if (i == 0 || is_better(&next, &best, demand))
            best = next;
    }
    if (best.fit == FITS)
        return best.host;
    if (best.fit == NO_TEMPLATE)
        refuse_template(hosts, demand->template, err);
    else
        refuse(&best, demand, err);
    return NULL;
}
