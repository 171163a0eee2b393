/* What `bench` has measured, and how it is shown. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum bench_path { PATH_FLOOR, PATH_POOLED, PATH_UNPOOLED, PATH_COUNT } bench_path;

typedef struct series {
    int64_t *microseconds;
    size_t count;
    const char *skipped; /* why it was not measured, or NULL */
} series;

typedef struct bench_results {
    const char *runtime;
    const char *command;
    series paths[PATH_COUNT];
    size_t disturbed; /* samples that began on a busy machine */
} bench_results;

void report_text(const bench_results *results);
void report_json(const bench_results *results);
