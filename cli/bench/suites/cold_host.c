/* The suite `cold`. */
#include <string.h>
#include <unistd.h>

#include "cli/bench/settle.h"
#include "cli/bench/suites/workload.h"
#include "cli/client/hosts.h"
#include "cli/fleet/services.h"
#include "common/base/file.h"

#define READ_DELAY "20ms"

enum { FILLED_MIB = 2048 };

static int restore(bench *b, const char *snapshot, series *s, pd_error *err)
{
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (bench_settle(b, err) < 0)
        return -1;
    return bench_first_command(b, (sandbox_spec){.template = snapshot}, next_sample(s), &created,
                               err);
}

/* Sets `fetched` to the hosts' count once they are cold. */
static int clear_caches(bench *b, uint64_t *fetched, pd_error *err)
{
    /* This waits for heartbeats, and so for the hosts to have ended the last sandbox's VM. */
    host_list hosts;
    if (read_fetched_bytes(b->api, fetched, err) < 0 ||
        list_hosts(b->api, b->arena, &hosts, err) < 0)
        return -1;
    for (size_t i = 0; i < hosts.count; i++)
        if (hosts.items[i]->ready && clear_host_cache(b->api, hosts.items[i]->id, err) < 0)
            return -1;
    return 0;
}

static int restore_cold(bench *b, const char *snapshot, series *time, series *fetched,
                        pd_error *err)
{
    uint64_t before = 0;
    uint64_t after = 0;
    if (clear_caches(b, &before, err) < 0 || restore(b, snapshot, time, err) < 0 ||
        read_fetched_bytes(b->api, &after, err) < 0)
        return -1;
    if (after <= before)
        return pd_fail(err, PD_ABORTED, "a host that should have been cold fetched nothing");
    *next_sample(fetched) = (int64_t)(after - before);
    return 0;
}

static int restore_delayed(bench *b, const char *snapshot, series *time, series *fetched,
                           pd_error *err)
{
    const char *path = fleet_path(b->local, READ_DELAY_FILE);
    if (pd_file_replace(AT_FDCWD, path, READ_DELAY, strlen(READ_DELAY), 0644, false, err) < 0)
        return -1;
    int result = restore_cold(b, snapshot, time, fetched, err);
    unlink(path);
    return result;
}

int bench_cold_host(bench *b, pd_error *err)
{
    report *r = &b->report;
    r->title = "From a create out of a snapshot of filled memory to the exit of " FIRST_COMMAND;
    series *warm = report_series(r, "warm", UNIT_MICROSECONDS);
    series *cold = report_series(r, "cold", UNIT_MICROSECONDS);
    series *delayed = report_series(r, "cold with " READ_DELAY " a fetch", UNIT_MICROSECONDS);
    series *fetched = report_series(r, "fetched", UNIT_BYTES);
    series *fetched_delayed = report_series(r, "fetched with " READ_DELAY " a fetch", UNIT_BYTES);
    if (!b->local)
        report_note(r, "delaying the store needs root and the local fleet");
    workload source;
    Paddock__V1__Snapshot *snapshot = NULL;
    if (workload_start(b, FILLED_MIB, &source, err) < 0 ||
        workload_snapshot(b, &source, &snapshot, err) < 0 || bench_delete_all(b, NULL, err) < 0)
        return -1;

    /* These come first, while the host that took the snapshot still has all of it. */
    for (size_t round = 0; round < r->rounds; round++)
        if (restore(b, snapshot->id, warm, err) < 0)
            return -1;
    for (size_t round = 0; round < r->rounds; round++) {
        cli_meter("Round %zu of %zu", round + 1, r->rounds);
        if (restore_cold(b, snapshot->id, cold, fetched, err) < 0 ||
            (b->local && restore_delayed(b, snapshot->id, delayed, fetched_delayed, err) < 0))
            return -1;
    }
    report_ceiling(r, pd_arena_format(b->arena, "most fetched / %u MiB", source.filled_mib),
                   fetched, (double)source.filled_mib * PD_MIB, 0.1);
    report_ratio(r, delayed, warm, 5);
    return 0;
}
