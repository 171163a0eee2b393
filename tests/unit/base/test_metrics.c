#include "common/base/metrics.h"
#include "tests/unit/unit.h"

static void expect_printed(const char *part)
{
    pd_autobuffer pd_buffer text = {0};
    pd_metrics_print(&text);
    assert_contains(pd_buffer_text(&text), part);
}

static void series_are_kept_apart_by_their_labels(void **state)
{
    (void)state;
    static pd_metric counter = {"c_total", PD_COUNTER, "Things.", {"a", "b"}};
    pd_metric_add(&counter, PD_LABELS("x", "y"), 1);
    pd_metric_add(&counter, PD_LABELS("\"\\\n", ""), 0);
    pd_metric_add(&counter, PD_LABELS("x", "y"), 2);
    expect_printed("# HELP c_total Things.\n# TYPE c_total counter\n"
                   "c_total{a=\"\\\"\\\\\\n\",b=\"\"} 0\n"
                   "c_total{a=\"x\",b=\"y\"} 3\n");
}

static void a_large_value_keeps_its_digits(void **state)
{
    (void)state;
    static pd_metric gauge = {"g", PD_GAUGE, "A size."};
    pd_metric_set(&gauge, NULL, 7);
    pd_metric_set(&gauge, NULL, 109951162777601);
    expect_printed("# TYPE g gauge\ng 109951162777601\n");
}

static void buckets_are_cumulative_and_include_their_bound(void **state)
{
    (void)state;
    static pd_metric histogram = {"h", PD_HISTOGRAM, "Times.", {"m"}};
    const double times[] = {0.25, 0.5, 1000};
    for (size_t i = 0; i < PD_COUNT(times); i++)
        pd_metric_observe(&histogram, PD_LABELS("x"), times[i]);
    expect_printed("h_bucket{m=\"x\",le=\"0.1\"} 0\n"
                   "h_bucket{m=\"x\",le=\"0.25\"} 1\n"
                   "h_bucket{m=\"x\",le=\"0.5\"} 2\n");
    expect_printed("h_bucket{m=\"x\",le=\"300\"} 2\n"
                   "h_bucket{m=\"x\",le=\"+Inf\"} 3\n"
                   "h_sum{m=\"x\"} 1000.75\n"
                   "h_count{m=\"x\"} 3\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(series_are_kept_apart_by_their_labels),
        cmocka_unit_test(a_large_value_keeps_its_digits),
        cmocka_unit_test(buckets_are_cumulative_and_include_their_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
