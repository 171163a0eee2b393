#include "services/scheduler/policy/placement.h"

#include <inttypes.h>

#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/scheduler/policy/request.h"
#include "services/scheduler/policy/stock.h"

/* Merit is counted in these parts of a host's capacity. */
#define WHOLE INT64_C(1000000)
#define WARM_MERIT (WHOLE / 2 + 1)
#define PREPARED_MERIT (2 * WHOLE)

/* From worst to best. */
enum fit {
    NO_TEMPLATE,
    UNWANTED,
    OTHER_RUNTIME,
    OTHER_PLATFORM,
    DISK_TOO_SMALL,
    TOO_FEW_VCPUS,
    TOO_LITTLE_MEMORY,
    CORDONED,
    NOT_READY,
    NO_MEMORY_FREE,
    NO_VCPUS_FREE,
    FITS
};

struct rating {
    enum fit fit;
    int64_t merit; /* among hosts of the same fit, more is better */
};

static int64_t free_mib(const struct host *host)
{
    return (int64_t)host->report->memory_mib - (int64_t)host->memory_used_mib;
}

static int roomiest_first(const void *a, const void *b)
{
    return (free_mib(a) < free_mib(b)) - (free_mib(a) > free_mib(b));
}

char **placement_runtimes(struct host_list hosts, const requirements *wanted, int64_t now,
                          size_t *count, pd_arena *arena)
{
    char **found = pd_arena_array(arena, hosts.count, sizeof *found);
    const struct host *order = hosts_sorted(hosts, roomiest_first, arena);
    pd_map seen = {0};
    *count = 0;
    for (size_t i = 0; i < hosts.count; i++) {
        char *runtime = order[i].report->runtime;
        if (host_is_ready(&order[i], now) && !order[i].cordoned &&
            requirements_are_met(wanted, order[i].report) && !pd_map_put(&seen, runtime, runtime))
            found[(*count)++] = runtime;
    }
    pd_map_done(&seen, NULL);
    return found;
}

static bool has_warm_vm(const struct host *host, const struct demand *demand)
{
    for (size_t i = 0; !demand->skip_pool && i < host->report->n_pools; i++) {
        const Paddock__Internal__V1__Heartbeat__Pool *pool = host->report->pools[i];
        if (pool->count > host->warm_taken && pool->shape &&
            shape_equal(shape_of(pool->shape), demand->shape) &&
            pd_text_equal(pool->template_, demand->template))
            return true;
    }
    return false;
}

static struct rating rate_room(const struct host *host, const struct demand *demand,
                               const stock_template *template)
{
    const host_report *report = host->report;
    int64_t mib = free_mib(host), vcpus = (int64_t)report->total_vcpus - host->vcpus_used;
    if (demand->shape.memory_mib > mib)
        return (struct rating){NO_MEMORY_FREE, mib};
    if (report->total_vcpus && demand->shape.vcpus > vcpus)
        return (struct rating){NO_VCPUS_FREE, vcpus};
    int64_t merit = mib * WHOLE / (int64_t)report->memory_mib;
    if (report->total_vcpus)
        merit = PD_MIN(merit, vcpus * WHOLE / report->total_vcpus);
    if (template ? has_warm_vm(host, demand)
                 : pd_text_among(host->id, demand->holders, demand->holder_count))
        merit += WARM_MERIT;
    return (struct rating){FITS, template && template->unprepared ? merit : merit + PREPARED_MERIT};
}

/* By all but the checks that take long, which can only lower it. */
static struct rating estimate(const struct host *host, const struct demand *demand, int64_t now)
{
    const host_report *report = host->report;
    const stock_template *template = demand->template ? stock_find(report, demand->template) : NULL;
    uint32_t most_vcpus =
        report->total_vcpus ? PD_MIN(report->vcpus, report->total_vcpus) : report->vcpus;
    uint64_t most_mib = report->sandbox_memory_mib
                            ? PD_MIN(report->sandbox_memory_mib, report->memory_mib)
                            : report->memory_mib;
    if (demand->template && !template)
        return (struct rating){NO_TEMPLATE};
    if (template && demand->shape.disk_mib < template->min_disk_mib)
        return (struct rating){DISK_TOO_SMALL, -(int64_t) template->min_disk_mib};
    if (demand->shape.vcpus > most_vcpus)
        return (struct rating){TOO_FEW_VCPUS, most_vcpus};
    if (demand->shape.memory_mib > most_mib || most_mib == 0)
        return (struct rating){TOO_LITTLE_MEMORY, (int64_t)most_mib};
    if (host->cordoned && !pd_text_equal(host->id, demand->cordon_exempt_host))
        return (struct rating){CORDONED};
    if (!host_is_ready(host, now) ||
        pd_text_among(host->id, demand->avoided_hosts, demand->avoided_count) ||
        (demand->wanted_runtime && !pd_text_equal(demand->wanted_runtime, report->runtime)))
        return (struct rating){NOT_READY, host->heartbeat_time};
    return rate_room(host, demand, template);
}

