/* The suites of `bench`. docs/performance.md and docs/benchmarks.md say what each measures. */
#pragma once

#include "cli/bench/bench.h"

int bench_creates(bench *b, pd_error *err);
int bench_peers(bench *b, pd_error *err);
int bench_e2b(bench *b, pd_error *err);
int bench_burst(bench *b, pd_error *err);
int bench_resumes(bench *b, pd_error *err);
int bench_forks(bench *b, pd_error *err);
int bench_snapshots(bench *b, pd_error *err);
int bench_disk(bench *b, pd_error *err);
int bench_commands(bench *b, pd_error *err);
int bench_files(bench *b, pd_error *err);
int bench_idle(bench *b, pd_error *err);
int bench_rest(bench *b, pd_error *err);
int bench_crowd(bench *b, pd_error *err);

int bench_filled_forks(bench *b, pd_error *err);
int bench_cold_host(bench *b, pd_error *err);
int bench_egress(bench *b, pd_error *err);
int bench_volumes(bench *b, pd_error *err);
/* It uses neither `api` nor the fleet. */
int bench_scale(bench *b, pd_error *err);

/* Contenders that several suites have. Each ends with the exit of FIRST_COMMAND. */
contender bare_restore(bench *b);
contender unpooled_create(bench *b, const char *name);
contender later_command(bench *b, const char *name, const char *sandbox_id);
/* It waits for the pools to fill, and is absent if there are none. */
int pooled_create(bench *b, const char *name, contender *made, pd_error *err);
