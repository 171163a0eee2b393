#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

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
        passage *own = turnstile_enter(crowd->gate);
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
    passage *lingering = turnstile_enter(gate);
    passage *second = turnstile_enter(gate);
    passage_end(lingering);
    passage *third = turnstile_enter(gate);
    assert_true(pd_monotonic_ms() - start_ms >= INT64_C(2) * PATIENCE_MS);
    passage_end(second);
    passage_end(third);
    turnstile_free(gate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_get_through_and_never_too_many),
        cmocka_unit_test(one_that_lingers_is_passed_and_frees_no_second_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
