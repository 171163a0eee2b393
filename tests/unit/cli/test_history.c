#include <stdlib.h>
#include <time.h>

#include "cli/client/format.h"
#include "cli/client/lifecycle.h"
#include "cli/frame/moment.h"
#include "tests/unit/unit.h"

#define SECOND INT64_C(1000000)
#define NOW (1893499200 * SECOND) /* 2030-01-01T12:00:00Z */

static pd_error err;

static void times_are_read_as_people_write_them(void **state)
{
    (void)state;
    setenv("TZ", "TEST-2", 1);
    tzset();
    const struct {
        const char *text;
        int64_t age;
    } cases[] = {
        {"now", 0},
        {"20 minutes ago", 1200 * SECOND},
        {" 1 Minute  AGO ", 60 * SECOND},
        {"1h30m ago", 5400 * SECOND},
        {"an hour and 30 mins ago", 5400 * SECOND},
        {"1.5 hours ago", 5400 * SECOND},
        {"1 week, 2 days ago", 9 * 86400 * SECOND},
        {"2030-01-01T11:59:58.5Z", 3 * SECOND / 2},
        {"2030-01-01T12:00:00+01:00", 3600 * SECOND},
        {"2030-01-01 13:59:59", 1},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        int64_t moment = 0;
        assert_ok(parse_moment(cases[i].text, NOW, &moment, &err), &err);
        assert_int_equal(NOW - moment, cases[i].age);
    }
}

static void a_doubtful_time_is_refused(void **state)
{
    (void)state;
    const char *refused[] = {"",
                             "ago",
                             "20 minutes",
                             "20 ago",
                             "5ms ago",
                             "-5m ago",
                             "2 months ago",
                             "5m ago x",
                             "1e400 days ago",
                             "99999999999999999999 weeks ago",
                             "2030-02-30 00:00:00",
                             "2030-01-01"};
    for (size_t i = 0; i < PD_COUNT(refused); i++) {
        assert_int_equal(parse_moment(refused[i], NOW, &(int64_t){0}, &err), -1);
        assert_contains(err.message, "20 minutes ago");
    }
}

static void an_end_of_a_range_may_also_be_an_age_or_a_date(void **state)
{
    (void)state;
    setenv("TZ", "TEST-2", 1);
    tzset();
    const struct {
        const char *text;
        int64_t age;
    } cases[] = {
        {"2h", 7200 * SECOND},
        {"2030-01-01", 12 * 3600 * SECOND},
        {"2030-01-01 13:59:59", SECOND},
        {"20 minutes ago", 1200 * SECOND},
        {"2030-01-01T11:00:00Z", 3600 * SECOND},
        {"99999d", NOW},
        {"1900-01-01", NOW},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        int64_t bound = -1;
        assert_ok(parse_bound(cases[i].text, NOW, &bound, &err), &err);
        assert_int_equal(NOW - bound, cases[i].age);
    }
    assert_int_equal(parse_bound("2030-02-30", NOW, &(int64_t){0}, &err), -1);
    assert_contains(err.message, "is not a time");
}

static void retention_is_read_tier_by_tier(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__Lifecycle *made = NULL;
    lifecycle_spec spec = {.retention = "1m:1h, 90m:7d", .max_history = {true, 2}};
    assert_ok(describe_lifecycle(&spec, &arena, &made, &err), &err);
    assert_int_equal(made->on_timeout, PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_PAUSE);
    assert_int_equal(made->retention->max_bytes, 2 << 20);
    assert_int_equal(made->retention->n_tiers, 2);
    assert_string_equal(
        format_duration(&arena, pd_duration_ms(made->retention->tiers[1]->interval)), "1h30m");
    assert_int_equal(made->retention->tiers[1]->keep_for->seconds, 7 * 86400);

    const char *refused[] = {"1m", "1m:", "1m:1h,", ":1h", "1m:1h:1d", "often:1h"};
    for (size_t i = 0; i < PD_COUNT(refused); i++)
        assert_int_equal(
            describe_lifecycle(&(lifecycle_spec){.retention = refused[i]}, &arena, &made, &err),
            -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_people_write_them),
        cmocka_unit_test(a_doubtful_time_is_refused),
        cmocka_unit_test(an_end_of_a_range_may_also_be_an_age_or_a_date),
        cmocka_unit_test(retention_is_read_tier_by_tier),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
