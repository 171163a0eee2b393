/* The suites `idle` and `rest`: what it costs to do nothing. */
#include "cli/bench/census.h"
#include "cli/bench/suites/suites.h"
#include "cli/bench/volley.h"
#include "cli/client/hosts.h"
#include "common/base/clock.h"
#include "common/loop/ticker.h"

enum {
    FULL_COUNT = 20,
    /* A sandbox takes its last rolling snapshot after 30 idle seconds. */
    CALMING_MS = 45000,
    /* Long enough for several runs of all but the rarest chores. */
    WATCH_MS = 20000,
};

typedef struct watch {
    census before, after;
    usage vmms; /* the CPU that they took, and their memory at the end */
} watch;

static int keep_watch(bench *b, const pid_t *vmms, size_t count, watch *seen, pd_error *err)
{
    int64_t cpu_us = usage_of(vmms, count).cpu_us;
    seen->before = census_take(b->local);
    if (bench_sleep(b, WATCH_MS, err) < 0)
        return -1;
    seen->vmms = usage_of(vmms, count);
    seen->vmms.cpu_us -= cpu_us;
    seen->after = census_take(b->local);
    return 0;
}

/* The benchmark's own calls have roused the services. */
static int await_rest(bench *b, pd_error *err)
{
    return bench_sleep(b, PD_TICKER_WAKEFUL_MS, err);
}

static int64_t length_us(const watch *seen)
{
    return seen->after.time_us - seen->before.time_us;
}

static int64_t services_cpu_us(const watch *seen)
{
    return seen->after.services.cpu_us - seen->before.services.cpu_us;
}

typedef struct idlers {
    unsigned count;
    /* From before the first round, so that what the services never give back counts too. */
    census empty;
    series *memory, *vmm_memory, *floor_memory;
    series *cpu, *vmm_cpu, *floor_cpu;
} idlers;

