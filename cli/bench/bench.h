/* What the suites of `bench` share. */
#pragma once

#include "cli/bench/floor.h"
#include "cli/bench/report.h"
#include "cli/client/sandboxes.h"
#include "common/base/random.h"

/* The first command of a new sandbox. */
#define FIRST_COMMAND "/bin/true"

/* One run of one suite. Whatever it makes through these calls is removed by bench_done. */
typedef struct bench {
    client *api;
    pd_arena *arena;
    const fleet *local; /* NULL unless this is the local fleet and we are root */
    unsigned percent;   /* of the full sizes */
    report report;
    const char *runtime; /* of the last sandbox */
    size_t disturbed;    /* samples that began on a busy machine */

    char mark[PD_ID_SIZE]; /* a label's value on all its sandboxes */
    pd_buffer saved;       /* the ids of those that have snapshots, as pointers */
    int64_t pool_taken_us; /* when a pool last gave a VM, by the fleet's clock */
    floor_meter floor;
} bench;

void bench_done(bench *b);

/* `full` at the run's scale, and at least 1. */
unsigned bench_scaled(const bench *b, unsigned full);

/* Lets the pools refill and the machine fall idle. Call it before each sample. */
int bench_settle(bench *b, pd_error *err);

/* Adds what makes a sandbox the benchmark's: its label, a timeout and no history. */
sandbox_spec bench_spec(bench *b, sandbox_spec spec);
int bench_create(bench *b, sandbox_spec spec, Paddock__V1__CreateSandboxResponse **created,
                 pd_error *err);

/* Fails unless the command succeeds. `argv` ends with NULL. */
int bench_run(bench *b, const char *sandbox_id, const char *const *argv, pd_error *err);

/* Times a create and FIRST_COMMAND, then deletes the sandbox. */
int bench_first_command(bench *b, sandbox_spec spec, int64_t *microseconds,
                        Paddock__V1__CreateSandboxResponse **created, pd_error *err);

/* Has bench_done erase the sandbox's snapshots too. */
void bench_erase_later(bench *b, const char *sandbox_id);

/* Deletes the run's sandboxes, except `spared`, which may be NULL. */
int bench_delete_all(bench *b, const char *spared, pd_error *err);

/* As floor_start, with one sample to warm it up. If there can be no floor, it notes why and leaves
 * `b->floor.pid` 0. */
int bench_start_floor(bench *b, const Paddock__V1__Sandbox *sandbox, floor_mode mode,
                      const char *const *command, pd_error *err);

int bench_creates(bench *b, pd_error *err);
int bench_snapshots(bench *b, pd_error *err);
int bench_forks(bench *b, pd_error *err);
int bench_cold_host(bench *b, pd_error *err);
int bench_egress(bench *b, pd_error *err);
int bench_volumes(bench *b, pd_error *err);
/* It uses neither `api` nor the fleet. */
int bench_scale(bench *b, pd_error *err);
