#include "cli/bench/bench.h"

#include <unistd.h>

#include "cli/bench/settle.h"
#include "cli/client/hosts.h"
#include "cli/exec/session.h"
#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"

/* As often as by default, but soon gone by itself. A purge would collect the tenant's whole store.
 */
#define RETENTION "1m:10m"

/* Only for a benchmark that was killed. */
enum { SANDBOX_TIMEOUT_MS = 4 * 3600 * 1000 };

/* A rolling snapshot of a large change keeps the machine busy for a while. */
enum { LONGEST_SETTLING_MS = 60000, SHORTEST_SETTLING_MS = 1000, SLEEP_STEP_MS = 100 };

const char *const first_command[] = {FIRST_COMMAND, NULL};

unsigned bench_scaled(const bench *b, unsigned full)
{
    return PD_MAX(full * b->percent / 100, 1);
}

unsigned bench_several(const bench *b, unsigned full)
{
    return PD_MAX(bench_scaled(b, full), 2);
}

static bool suits(const host_list *hosts, fleet_needs needs)
{
    uint64_t free_mib = 0, pool_size = 0, ready = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        const Paddock__V1__Host *host = hosts->items[i];
        if (!host->ready || host->cordoned)
            continue;
        ready++;
        pool_size += host->pool_size;
        free_mib += host->total_memory_mib - PD_MIN(host->memory_used_mib, host->total_memory_mib);
    }
    return free_mib >= needs.memory_mib && (!needs.pool_size || pool_size == needs.pool_size) &&
           (!needs.one_host || ready == 1) && !needs.unlimited_disk;
}

int bench_require(bench *b, fleet_needs needs, pd_error *err)
{
    host_list hosts;
    if (list_hosts(b->api, b->arena, &hosts, err) < 0)
        return -1;
    if (suits(&hosts, needs))
        return 0;
    if (!b->local) {
        report_note(&b->report,
                    "this fleet's hosts, limits or pool are not what the suite is meant "
                    "for; making one that has them needs root and the local fleet");
        return 0;
    }
    unsigned pool_size = needs.pool_size ? needs.pool_size : (unsigned)b->local->settings.pool_size;
    if (spare_start(&b->spare, b->local, pool_size, needs.unlimited_disk, err) < 0)
        return pd_wrap(err, "cannot start a fleet for it");
    b->api = &b->spare.api;
    b->local = &b->spare.fleet;
    report_note(&b->report,
                "it ran on a temporary fleet: one host, memory overcommitted, %sand a "
                "pool of %u",
                needs.unlimited_disk ? "no limit on a disk's rate, " : "", pool_size);
    return 0;
}

int bench_settle(bench *b, pd_error *err)
{
    if (await_full_pools(b->api, b->pool_taken_us, &(bool){false}, err) < 0)
        return -1;
    /* A machine that stays busy is not waited for at length again and again. */
    int64_t patience_ms = b->stays_busy ? 0 : bench_scaled(b, LONGEST_SETTLING_MS);
    b->stays_busy = !await_idle_machine(PD_MAX(patience_ms, SHORTEST_SETTLING_MS));
    b->disturbed += b->stays_busy;
    return cli_check_interrupt(err);
}

int bench_sleep(const bench *b, unsigned full_ms, pd_error *err)
{
    int64_t end_ms = pd_monotonic_ms() + bench_scaled(b, full_ms);
    while (!cli_interrupt() && pd_monotonic_ms() < end_ms)
        pd_sleep_ms(SLEEP_STEP_MS);
    return cli_check_interrupt(err);
}

int bench_take_turns(bench *b, const contender *all, size_t count, pd_error *err)
{
    for (size_t round = 0; round < b->report.rounds; round++) {
        cli_meter("Round %zu of %zu", round + 1, b->report.rounds);
        for (size_t turn = 0; turn < count; turn++) {
            const contender *next = &all[(round + turn) % count];
            if (!next->absent && (bench_settle(b, err) < 0 || next->sample(b, next, err) < 0))
                return -1;
        }
    }
    return 0;
}

