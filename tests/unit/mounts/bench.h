/* The agent's volumes, a worker's relay and a mock store on one loop, with this machine's kernel in
 * the guest's place. Programs are child processes, since the loop must never touch a mount.
 * Every function here fails the test if it cannot do its job. */
#pragma once

#include "services/host-worker/volumes/relay.h"
#include "tests/mocks/volume_store.h"
#include "tests/unit/unit.h"

typedef struct test_bench {
    mock_store store;
    volume_relay *relay;
    memory_volume *data; /* the volume of that name */
} test_bench;

extern test_bench bench;

int bench_set_up_group(void **state);
int bench_tear_down_group(void **state);
int bench_tear_down(void **state);
#define BENCH_TEST(test) cmocka_unit_test_teardown(test, bench_tear_down)

/* Starts a new store, and mounts its volume `data` at ./data for generation 1 of the sandbox `one`.
 * It skips the test where nothing can be mounted. */
void bench_start(void);

/* A new relay. `mounts` is words like "volume:folder" or "volume:folder:ro". */
pd_error bench_try_relay(const char *sandbox_id, uint32_t generation, const char *mounts);
void bench_relay(const char *sandbox_id, uint32_t generation, const char *mounts);
/* Takes the call, and gives its status. */
pd_error bench_await(pd_stream *call);

/* Turns the loop for a moment. It fails once the test has taken far too long. */
void bench_turn(void);
#define bench_until(condition)                                                                     \
    while (!(condition))                                                                           \
    bench_turn()

typedef struct program program;

/* In the folder that has the mounts. `step()` prints a line and then waits for program_go_on. */
program *python_start(const char *code);
program *shell_start(const char *script);
/* What it has printed since the last of these, up to its next step or its end. */
const char *program_await(program *self);
void program_go_on(program *self);
bool program_has_printed(program *self);
void program_signal(program *self, int number);
/* Its wait status. */
int program_await_end(program *self);

/* What it printed. It must exit with 0. */
const char *shell(const char *script);
const char *python(const char *code);
