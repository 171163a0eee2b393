#include "cli/bench/bench.h"

#include <unistd.h>

#include "cli/bench/settle.h"
#include "cli/exec/session.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/v1/snapshots.methods.h"

#define LABEL "paddock-bench"

/* Only for a benchmark that was killed. */
enum { SANDBOX_TIMEOUT_MS = 4 * 3600 * 1000 };

unsigned bench_scaled(const bench *b, unsigned full)
{
    return PD_MAX(full * b->percent / 100, 1);
}

int bench_settle(bench *b, pd_error *err)
{
    if (await_full_pools(b->api, b->pool_taken_us, &(bool){false}, err) < 0)
        return -1;
    b->disturbed += !await_idle_machine();
    return 0;
}

sandbox_spec bench_spec(bench *b, sandbox_spec spec)
{
    spec.labels = (cli_pairs){1, pd_arena_new(b->arena, cli_pair)};
    *spec.labels.items = (cli_pair){LABEL, b->mark};
    spec.timeout = (cli_number){true, SANDBOX_TIMEOUT_MS};
    spec.lifecycle = disposable;
    return spec;
}

int bench_create(bench *b, sandbox_spec spec, Paddock__V1__CreateSandboxResponse **created,
                 pd_error *err)
{
    spec = bench_spec(b, spec);
    if (create_sandbox(b->api, &spec, b->arena, created, err) < 0)
        return -1;
    b->runtime = (*created)->sandbox->runtime;
    if ((*created)->pooled)
        b->pool_taken_us = pd_timestamp_us((*created)->sandbox->create_time);
    return 0;
}

int bench_run(bench *b, const char *sandbox_id, const char *const *argv, pd_error *err)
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
    return 0;
}

int bench_first_command(bench *b, sandbox_spec spec, int64_t *microseconds,
                        Paddock__V1__CreateSandboxResponse **created, pd_error *err)
{
    int64_t start = pd_monotonic_us();
    if (bench_create(b, spec, created, err) < 0 ||
        bench_run(b, (*created)->sandbox->id, (const char *[]){FIRST_COMMAND, NULL}, err) < 0)
        return -1;
    *microseconds = pd_monotonic_us() - start;
    return delete_sandbox(b->api, (*created)->sandbox->id, false, err);
}

void bench_erase_later(bench *b, const char *sandbox_id)
{
    pd_buffer_append(&b->saved, &sandbox_id, sizeof sandbox_id);
}

int bench_delete_all(bench *b, const char *spared, pd_error *err)
{
    Paddock__V1__ListSandboxesRequest request = PADDOCK__V1__LIST_SANDBOXES_REQUEST__INIT;
    pd_message_put(&request.base, "labels", LABEL, b->mark, b->arena);
    Paddock__V1__Sandbox **sandboxes;
    size_t count;
    if (client_list(b->api, &pd_method_list_sandboxes, &request.base, b->arena, &sandboxes, &count,
                    err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (!pd_text_equal(sandboxes[i]->id, spared) &&
            delete_sandbox(b->api, sandboxes[i]->id, false, err) < 0)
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
    floor_stop(&b->floor);
    pd_error err;
    int result = bench_delete_all(b, NULL, &err);
    const char *const *saved = (const char *const *)b->saved.data;
    for (size_t i = 0; result == 0 && i < b->saved.length / sizeof *saved; i++)
        result = erase_snapshots(b, saved[i], &err);
    if (result < 0)
        cli_line(stderr, "paddock: cannot remove what is labelled " LABEL "=%s: %s", b->mark,
                 err.message);
    pd_buffer_done(&b->saved);
}

int bench_start_floor(bench *b, const Paddock__V1__Sandbox *sandbox, floor_mode mode,
                      const char *const *command, pd_error *err)
{
    if (!b->local) {
        report_note(&b->report, "the floor needs root and the local fleet");
        return 0;
    }
    if (floor_start(&b->floor, b->local, sandbox, mode, command, err) == 0)
        return floor_sample(&b->floor, &(int64_t){0}, err);
    if (err->code != PD_UNIMPLEMENTED)
        return -1;
    report_note(&b->report, err->message);
    return 0;
}
