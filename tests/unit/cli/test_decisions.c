#include "cli/bench/egress/load.h"
#include "cli/bench/report.h"
#include "cli/bench/statistics.h"
#include "cli/client/client.h"
#include "cli/copy/location.h"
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
    assert_int_equal(r.target_count, 0);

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

static void only_outages_are_retried_and_not_for_ever(void **state)
{
    (void)state;
    client api = {.retry_ms = 5000};
    pd_error outage = {PD_UNAVAILABLE};
    backoff waits = {0};
    int64_t now = 100000;
    int tries = 0;
    for (; client_should_retry(&api, &waits, &outage, now); tries++)
        now += waits.pause_ms;
    assert_in_range(now, 105000, 106000);
    assert_in_range(tries, 5, 12);
    assert_false(client_should_retry(&api, &(backoff){0}, &(pd_error){PD_NOT_FOUND}, now));
    assert_false(
        client_should_retry(&api, &(backoff){0}, &(pd_error){PD_UNAVAILABLE, "NO_CAPACITY"}, now));
    assert_false(client_should_retry(&(client){0}, &(backoff){0}, &outage, now));
}

static void a_colon_after_an_id_means_a_sandbox(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_string_equal(location_parse(&arena, "abc1:/x:y").sandbox_id, "abc1");
    assert_string_equal(location_parse(&arena, "abc1:/x:y").path, "/x:y");
    assert_string_equal(location_parse(&arena, "abc1:").path, "~");
    const char *local[] = {"./a:b", "/a:b", "a.txt:b", ":b", "plain", "-"};
    for (size_t i = 0; i < PD_COUNT(local); i++)
        assert_null(location_parse(&arena, local[i]).sandbox_id);
}

static void a_copy_lands_where_cp_would_put_it(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_string_equal(copy_target(&arena, "a/b", "new", false), "new");
    assert_string_equal(copy_target(&arena, "a/b", "new/", false), "new/b");
    assert_string_equal(copy_target(&arena, "a/b/", "old", true), "old/b");
    const char *contents_only[] = {"a/.", ".", "a/..", "/", "~"};
    for (size_t i = 0; i < PD_COUNT(contents_only); i++)
        assert_string_equal(copy_target(&arena, contents_only[i], "old", true), "old/.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_go_by_nearest_rank),
        cmocka_unit_test(a_target_needs_samples_on_both_sides),
        cmocka_unit_test(a_rate_counts_only_if_every_request_succeeded),
        cmocka_unit_test(only_outages_are_retried_and_not_for_ever),
        cmocka_unit_test(a_colon_after_an_id_means_a_sandbox),
        cmocka_unit_test(a_copy_lands_where_cp_would_put_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
