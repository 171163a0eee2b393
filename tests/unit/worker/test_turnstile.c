#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/clock.h"
#include "services/host-worker/worker/turnstile.h"
#include "tests/unit/unit.h"

enum { WIDTH = 3, THREADS = 16, ROUNDS = 200, HOUR_MS = 3600 * 1000 };

struct crowd {
    turnstile *gate;
    atomic_int inside;
    atomic_bool overfull;
};

static void *pass_often(void *user)
{
    struct crowd *crowd = user;
    for (int i = 0; i < ROUNDS; i++) {
        passage *own = turnstile_enter(crowd->gate, "a");
        if (++crowd->inside > WIDTH)
            crowd->overfull = true;
        sched_yield();
        crowd->inside--;
        passage_end(own);
    }
    return NULL;
}

static void all_get_through_and_never_too_many(void **state)
{
    (void)state;
    struct crowd crowd = {turnstile_new(WIDTH, HOUR_MS)};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, pass_often, &crowd), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_false(crowd.overfull);
    turnstile_free(crowd.gate);
}

static void one_that_lingers_is_passed_and_frees_no_second_place(void **state)
{
    (void)state;
    enum { PATIENCE_MS = 30 };
    turnstile *gate = turnstile_new(1, PATIENCE_MS);
    int64_t start_ms = pd_monotonic_ms();
    passage *lingering = turnstile_enter(gate, "a");
    passage *second = turnstile_enter(gate, "a");
    passage_end(lingering);
    passage *third = turnstile_enter(gate, "a");
    assert_true(pd_monotonic_ms() - start_ms >= INT64_C(2) * PATIENCE_MS);
    passage_end(second);
    passage_end(third);
    turnstile_free(gate);
}

struct visitor {
    turnstile *gate;
    char tenant[2];
    char *order;
    pthread_t thread;
};

static void *pass_once(void *user)
{
    struct visitor *visitor = user;
    passage *own = turnstile_enter(visitor->gate, visitor->tenant);
    visitor->order[strlen(visitor->order)] = visitor->tenant[0];
    passage_end(own);
    return NULL;
}

static void tenants_take_turns(void **state)
{
    (void)state;
    static const char arrivals[] = "aaaabbc";
    enum { COUNT = sizeof arrivals - 1 };
    char order[COUNT + 1] = "";
    struct visitor visitors[COUNT];
    turnstile *gate = turnstile_new(1, HOUR_MS);
    passage *first = turnstile_enter(gate, "z");
    for (size_t i = 0; i < COUNT; i++) {
        visitors[i] = (struct visitor){gate, {arrivals[i]}, order};
        assert_int_equal(pthread_create(&visitors[i].thread, NULL, pass_once, &visitors[i]), 0);
        while (turnstile_waiting(gate) <= i)
            sched_yield();
    }
    passage_end(first);
    for (size_t i = 0; i < COUNT; i++)
        pthread_join(visitors[i].thread, NULL);
    assert_string_equal(order, "abcabaa");
    turnstile_free(gate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_get_through_and_never_too_many),
        cmocka_unit_test(one_that_lingers_is_passed_and_frees_no_second_place),
        cmocka_unit_test(tenants_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
