/* A process in a sandbox that fills its memory with random data, and changes pages on request. */
#pragma once

#include "cli/bench/suites/suites.h"

typedef struct workload {
    unsigned filled_mib;
    const char *const *start; /* the command that starts it, and returns once memory is filled */
    sandbox_spec spec;
    const Paddock__V1__Sandbox *sandbox;
} workload;

/* That of the sandbox which holds it. */
unsigned workload_memory_mib(const bench *b, unsigned full_mib);

/* Makes a sandbox with `full_mib`, at the run's scale, filled, and takes two snapshots of it. So
 * the next is the third in a row. */
int workload_start(bench *b, unsigned full_mib, workload *w, pd_error *err);

/* Rewrites 16 MiB, at the run's scale, in pages all over the filled memory. Then it settles. */
int workload_change(bench *b, const workload *w, pd_error *err);

/* The same, followed by a snapshot. */
int workload_snapshot(bench *b, const workload *w, Paddock__V1__Snapshot **snapshot, pd_error *err);
