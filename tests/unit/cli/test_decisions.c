#include "cli/client/client.h"
#include "cli/copy/location.h"
#include "tests/unit/unit.h"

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
        cmocka_unit_test(only_outages_are_retried_and_not_for_ever),
        cmocka_unit_test(a_colon_after_an_id_means_a_sandbox),
        cmocka_unit_test(a_copy_lands_where_cp_would_put_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