sandbox_spec bench_spec(bench *b, sandbox_spec spec)
{
    spec.labels = (cli_pairs){1, pd_arena_new(b->arena, cli_pair)};
    *spec.labels.items = (cli_pair){BENCH_LABEL, b->mark};
    spec.timeout = (cli_number){true, SANDBOX_TIMEOUT_MS};
    spec.lifecycle = disposable;
    spec.lifecycle.ephemeral = b->ephemeral;
    spec.lifecycle.retention = b->ephemeral ? NULL : RETENTION;
    return spec;
}

void bench_note_create(bench *b, const Paddock__V1__CreateSandboxResponse *created)
{
    b->runtime = pd_arena_strdup(b->arena, created->sandbox->runtime);
    if (created->pooled)
        b->pool_taken_us = pd_timestamp_us(created->sandbox->create_time);
}

int bench_create(bench *b, sandbox_spec spec, Paddock__V1__CreateSandboxResponse **created,
                 pd_error *err)
{
    spec = bench_spec(b, spec);
    if (create_sandbox(b->api, &spec, b->arena, created, err) < 0)
        return -1;
    bench_note_create(b, *created);
    return 0;
}

int bench_ask(bench *b, const char *sandbox_id, const char *const *argv, const char **said,
              pd_error *err)
{
    pd_autobuffer pd_buffer complaint = {0};
    session_spec spec = {
        .sandbox_id = sandbox_id,
        .command = command_new(b->arena, argv),
        .output = STDERR_FILENO,
        .error_text = &complaint,
    };
    Paddock__V1__ExitStatus status;
    if (session_run(b->api, &spec, &status, err) < 0)
        return -1;
    if (status.code != 0)
        return pd_fail(err, PD_INTERNAL, "%s ended with status %d in the sandbox: %s", argv[0],
                       status.code, pd_buffer_text(&complaint));
    *said = pd_arena_strdup(b->arena, pd_buffer_text(&complaint));
    return 0;
}

int bench_run(bench *b, const char *sandbox_id, const char *const *argv, pd_error *err)
{
    return bench_ask(b, sandbox_id, argv, &(const char *){NULL}, err);
}

int bench_snapshot(bench *b, const char *sandbox_id, Paddock__V1__Snapshot **snapshot,
                   pd_error *err)
{
    Paddock__V1__CreateSnapshotRequest request = PADDOCK__V1__CREATE_SNAPSHOT_REQUEST__INIT;
    request.sandbox_id = (char *)sandbox_id;
    Paddock__V1__CreateSnapshotResponse *response = NULL;
    if (client_call(b->api, &pd_method_create_snapshot, &request.base, b->arena, &response, err) <
        0)
        return -1;
    *snapshot = response->snapshot;
    return *snapshot ? 0 : pd_fail(err, PD_INTERNAL, "the API's answer describes no snapshot");
}

int bench_fork(bench *b, const char *sandbox_id, unsigned count, int64_t *microseconds,
               Paddock__V1__Sandbox **children, pd_error *err)
{
    Paddock__V1__ForkSandboxRequest request = PADDOCK__V1__FORK_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)sandbox_id;
    request.count = count;
    request.timeout = pd_duration_new(b->arena, SANDBOX_TIMEOUT_MS);
    Paddock__V1__ForkSandboxResponse *response = NULL;
    int64_t start = pd_monotonic_us();
    if (client_call(b->api, &pd_method_fork_sandbox, &request.base, b->arena, &response, err) < 0)
        return -1;
    *microseconds = pd_monotonic_us() - start;
    for (size_t i = 0; i < count; i++) {
        Paddock__V1__Sandbox *child =
            i < response->n_children ? response->children[i]->sandbox : NULL;
        if (!child || child->state != PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING)
            return pd_fail(err, PD_INTERNAL, "a child did not start: %s",
                           child ? child->failure : "the answer lacks it");
        if (children)
            children[i] = child;
    }
    return 0;
}

