#include <stdlib.h>

#include "paddock/internal/v1/directory.methods.h"
#include "services/api-gateway/dispatch/cache.h"
#include "services/api-gateway/dispatch/policy.h"
#include "tests/unit/unit.h"

enum { LIFETIME_MS = 1000, CAPACITY = 2, GRACE_MS = 60000, LATER_MS = 10000 };

static const Paddock__Internal__V1__ResolveKeyRequest request =
    PADDOCK__INTERNAL__V1__RESOLVE_KEY_REQUEST__INIT;

struct fixture {
    pd_loop *loop;
    struct cache *cache;
    pd_stream *lookups[8];
    size_t lookup_count;
    size_t answered_count;
    int told_count;
    bool fleeting;
};

static pd_stream *open_lookup(void *user, const pd_method *method)
{
    (void)method;
    struct fixture *fixture = user;
    pd_stream *caller;
    pd_stream_pair(fixture->loop, &caller, &fixture->lookups[fixture->lookup_count++]);
    return caller;
}

/* An answer that has a key id is not to be kept. */
static int64_t lifetime_ms(const void *response)
{
    return *((const key_record *)response)->key_id ? 0 : LIFETIME_MS;
}

static int setup_with(void **state, int64_t grace_ms)
{
    struct fixture *fixture = *state = pd_new(struct fixture);
    fixture->loop = pd_loop_new();
    fixture->cache =
        cache_new(&(struct cache_source){&pd_method_resolve_key, open_lookup, lifetime_ms,
                                         PD_NOT_FOUND, CAPACITY, 0, fixture, grace_ms});
    return 0;
}

static int setup(void **state)
{
    return setup_with(state, 0);
}

static int setup_graceful(void **state)
{
    return setup_with(state, GRACE_MS);
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    cache_free(fixture->cache);
    while (fixture->answered_count < fixture->lookup_count)
        pd_stream_cancel(fixture->lookups[fixture->answered_count++]);
    pd_loop_free(fixture->loop);
    free(fixture);
    return 0;
}

static void answer_next(struct fixture *fixture, pd_code code)
{
    key_record record = PADDOCK__INTERNAL__V1__RESOLVE_KEY_RESPONSE__INIT;
    assert_true(fixture->answered_count < fixture->lookup_count);
    pd_stream *lookup = fixture->lookups[fixture->answered_count++];
    record.key_id = fixture->fleeting ? "fleeting" : "";
    if (code == PD_OK)
        pd_stream_send(lookup, &record.base);
    pd_stream_close(lookup, &(pd_error){code});
    pd_loop_turn(fixture->loop);
}

static void fill(struct fixture *fixture, const char *key, int64_t now_ms)
{
    assert_int_equal(cache_fetch(fixture->cache, key, &request.base, now_ms, NULL, NULL), 0);
    answer_next(fixture, PD_OK);
}

static bool has(struct fixture *fixture, const char *key, int64_t now_ms)
{
    return cache_get(fixture->cache, key, now_ms) != NULL;
}

static void count_telling(void *user, const void *response, const pd_error *err)
{
    assert_non_null(response);
    assert_null(err);
    ((struct fixture *)user)->told_count++;
}

static void misses_share_one_lookup_and_may_leave_it(void **state)
{
    struct fixture *fixture = *state;
    struct cache_waiter waiters[3];
    for (size_t i = 0; i < PD_COUNT(waiters); i++) {
        waiters[i] = (struct cache_waiter){.done = count_telling, .user = fixture};
        assert_int_equal(cache_fetch(fixture->cache, "a", &request.base, 0, &waiters[i], NULL), 0);
    }
    pd_list_remove(&waiters[0].link);
    answer_next(fixture, PD_OK);
    assert_int_equal(fixture->lookup_count, 1);
    assert_int_equal(fixture->told_count, 2);
}

static void a_fleeting_answer_is_not_told_to_those_who_asked_after_it(void **state)
{
    struct fixture *fixture = *state;
    struct cache_waiter waiters[3];
    fixture->fleeting = true;
    for (size_t i = 0; i < PD_COUNT(waiters); i++) {
        waiters[i] = (struct cache_waiter){.done = count_telling, .user = fixture};
        assert_int_equal(cache_fetch(fixture->cache, "a", &request.base, 0, &waiters[i], NULL), 0);
    }
    answer_next(fixture, PD_OK);
    assert_int_equal(fixture->told_count, 1);
    answer_next(fixture, PD_OK);
    assert_int_equal(fixture->told_count, 3);
    assert_int_equal(fixture->lookup_count, 2);
    assert_false(has(fixture, "a", 0));
}