static int start_sandboxes(bench *b, unsigned count, pid_t *vmms, pd_error *err)
{
    volley creates = {VOLLEY_CREATE, true, count, 1, .spec.skip_pool = true};
    if (volley_fire(b, &creates, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if ((vmms[i] = find_vmm(b->local, creates.sandboxes[i], err)) < 0)
            return -1;
    return 0;
}

static int sample_sandboxes(bench *b, const contender *self, pd_error *err)
{
    const idlers *all = self->user;
    pid_t *vmms = pd_arena_array(b->arena, all->count, sizeof *vmms);
    watch without, with;
    if (await_rest(b, err) < 0 || keep_watch(b, NULL, 0, &without, err) < 0 ||
        start_sandboxes(b, all->count, vmms, err) < 0 || bench_sleep(b, CALMING_MS, err) < 0 ||
        keep_watch(b, vmms, all->count, &with, err) < 0)
        return -1;
    int64_t grown = with.after.services.pss_bytes - all->empty.services.pss_bytes;
    int64_t added_us =
        services_cpu_us(&with) - services_cpu_us(&without) * length_us(&with) / length_us(&without);
    *next_sample(all->vmm_memory) = with.vmms.pss_bytes / all->count;
    *next_sample(all->memory) = (with.vmms.pss_bytes + PD_MAX(grown, 0)) / all->count;
    add_rate(all->vmm_cpu, with.vmms.cpu_us, length_us(&with) * all->count);
    add_rate(all->cpu, with.vmms.cpu_us + PD_MAX(added_us, 0), length_us(&with) * all->count);
    return bench_delete_all(b, NULL, err);
}

static int sample_floor(bench *b, const contender *self, pd_error *err)
{
    const idlers *all = self->user;
    /* The pool's VMs bear a part of the pages that sandboxes share, so as many more do here. */
    floor_vms vms = {all->count + all->empty.vmm_count, 1, first_command};
    watch seen;
    if (floor_start(&b->floor, &vms, err) < 0 || bench_sleep(b, CALMING_MS, err) < 0 ||
        keep_watch(b, vms.pids, all->count, &seen, err) < 0)
        return -1;
    *next_sample(all->floor_memory) = seen.vmms.pss_bytes / all->count;
    add_rate(all->floor_cpu, seen.vmms.cpu_us, length_us(&seen) * all->count);
    return floor_end(&b->floor, err);
}

static int measure_idlers(bench *b, idlers *all, pd_error *err)
{
    if (bench_require(b, (fleet_needs){all->count * DEFAULT_MEMORY_MIB, .one_host = true}, err) < 0)
        return -1;
    /* A host's first snapshot also stores the template, which is no sandbox's cost. */
    const Paddock__V1__Sandbox *first = bench_begin(b, err);
    if (!first || bench_fork(b, first->id, 1, &(int64_t){0}, NULL, err) < 0 ||
        bench_delete_all(b, NULL, err) < 0 || bench_settle(b, err) < 0)
        return -1;
    all->empty = census_take(b->local);
    const contender sides[] = {{sample_sandboxes, .user = all}, {sample_floor, .user = all}};
    return bench_take_turns(b, sides, PD_COUNT(sides), err);
}

static bool can_see_processes(bench *b)
{
    if (!b->local)
        report_note(&b->report, "looking at the fleet's processes needs root and the local fleet");
    return b->local;
}

int bench_idle(bench *b, pd_error *err)
{
    report *r = &b->report;
    idlers all = {bench_several(b, FULL_COUNT)};
    r->title = pd_arena_format(b->arena, "For each of %u that have run " FIRST_COMMAND, all.count);
    all.memory = report_series(r, "memory", UNIT_BYTES);
    all.vmm_memory = report_series(r, "memory of the VMM alone", UNIT_BYTES);
    all.floor_memory = report_series(r, "memory of the floor", UNIT_BYTES);
    all.cpu = report_series(r, "CPU", UNIT_CPU);
    all.vmm_cpu = report_series(r, "CPU of the VMM alone", UNIT_CPU);
    all.floor_cpu = report_series(r, "CPU of the floor", UNIT_CPU);
    if (can_see_processes(b) && measure_idlers(b, &all, err) < 0)
        return -1;
    report_row(r, "Memory of an idle sandbox; MiB more", RULE_EXCESS, all.memory, all.floor_memory,
               2);
    report_row(r, "CPU of an idle sandbox", RULE_MEDIAN, all.cpu, all.floor_cpu, 1);
    return 0;
}

typedef struct parts {
    series *of[CENSUS_MAX_KINDS];
} parts;

static int sample_rest(bench *b, const contender *self, pd_error *err)
{
    parts *kinds = self->user;
    watch seen;
    if (await_rest(b, err) < 0 || keep_watch(b, NULL, 0, &seen, err) < 0)
        return -1;
    int64_t total_us = 0;
    for (size_t i = 0; i < seen.after.kind_count; i++) {
        int64_t used_us = seen.after.kinds[i].used.cpu_us - seen.before.kinds[i].used.cpu_us;
        if (!kinds->of[i])
            kinds->of[i] = report_series(&b->report, seen.after.kinds[i].name, UNIT_CPU);
        add_rate(kinds->of[i], used_us, length_us(&seen));
        total_us += used_us;
    }
    add_rate(self->into, total_us, length_us(&seen));
    return 0;
}

static int note_sandboxes(bench *b, pd_error *err)
{
    host_list hosts;
    if (list_hosts(b->api, b->arena, &hosts, err) < 0)
        return -1;
    unsigned running = 0;
    for (size_t i = 0; i < hosts.count; i++)
        running += hosts.items[i]->sandbox_count;
    if (running)
        report_note(&b->report, "the fleet was not at rest: %u sandboxes ran", running);
    return 0;
}

int bench_rest(bench *b, pd_error *err)
{
    report *r = &b->report;
    r->title = "The CPU that the fleet takes without a sandbox";
    parts kinds = {{NULL}};
    contender whole = {sample_rest, report_series(r, "all", UNIT_CPU), &kinds};
    if (can_see_processes(b) &&
        (note_sandboxes(b, err) < 0 || bench_take_turns(b, &whole, 1, err) < 0))
        return -1;
    report_row(r, "Fleet at rest", RULE_MEDIAN, whole.into, NULL, 1);
    return 0;
}
