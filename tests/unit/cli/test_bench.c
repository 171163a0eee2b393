#include <sys/mman.h>
#include <unistd.h>

#include "cli/bench/census.h"
#include "cli/bench/egress/load.h"
#include "cli/bench/machine.h"
#include "cli/bench/report.h"
#include "cli/bench/statistics.h"
#include "tests/unit/unit.h"

static void percentiles_go_by_nearest_rank(void **state)
{
    (void)state;
    int64_t hundred[100];
    for (int i = 0; i < 100; i++)
        hundred[i] = i * 37 % 100 + 1;
    assert_int_equal(percentile(hundred, 100, 50), 50);
    assert_int_equal(percentile(hundred, 100, 99), 99);
    assert_int_equal(percentile((int64_t[]){30, 10, 20}, 3, 50), 20);
    assert_int_equal(percentile((int64_t[]){30, 10, 20}, 3, 99), 30);
    assert_int_equal(percentile((int64_t[]){7}, 1, 50), 7);
}

static void a_target_needs_samples_on_both_sides(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    report r = {.arena = &arena, .rounds = 3};
    series *part = report_series(&r, "part", UNIT_MICROSECONDS);
    series *whole = report_series(&r, "whole", UNIT_MICROSECONDS);
    *next_sample(part) = 9000;
    *next_sample(part) = 1000;
    *next_sample(part) = 2000;
    report_ratio(&r, part, whole, 0.5);
    assert_false(r.targets[0].measured);

    *next_sample(whole) = 4000;
    report_ratio(&r, part, whole, 0.5);
    report_ceiling(&r, "most", part, 1000, 8);
    pd_auto(json_t) json_t *shown = report_json(&r);
    pd_autofree char *text = json_dumps(json_object_get(shown, "targets"), JSON_COMPACT);
    assert_string_equal(text, "{\"part / whole\":{\"value\":0.5,\"atMost\":0.5,\"met\":true},"
                              "\"most\":{\"value\":9.0,\"atMost\":8.0,\"met\":false}}");
}

static void a_rate_counts_only_if_every_request_succeeded(void **state)
{
#define H2LOAD(succeeded, failed)                                                                  \
    "finished in 6.00s, 12345.60 req/s, 13.2MB/s\nrequests: 9 total, 9 started, 9 "                \
    "done, " succeeded " succeeded, " failed                                                       \
    " failed, 0 errored, 0 timeout\nstatus codes: 7 2xx, 0 3xx, " failed                           \
    " 4xx, 0 5xx\ntraffic: 9KB (9300) total, 84B (84) headers (space savings 9%), 9KB (9216) "     \
    "data\n"
    (void)state;
    load_result result;
    pd_error err;
    assert_ok(load_parse(H2LOAD("9", "0"), &result, &err), &err);
    assert_int_equal(result.rate, 12345);
    assert_int_equal(result.body_bytes, 9216);
    assert_int_equal(load_parse(H2LOAD("7", "2"), &result, &err), -1);
    assert_contains(err.message, "2 with status 4xx");
    assert_int_equal(load_parse(H2LOAD("0", "0"), &result, &err), -1);
    assert_int_equal(load_parse("h2load: unrecognized option\n", &result, &err), -1);
    assert_contains(err.message, "unrecognized");
}

static series *series_of(report *r, const char *name, unit kind, const int64_t *samples)
{
    series *s = report_series(r, name, kind);
    while (*samples)
        *next_sample(s) = *samples++;
    return s;
}

static void assert_row(const report *r, size_t index, const char *expected)
{
    pd_auto(json_t) json_t *rows = rows_json(r, 1);
    pd_autofree char *text = json_dumps(json_array_get(rows, index), JSON_COMPACT);
    for (char *at = text; (at = strchr(at, '"'));)
        *at = '\'';
    assert_string_equal(text, expected);
}