static void an_answer_is_renewed_once_in_the_second_half_of_its_life(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture, "a", 0);
    assert_true(has(fixture, "a", LIFETIME_MS / 2 - 1));
    assert_int_equal(fixture->lookup_count, 1);
    assert_true(has(fixture, "a", LIFETIME_MS / 2));
    assert_true(has(fixture, "a", LIFETIME_MS - 1));
    assert_int_equal(fixture->lookup_count, 2);
    answer_next(fixture, PD_OK);
    assert_false(has(fixture, "a", LIFETIME_MS / 2 + LIFETIME_MS));
    assert_true(has(fixture, "a", LIFETIME_MS / 2 + LIFETIME_MS - 1));
}

static void an_outage_neither_drops_an_answer_nor_lengthens_its_life(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture, "a", 0);
    assert_true(has(fixture, "a", LIFETIME_MS / 2));
    answer_next(fixture, PD_UNAVAILABLE);
    assert_true(has(fixture, "a", LIFETIME_MS - 1));
    assert_false(has(fixture, "a", LIFETIME_MS));
}

static void a_key_that_is_gone_is_dropped_at_once(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture, "a", 0);
    assert_true(has(fixture, "a", LIFETIME_MS / 2));
    answer_next(fixture, PD_NOT_FOUND);
    assert_false(has(fixture, "a", LIFETIME_MS / 2));
}

static void answers_and_lookups_are_bounded(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture, "a", 0);
    fill(fixture, "b", 0);
    fill(fixture, "c", 0);
    assert_false(has(fixture, "a", 0));
    assert_true(has(fixture, "b", 0) && has(fixture, "c", 0));
    assert_int_equal(cache_fetch(fixture->cache, "d", &request.base, 0, NULL, NULL), 0);
    assert_int_equal(cache_fetch(fixture->cache, "e", &request.base, 0, NULL, NULL), 0);
    assert_int_equal(cache_fetch(fixture->cache, "f", &request.base, 0, NULL, NULL), -1);
}

/* Returns how many lookups that has begun. */
static size_t tend(struct fixture *fixture, int64_t now_ms)
{
    size_t before = fixture->lookup_count;
    cache_tend(fixture->cache, now_ms);
    return fixture->lookup_count - before;
}

static void only_what_was_used_within_the_grace_is_kept_fresh(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture, "used", 0);
    fill(fixture, "unused", 0);
    assert_true(has(fixture, "used", 0));
    assert_int_equal(tend(fixture, LATER_MS), 1);
    assert_int_equal(tend(fixture, LATER_MS + 1), 0);
    answer_next(fixture, PD_OK);
    assert_int_equal(tend(fixture, GRACE_MS - 1), 1);
    answer_next(fixture, PD_OK);
    assert_int_equal(tend(fixture, GRACE_MS + LATER_MS), 0);
}

static void an_answer_serves_through_an_outage_until_its_grace_ends(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture, "a", 0);
    assert_false(has(fixture, "a", LIFETIME_MS));
    struct cache_waiter waiter = {.done = count_telling, .user = fixture};
    assert_int_equal(cache_fetch(fixture->cache, "a", &request.base, LIFETIME_MS, &waiter, NULL),
                     0);
    answer_next(fixture, PD_UNAVAILABLE);
    assert_int_equal(fixture->told_count, 1);
    cache_doubt(fixture->cache, "a", LIFETIME_MS);
    assert_true(has(fixture, "a", GRACE_MS - 1));
    answer_next(fixture, PD_DEADLINE_EXCEEDED);
    assert_false(has(fixture, "a", GRACE_MS));
}

static void the_end_of_an_outage_ends_the_grace(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture, "a", 0);
    assert_true(has(fixture, "a", LIFETIME_MS / 2));
    answer_next(fixture, PD_UNAVAILABLE);
    assert_int_equal(tend(fixture, LATER_MS), 1);
    answer_next(fixture, PD_NOT_FOUND);
    assert_false(has(fixture, "a", LATER_MS));
}

/* It may be a key that was revoked long before the outage. */
static void an_outage_does_not_revive_a_forgotten_answer(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture, "a", 0);
    assert_int_equal(cache_fetch(fixture->cache, "a", &request.base, LATER_MS, NULL, NULL), 0);
    answer_next(fixture, PD_UNAVAILABLE);
    assert_false(has(fixture, "a", LATER_MS));
}

#define test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
#define graceful_test(name) cmocka_unit_test_setup_teardown(name, setup_graceful, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(misses_share_one_lookup_and_may_leave_it),
        test(a_fleeting_answer_is_not_told_to_those_who_asked_after_it),
        test(an_answer_is_renewed_once_in_the_second_half_of_its_life),
        test(an_outage_neither_drops_an_answer_nor_lengthens_its_life),
        test(a_key_that_is_gone_is_dropped_at_once),
        test(answers_and_lookups_are_bounded),
        graceful_test(only_what_was_used_within_the_grace_is_kept_fresh),
        graceful_test(an_answer_serves_through_an_outage_until_its_grace_ends),
        graceful_test(the_end_of_an_outage_ends_the_grace),
        graceful_test(an_outage_does_not_revive_a_forgotten_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
