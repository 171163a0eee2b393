#include "common/base/reason.h"
#include "services/api-gateway/dispatch/limiter.h"
#include "tests/unit/unit.h"

#define autolimiter pd_cleanup(limiter_done) struct limiter

static int spend_all(struct limiter *limiter, const char *name, int64_t now_ms)
{
    int count = 0;
    while (limiter_spend(limiter, name, now_ms))
        count++;
    assert_false(limiter_allows(limiter, name, now_ms));
    return count;
}

static void a_burst_is_followed_by_the_rate(void **state)
{
    (void)state;
    autolimiter limiter;
    limiter_init(&limiter, 4, 0, 8);
    assert_int_equal(spend_all(&limiter, "a", 0), 4 * LIMITER_BURST_SECONDS);
    assert_int_equal(spend_all(&limiter, "a", 249), 0);
    assert_int_equal(spend_all(&limiter, "a", 250), 1);
    assert_int_equal(spend_all(&limiter, "a", 1250), 4);
    assert_int_equal(spend_all(&limiter, "b", 1250), 4 * LIMITER_BURST_SECONDS);
    assert_int_equal(spend_all(&limiter, "a", 86400000), 4 * LIMITER_BURST_SECONDS);
}

static void open_calls_are_counted_until_they_close(void **state)
{
    (void)state;
    autolimiter limiter;
    pd_error err;
    limiter_init(&limiter, 100, 2, 8);
    assert_ok(limiter_open(&limiter, "a", 0, &err), &err);
    assert_ok(limiter_open(&limiter, "a", 0, &err), &err);
    assert_int_equal(limiter_open(&limiter, "a", 0, &err), -1);
    assert_true(pd_error_is(&err, PD_REASON_RATE_LIMITED));
    assert_contains(err.message, "limits.open_calls");
    assert_ok(limiter_open(&limiter, "b", 0, &err), &err);
    limiter_close(&limiter, "a");
    assert_ok(limiter_open(&limiter, "a", 0, &err), &err);

    spend_all(&limiter, "b", 0);
    assert_int_equal(limiter_open(&limiter, "b", 0, &err), -1);
    assert_contains(err.message, "limits.calls_per_second");
}

static void a_name_can_have_a_rate_of_its_own(void **state)
{
    (void)state;
    autolimiter limiter;
    limiter_init(&limiter, 5, 1, 10);
    limiter_set_rate(&limiter, "slow", 2, 0);
    limiter_set_rate(&limiter, "fast", 9, 0);
    assert_int_equal(spend_all(&limiter, "slow", 0), 2 * LIMITER_BURST_SECONDS);
    assert_int_equal(spend_all(&limiter, "fast", 60000), 9 * LIMITER_BURST_SECONDS);
    assert_int_equal(spend_all(&limiter, "other", 0), 5 * LIMITER_BURST_SECONDS);
    pd_error err;
    assert_int_equal(limiter_open(&limiter, "slow", 0, &err), -1);
    assert_contains(err.message, "2 calls a second is reached");
    limiter_set_rate(&limiter, "slow", 0, 1000);
    assert_int_equal(spend_all(&limiter, "slow", 2000), 2 + 5);
}

static void only_names_with_nothing_open_are_forgotten(void **state)
{
    (void)state;
    autolimiter limiter;
    limiter_init(&limiter, 1, 1, 2);
    assert_int_equal(limiter_open(&limiter, "busy", 0, NULL), 0);
    for (char name[] = "a"; *name <= 'z'; (*name)++)
        assert_true(limiter_spend(&limiter, name, 0));
    assert_int_equal(limiter.accounts.count, 2);
    assert_int_equal(limiter_open(&limiter, "busy", 0, NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_is_followed_by_the_rate),
        cmocka_unit_test(open_calls_are_counted_until_they_close),
        cmocka_unit_test(a_name_can_have_a_rate_of_its_own),
        cmocka_unit_test(only_names_with_nothing_open_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