int bench_delete(bench *b, const char *sandbox_id, pd_error *err)
{
    return delete_sandbox(b->api, sandbox_id, false, err);
}

int bench_first_command(bench *b, sandbox_spec spec, int64_t *microseconds,
                        Paddock__V1__CreateSandboxResponse **created, pd_error *err)
{
    int64_t start = pd_monotonic_us();
    if (bench_create(b, spec, created, err) < 0 ||
        bench_run(b, (*created)->sandbox->id, first_command, err) < 0)
        return -1;
    *microseconds = pd_monotonic_us() - start;
    return bench_delete(b, (*created)->sandbox->id, err);
}

void bench_erase_later(bench *b, const char *sandbox_id)
{
    pd_buffer_append(&b->saved, &sandbox_id, sizeof sandbox_id);
}

int bench_delete_all(bench *b, const char *spared, pd_error *err)
{
    Paddock__V1__ListSandboxesRequest request = PADDOCK__V1__LIST_SANDBOXES_REQUEST__INIT;
    pd_message_put(&request.base, "labels", BENCH_LABEL, b->mark, b->arena);
    Paddock__V1__Sandbox **sandboxes;
    size_t count;
    if (client_list(b->api, &pd_method_list_sandboxes, &request.base, b->arena, &sandboxes, &count,
                    err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (!pd_text_equal(sandboxes[i]->id, spared) && bench_delete(b, sandboxes[i]->id, err) < 0)
            return -1;
    return 0;
}

static int erase_snapshots(bench *b, const char *sandbox_id, pd_error *err)
{
    Paddock__V1__ListSnapshotsRequest list = PADDOCK__V1__LIST_SNAPSHOTS_REQUEST__INIT;
    list.sandbox_id = (char *)sandbox_id;
    Paddock__V1__Snapshot **snapshots;
    size_t count;
    if (client_list(b->api, &pd_method_list_snapshots, &list.base, b->arena, &snapshots, &count,
                    err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        Paddock__V1__DeleteSnapshotRequest request = PADDOCK__V1__DELETE_SNAPSHOT_REQUEST__INIT;
        request.snapshot = snapshots[i]->id;
        if (client_call(b->api, &pd_method_delete_snapshot, &request.base, b->arena, NULL, err) < 0)
            return -1;
    }
    return delete_sandbox(b->api, sandbox_id, true, err);
}

void bench_done(bench *b)
{
    floor_close(&b->floor);
    pd_error err;
    int result = bench_delete_all(b, NULL, &err);
    const char *const *saved = (const char *const *)b->saved.data;
    for (size_t i = 0; result == 0 && i < b->saved.length / sizeof *saved; i++)
        result = erase_snapshots(b, saved[i], &err);
    if (result < 0)
        cli_line(stderr, "paddock: cannot remove what is labelled " BENCH_LABEL "=%s: %s", b->mark,
                 err.message);
    pd_buffer_done(&b->saved);
    spare_stop(&b->spare);
}

int bench_open_floor(bench *b, const Paddock__V1__Sandbox *sandbox, pd_error *err)
{
    if (!b->local) {
        report_note(&b->report, "the floor needs root and the local fleet");
        return 0;
    }
    cli_progress("Copying the template's snapshot for the bare VMM");
    if (floor_open(&b->floor, b->local, sandbox, err) < 0)
        return -1;
    return floor_time_start(&b->floor, (floor_vms){1, 1, first_command}, &(int64_t){0}, err);
}

const Paddock__V1__Sandbox *bench_begin(bench *b, pd_error *err)
{
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (bench_create(b, (sandbox_spec){.skip_pool = true}, &created, err) < 0 ||
        bench_run(b, created->sandbox->id, first_command, err) < 0 ||
        bench_open_floor(b, created->sandbox, err) < 0)
        return NULL;
    return created->sandbox;
}
