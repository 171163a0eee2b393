/* The process's metrics, for Prometheus. Any thread may change them.
 *
 *   static pd_metric reads = {"paddock_reads_total", PD_COUNTER, "Reads.", {"outcome"}};
 *   pd_metric_add(&reads, PD_LABELS("ok"), 1);
 *
 * A series exists from its first use until the process ends. So label values must come from a small
 * set that no client chooses, and a counter that an alert watches should first be given 0. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/map.h"

enum { PD_METRIC_MAX_LABELS = 2 };

/* A histogram is of seconds, from a millisecond to 5 minutes. */
typedef enum pd_metric_kind { PD_COUNTER, PD_GAUGE, PD_HISTOGRAM } pd_metric_kind;

/* It must have static storage. */
typedef struct pd_metric {
    const char *name;
    pd_metric_kind kind;
    const char *help;
    const char *labels[PD_METRIC_MAX_LABELS];
    pd_map series; /* private */
} pd_metric;

/* A value for each of a metric's labels. A metric without labels takes NULL. */
#define PD_LABELS(...) ((const char *const[PD_METRIC_MAX_LABELS]){__VA_ARGS__})

void pd_metric_add(pd_metric *metric, const char *const *labels, double amount);
/* For a gauge, or for a counter that is kept elsewhere. */
void pd_metric_set(pd_metric *metric, const char *const *labels, double value);
void pd_metric_observe(pd_metric *histogram, const char *const *labels, double seconds);

#define PD_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Appends every series, in Prometheus's text format. */
void pd_metrics_print(pd_buffer *out);