/* A host that names no platform decides for itself. */
static bool can_load(const host_report *report, const pd_platform *saved)
{
    for (size_t i = 0; i < report->n_platforms; i++)
        if (pd_platform_check(report->platforms[i], saved, NULL) == 0)
            return true;
    return report->n_platforms == 0;
}

static struct rating confirm(struct rating estimated, const host_report *report,
                             const struct demand *demand)
{
    if (estimated.fit == NO_TEMPLATE)
        return estimated;
    if (!requirements_are_met(demand->requirements, report))
        return (struct rating){UNWANTED};
    if (demand->runtime && !pd_text_equal(demand->runtime, report->runtime))
        return (struct rating){OTHER_RUNTIME};
    if (demand->platform && !can_load(report, demand->platform))
        return (struct rating){OTHER_PLATFORM};
    return estimated;
}

static bool is_better(struct rating a, struct rating b)
{
    return a.fit != b.fit ? a.fit > b.fit : a.merit > b.merit;
}

bool placement_admits(const struct host *host, const struct demand *demand, int64_t now)
{
    return confirm(estimate(host, demand, now), host->report, demand).fit == FITS;
}

void placement_count(struct host *host, const struct demand *demand)
{
    host->warm_taken += has_warm_vm(host, demand);
    host->memory_used_mib += demand->shape.memory_mib;
    host->vcpus_used += demand->shape.vcpus;
    host->sandbox_count++;
}

static void refuse_template(struct host_list hosts, const char *template, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_error_set(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND, "template '%s' was not found; %s",
                 template, stock_advise(hosts, template, &arena));
}

int placement_fail_none_ready(pd_error *err)
{
    return pd_fail_reason(err, PD_UNAVAILABLE, PD_REASON_NO_CAPACITY,
                          "no host that could run this sandbox is sending heartbeats; check that a "
                          "host-worker and NATS are up");
}

static void refuse_shape(struct rating best, const struct demand *demand, pd_error *err)
{
    const struct shape *shape = &demand->shape;
    if (best.fit == DISK_TOO_SMALL)
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "template %s does not fit on a disk of %u MiB; ask for at least %" PRId64,
                     demand->template, shape->disk_mib, -best.merit);
    else if (best.fit == TOO_FEW_VCPUS)
        pd_error_set(err, PD_INVALID_ARGUMENT, PD_REASON_SHAPE_TOO_LARGE,
                     "no host has %u vCPUs; ask for at most %" PRId64, shape->vcpus, best.merit);
    else
        pd_error_set(err, PD_INVALID_ARGUMENT, PD_REASON_SHAPE_TOO_LARGE,
                     "no host has %u MiB of memory; ask for at most %" PRId64, shape->memory_mib,
                     best.merit);
}

static void refuse_room(struct rating best, struct shape shape, pd_error *err)
{
    bool memory = best.fit == NO_MEMORY_FREE;
    pd_error_set(err, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY,
                 "no host has %u %s free, the most being %" PRId64
                 "; try again later, delete a sandbox, ask for less, or add a host",
                 memory ? shape.memory_mib : shape.vcpus, memory ? "MiB of memory" : "vCPUs",
                 PD_MAX(best.merit, 0));
}

static void refuse(struct host_list hosts, const struct host *nearest, struct rating best,
                   const struct demand *demand, pd_error *err)
{
    switch (best.fit) {
    case NO_TEMPLATE:
        refuse_template(hosts, demand->template, err);
        break;
    case UNWANTED:
        requirements_fail_unmet(demand->requirements, err);
        break;
    case OTHER_RUNTIME:
        pd_error_set(err, PD_FAILED_PRECONDITION, PD_REASON_MEMORY_NOT_LOADABLE,
                     "the memory was saved by the runtime %s, which no host has; boot from the "
                     "disk instead (disk_only)",
                     demand->runtime);
        break;
    case OTHER_PLATFORM:
        pd_platform_check(nearest->report->platforms[0], demand->platform, err);
        pd_error_prefix(err, "no host suits it, as %s shows", nearest->id);
        break;
    case CORDONED:
        pd_error_set(
            err, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY,
            "every host that could run this sandbox is cordoned; uncordon one, or add a host");
        break;
    case NOT_READY:
        placement_fail_none_ready(err);
        break;
    case NO_MEMORY_FREE:
    case NO_VCPUS_FREE:
        refuse_room(best, demand->shape, err);
        break;
    default:
        refuse_shape(best, demand, err);
    }
}

struct host *placement_choose(struct host_list hosts, const struct demand *demand, int64_t now,
                              pd_error *err)
{
    struct host *chosen = NULL;
    struct rating best = {NOT_READY};
    for (struct host *host = hosts.items; host < hosts.items + hosts.count; host++) {
        struct rating next = estimate(host, demand, now);
        if (chosen && !is_better(next, best))
            continue;
        next = confirm(next, host->report, demand);
        if (!chosen || is_better(next, best)) {
            chosen = host;
            best = next;
        }
    }
    if (best.fit == FITS)
        return chosen;
    refuse(hosts, chosen, best, demand, err);
    return NULL;
}