static void each_rule_judges_its_row(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    report r = {.arena = &arena};
    series *ours = series_of(&r, "ours", UNIT_MICROSECONDS, (int64_t[]){2000, 6000, 1000, 0});
    series *floor = series_of(&r, "floor", UNIT_MICROSECONDS, (int64_t[]){4000, 0});
    report_row(&r, "a", RULE_LEAST_RATIO, ours, floor, 0.75);
    report_row(&r, "b", RULE_EXCESS, floor, ours, 2);
    report_row(&r, "c", RULE_SPREAD, ours, NULL, 2);
    report_row(&r, "d", RULE_MEDIAN, ours, floor, 2);
    report_row(&r, "e", RULE_WORST, ours, NULL, 2);
    report_row(&r, "f", RULE_NONE, ours, floor, 0);
    assert_row(&r, 0,
               "{'measure':'a','unit':'ms','paddock':2.0,'floor':4.0,'value':0.5,"
               "'atLeast':0.75,'met':false}");
    assert_row(&r, 1,
               "{'measure':'b','unit':'ms','paddock':4.0,'floor':2.0,'value':2.0,"
               "'atMost':2.0,'met':true}");
    assert_row(&r, 2,
               "{'measure':'c','unit':'ms','paddock':6.0,'value':3.0,'atMost':2.0,'met':false}");
    assert_row(&r, 3,
               "{'measure':'d','unit':'ms','paddock':2.0,'floor':4.0,'value':2.0,"
               "'atMost':2.0,'met':true}");
    assert_row(&r, 4,
               "{'measure':'e','unit':'ms','paddock':6.0,'value':6.0,'atMost':2.0,'met':false}");
    assert_row(&r, 5, "{'measure':'f','unit':'ms','paddock':2.0,'floor':4.0}");
}

static void a_row_without_its_floor_has_no_verdict(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    report r = {.arena = &arena};
    series *ours = report_series(&r, "ours", UNIT_BYTES_A_SECOND);
    series *floor = report_series(&r, "floor", UNIT_BYTES_A_SECOND);
    add_rate(ours, 3 * PD_MIB, 500000);
    report_row(&r, "a", RULE_LEAST_RATIO, ours, floor, 0.5);
    report_row(&r, "b", RULE_EXCESS, ours, floor, 100);
    report_row(&r, "c", RULE_MEDIAN, floor, NULL, 1);
    assert_row(&r, 0, "{'measure':'a','unit':'MiB/s','paddock':6.0,'atLeast':0.5}");
    assert_row(&r, 1, "{'measure':'b','unit':'MiB/s','paddock':6.0,'atMost':100.0}");
    assert_row(&r, 2, "{'measure':'c','unit':'MiB/s','atMost':1.0}");
}

static void the_machine_is_read_from_lines_of_either_kind(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const char *text = "model\t\t: 17\nmodel name\t: A CPU @ 2 GHz\nPRETTY_NAME=\"An OS\"\nflags :";
    assert_string_equal(value_in(text, "model", ':', &arena), "17");
    assert_string_equal(value_in(text, "model name", ':', &arena), "A CPU @ 2 GHz");
    assert_string_equal(value_in(text, "PRETTY_NAME", '=', &arena), "An OS");
    assert_string_equal(value_in(text, "flags", ':', &arena), "");
    assert_string_equal(value_in(text, "NAME", '=', &arena), "unknown");
}

static void usage_follows_the_memory_and_the_time_that_are_taken(void **state)
{
    (void)state;
    const int64_t size = 64 * PD_MIB;
    pid_t self = getpid();
    usage before = usage_of(&self, 1);
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    usage after = usage_of(&self, 1);
    assert_int_equal(munmap(memory, size), 0);
    /* Other processes that map the same libraries come and go. */
    assert_in_range(after.pss_bytes - before.pss_bytes, size / 2, 2 * size);
    assert_true(after.cpu_us > before.cpu_us);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_go_by_nearest_rank),
        cmocka_unit_test(a_target_needs_samples_on_both_sides),
        cmocka_unit_test(a_rate_counts_only_if_every_request_succeeded),
        cmocka_unit_test(each_rule_judges_its_row),
        cmocka_unit_test(a_row_without_its_floor_has_no_verdict),
        cmocka_unit_test(the_machine_is_read_from_lines_of_either_kind),
        cmocka_unit_test(usage_follows_the_memory_and_the_time_that_are_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
