/* What one suite of `bench` has measured, and how it is shown. */
#pragma once

#include "common/json/json.h"

enum { MAX_SERIES = 9, MAX_TARGETS = 4, MAX_NOTES = 4 };

typedef enum unit { UNIT_MICROSECONDS, UNIT_BYTES, UNIT_RATE } unit;

typedef struct series {
    const char *name;
    unit unit;
    int64_t *samples;
    size_t count;
} series;

typedef struct target {
    const char *name;
    double value;
    double limit; /* the most that `value` may be */
} target;

/* A series without samples is left out, and so is a target that rests on one. */
typedef struct report {
    pd_arena *arena;
    size_t rounds; /* the most samples that a series will have */
    const char *title;
    series series[MAX_SERIES];
    target targets[MAX_TARGETS];
    const char *notes[MAX_NOTES];
    size_t series_count, target_count, note_count;
} report;

series *report_series(report *r, const char *name, unit kind);
/* Where the series' next sample goes. */
int64_t *next_sample(series *s);

/* The median of `part` may be `limit` times that of `whole`. */
void report_ratio(report *r, const series *part, const series *whole, double limit);
/* No sample may be more than `limit` times `scale`. */
void report_ceiling(report *r, const char *name, const series *s, double scale, double limit);

void report_note(report *r, const char *text);

void report_print(const report *r);
json_t *report_json(const report *r);
