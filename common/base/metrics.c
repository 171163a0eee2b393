#include "common/base/metrics.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/lock.h"

static const double bounds[] = {0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300, INFINITY};

struct series {
    char *labels; /* as they are printed between the braces */
    double value; /* of a histogram, the sum */
    uint64_t buckets[];
};

static pd_monitor registry = {PTHREAD_MUTEX_INITIALIZER};
static pd_map metrics; /* by name */

static void append_label(pd_buffer *out, const char *name, const char *value)
{
    pd_buffer_append_text(out, out->length ? "," : "");
    pd_buffer_append_text(out, name);
    pd_buffer_append_text(out, "=\"");
    for (; *value; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            pd_buffer_append_text(out, "\\");
        pd_buffer_append(out, *value == '\n' ? "n" : value, 1);
    }
    pd_buffer_append_text(out, "\"");
}

/* Under the lock. */
static struct series *find_series(pd_metric *metric, const char *const *values)
{
    pd_autobuffer pd_buffer labels = {0};
    for (size_t i = 0; values && i < PD_METRIC_MAX_LABELS && metric->labels[i]; i++)
        append_label(&labels, metric->labels[i], values[i]);
    struct series *series = pd_map_get(&metric->series, pd_buffer_text(&labels));
    if (series)
        return series;
    if (metric->series.count == 0)
        pd_assert(!pd_map_put(&metrics, metric->name, metric));
    size_t buckets = metric->kind == PD_HISTOGRAM ? PD_COUNT(bounds) : 0;
    series = pd_alloc(sizeof *series + buckets * sizeof *series->buckets);
    series->labels = pd_strdup(pd_buffer_text(&labels));
    pd_map_put(&metric->series, series->labels, series);
    return series;
}

void pd_metric_add(pd_metric *metric, const char *const *labels, double amount)
{
    PD_LOCK(&registry);
    find_series(metric, labels)->value += amount;
}

void pd_metric_set(pd_metric *metric, const char *const *labels, double value)
{
    PD_LOCK(&registry);
    find_series(metric, labels)->value = value;
}

void pd_metric_observe(pd_metric *histogram, const char *const *labels, double seconds)
{
    pd_assert(histogram->kind == PD_HISTOGRAM);
    PD_LOCK(&registry);
    struct series *series = find_series(histogram, labels);
    series->value += seconds;
    for (size_t i = 0; i < PD_COUNT(bounds); i++)
        series->buckets[i] += seconds <= bounds[i];
}

static void print_sample(pd_buffer *out, const char *name, const char *suffix, const char *labels,
                         double value)
{
    pd_buffer_printf(out, *labels ? "%s%s{%s} %.15g\n" : "%s%s%s %.15g\n", name, suffix, labels,
                     value);
}

static void print_histogram(pd_buffer *out, const char *name, const struct series *series)
{
    for (size_t i = 0; i < PD_COUNT(bounds); i++) {
        pd_autofree char *bound = isinf(bounds[i]) ? pd_strdup("+Inf") : pd_format("%g", bounds[i]);
        pd_autobuffer pd_buffer labels = {0};
        pd_buffer_append_text(&labels, series->labels);
        append_label(&labels, "le", bound);
        print_sample(out, name, "_bucket", pd_buffer_text(&labels), series->buckets[i]);
    }
    print_sample(out, name, "_sum", series->labels, series->value);
    uint64_t count = series->buckets[PD_COUNT(bounds) - 1];
    print_sample(out, name, "_count", series->labels, (double)count);
}

static void print_metric(pd_buffer *out, const pd_metric *metric)
{
    static const char *const kinds[] = {"counter", "gauge", "histogram"};
    pd_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                     kinds[metric->kind]);
    pd_autofree struct series **all = (struct series **)pd_map_values(&metric->series);
    for (struct series **series = all; *series; series++) {
        if (metric->kind == PD_HISTOGRAM)
            print_histogram(out, metric->name, *series);
        else
            print_sample(out, metric->name, "", (*series)->labels, (*series)->value);
    }
}

void pd_metrics_print(pd_buffer *out)
{
    PD_LOCK(&registry);
    pd_autofree pd_metric **all = (pd_metric **)pd_map_values(&metrics);
    for (pd_metric **metric = all; *metric; metric++)
        print_metric(out, *metric);
}
