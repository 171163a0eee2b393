/* What the suites of `bench` share. */
#pragma once

#include "cli/bench/floor.h"
#include "cli/bench/report.h"
#include "cli/bench/spare.h"
#include "cli/client/sandboxes.h"
#include "common/base/random.h"
#include "paddock/v1/snapshots.methods.h"

/* The first command of a new sandbox. */
#define FIRST_COMMAND "/bin/true"
extern const char *const first_command[];

#define BENCH_LABEL "paddock-bench"

enum { DEFAULT_MEMORY_MIB = 512 };

/* One run of one suite. Whatever it makes through these calls is removed by bench_done. */
typedef struct bench {
    client *api;
    pd_arena *arena;
    const fleet *local; /* NULL unless this is the local fleet and we are root */
    unsigned percent;   /* of the full sizes */
    bool ephemeral;     /* its sandboxes take no rolling snapshots */
    report report;
    const char *runtime; /* of the last sandbox */
    size_t disturbed;    /* samples that began on a busy machine */
    bool stays_busy;     /* the last one did */

    char mark[PD_ID_SIZE]; /* BENCH_LABEL's value on all its sandboxes */
    pd_buffer saved;       /* the ids of those that have named snapshots, as pointers */
    int64_t pool_taken_us; /* when a pool last gave a VM, by the fleet's clock */
    floor_meter floor;
    spare_fleet spare;
} bench;

void bench_done(bench *b);

/* `full` at the run's scale, and at least 1 or 2. */
unsigned bench_scaled(const bench *b, unsigned full);
unsigned bench_several(const bench *b, unsigned full);

typedef struct fleet_needs {
    unsigned memory_mib; /* free for sandboxes */
    unsigned pool_size;  /* 0: any */
    bool one_host;
    bool unlimited_disk; /* as the floor's is. No fleet but a temporary one is taken to have that */
} fleet_needs;

/* Where the fleet does not suit, it goes on with a temporary one, or notes why it cannot. It comes
 * before the first sandbox. */
int bench_require(bench *b, fleet_needs needs, pd_error *err);

/* Lets the pools refill and the machine fall idle. Call it before each sample. */
int bench_settle(bench *b, pd_error *err);
/* For `full_ms` at the run's scale. */
int bench_sleep(const bench *b, unsigned full_ms, pd_error *err);

/* One of the things that a suite compares. */
typedef struct contender {
    int (*sample)(bench *b, const struct contender *self, pd_error *err);
    series *into;
    void *user;
    bool absent;
} contender;

/* Has each take a sample in each round, on a settled machine. The order rotates, so that none
 * always comes first. */
int bench_take_turns(bench *b, const contender *all, size_t count, pd_error *err);

/* Adds what makes a sandbox the benchmark's: its label, and a timeout that deletes it. */
sandbox_spec bench_spec(bench *b, sandbox_spec spec);
int bench_create(bench *b, sandbox_spec spec, Paddock__V1__CreateSandboxResponse **created,
                 pd_error *err);
/* For a create that was made some other way. */
void bench_note_create(bench *b, const Paddock__V1__CreateSandboxResponse *created);

/* Both fail unless the command succeeds. `argv` ends with NULL, and `*said` is from its stderr. */
int bench_run(bench *b, const char *sandbox_id, const char *const *argv, pd_error *err);
int bench_ask(bench *b, const char *sandbox_id, const char *const *argv, const char **said,
              pd_error *err);

/* Times a create and FIRST_COMMAND, then deletes the sandbox. */
int bench_first_command(bench *b, sandbox_spec spec, int64_t *microseconds,
                        Paddock__V1__CreateSandboxResponse **created, pd_error *err);

int bench_snapshot(bench *b, const char *sandbox_id, Paddock__V1__Snapshot **snapshot,
                   pd_error *err);
/* Has bench_done erase the sandbox's named snapshots too. */
void bench_erase_later(bench *b, const char *sandbox_id);

/* Fails unless all children run. `children` has room for them, or is NULL. */
int bench_fork(bench *b, const char *sandbox_id, unsigned count, int64_t *microseconds,
               Paddock__V1__Sandbox **children, pd_error *err);

int bench_delete(bench *b, const char *sandbox_id, pd_error *err);
/* Deletes the run's sandboxes, except `spared`, which may be NULL. */
int bench_delete_all(bench *b, const char *spared, pd_error *err);

/* As floor_open, with one restore to warm it up. If there can be no floor, it notes why. */
int bench_open_floor(bench *b, const Paddock__V1__Sandbox *sandbox, pd_error *err);

static inline bool bench_has_floor(const bench *b)
{
    return floor_is_open(&b->floor);
}

/* An unpooled sandbox that has run FIRST_COMMAND, with the floor opened beside it; or NULL. */
const Paddock__V1__Sandbox *bench_begin(bench *b, pd_error *err);
