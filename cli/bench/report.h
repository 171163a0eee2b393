/* What one suite of `bench` has measured, and how it is shown. */
#pragma once

#include "common/json/json.h"

enum { MAX_SERIES = 16, MAX_TARGETS = 8, MAX_NOTES = 8 };

typedef enum unit {
    UNIT_MICROSECONDS,
    UNIT_BYTES,
    UNIT_RATE,
    UNIT_BYTES_A_SECOND,
    UNIT_CPU, /* microseconds in each second */
    UNIT_COUNT,
} unit;

typedef struct series {
    const char *name;
    unit unit;
    int64_t *samples;
    size_t count, capacity;
    pd_arena *arena;
} series;

/* How a target's value comes from our series and the floor's. It may be at most the limit. */
typedef enum rule {
    RULE_RATIO,       /* of their medians */
    RULE_LEAST_RATIO, /* the same, but it must be at least the limit */
    RULE_EXCESS,      /* of our median over the floor's, in the unit that is shown */
    RULE_SPREAD,      /* our p99 over our median */
    RULE_MEDIAN,      /* ours, in the unit that is shown */
    RULE_WORST,       /* our largest sample, likewise */
    RULE_NONE,        /* the medians are only shown */
} rule;

typedef struct target {
    const char *name;
    const char *row; /* its line in the table of all suites, or NULL */
    rule rule;
    const series *ours, *floor;
    bool measured; /* false if it rests on a series without samples */
    double value;
    double limit;
} target;

/* A series without samples is left out, and so is a target that rests on one. */
typedef struct report {
    pd_arena *arena;
    size_t rounds;
    const char *title;
    series *series[MAX_SERIES];
    target targets[MAX_TARGETS];
    const char *notes[MAX_NOTES];
    size_t series_count, target_count, note_count;
} report;

series *report_series(report *r, const char *name, unit kind);
/* Where the series' next sample goes, until another is asked for. */
int64_t *next_sample(series *s);
/* Adds a sample of `amount` in each second. */
void add_rate(series *s, int64_t amount, int64_t microseconds);

/* A target that is also a row of the table. `floor` may be NULL if the rule does not need it. */
void report_row(report *r, const char *row, rule how, const series *ours, const series *floor,
                double limit);
/* The median of `part` may be `limit` times that of `whole`. */
void report_ratio(report *r, const series *part, const series *whole, double limit);
/* No sample may be more than `limit` times `scale`. */
void report_ceiling(report *r, const char *name, const series *s, double scale, double limit);

void report_note(report *r, const char *format, ...) PD_PRINTF(2, 3);

void report_print(const report *r);
json_t *report_json(const report *r);

/* The rows of all these reports. */
void print_rows(const report *reports, size_t count);
json_t *rows_json(const report *reports, size_t count);
