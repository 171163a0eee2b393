#include "common/base/memory.h"
#include "services/host-worker/worker/snapshots/pool_demand.h"
#include "tests/unit/unit.h"

#define PLENTY 1000000

static pool_demand two_kinds(void)
{
    return (pool_demand){{{.memory_mib = 512, .floor = 2}, {.memory_mib = 1024}}, .max_extra = 6};
}

/* Returns how many VMs of the kind there then are. */
static size_t refill(pool_demand *demand, size_t kind)
{
    pool_demand_allot(demand, PLENTY);
    return demand->kinds[kind].count = demand->kinds[kind].aim;
}

/* Creates that come faster than the pool refills. Returns how many found no VM. */
static size_t burst(pool_demand *demand, size_t kind, size_t creates)
{
    size_t missed = 0;
    while (creates--) {
        bool served = demand->kinds[kind].count > 0;
        demand->kinds[kind].count -= served;
        pool_demand_note(demand, kind, served);
        missed += !served;
    }
    return missed;
}

static void it_grows_to_the_bursts_and_shrinks_with_them(void **state)
{
    (void)state;
    pool_demand demand = two_kinds();
    assert_int_equal(refill(&demand, 0), 2);
    assert_int_equal(burst(&demand, 0, 5), 3);
    for (int period = 0; period < 3; period++) {
        assert_int_equal(refill(&demand, 0), 5);
        pool_demand_review(&demand);
        assert_int_equal(burst(&demand, 0, 5), 0);
    }
    refill(&demand, 0);
    pool_demand_review(&demand);
    burst(&demand, 0, 3);
    refill(&demand, 0);
    pool_demand_review(&demand);
    assert_int_equal(refill(&demand, 0), 3);
    pool_demand_review(&demand);
    assert_int_equal(refill(&demand, 0), 2);
}

static void a_kind_needs_a_second_create_and_is_forgotten_without_more(void **state)
{
    (void)state;
    pool_demand demand = two_kinds();
    burst(&demand, 1, 1);
    assert_int_equal(refill(&demand, 1), 0);
    burst(&demand, 1, 1);
    assert_int_equal(refill(&demand, 1), 1);
    for (int period = 0; period < 3; period++) {
        assert_int_equal(demand.kinds[1].memory_mib, 1024);
        pool_demand_review(&demand);
        refill(&demand, 1);
    }
    assert_int_equal(demand.kinds[1].memory_mib, 0);
    assert_int_equal(refill(&demand, 0), 2);
}

static void kinds_share_the_limit(void **state)
{
    (void)state;
    pool_demand demand = two_kinds();
    burst(&demand, 0, 100);
    assert_int_equal(refill(&demand, 0), 2 + 6);
    burst(&demand, 1, 100);
    assert_int_equal(refill(&demand, 0), 2 + 3);
    assert_int_equal(refill(&demand, 1), 3);

    demand = two_kinds();
    demand.max_extra = 0;
    burst(&demand, 0, 100);
    assert_int_equal(refill(&demand, 0), 2);
}

static void it_takes_only_the_memory_that_is_left(void **state)
{
    (void)state;
    pool_demand demand = two_kinds();
    burst(&demand, 1, 3);
    static const size_t cases[][3] = {{3072, 2, 2}, {3071, 2, 1}, {1023, 1, 0}, {0, 0, 0}};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_true(pool_demand_allot(&demand, cases[i][0]));
        assert_false(pool_demand_allot(&demand, cases[i][0]));
        assert_int_equal(demand.kinds[0].aim, cases[i][1]);
        assert_int_equal(demand.kinds[1].aim, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_grows_to_the_bursts_and_shrinks_with_them),
        cmocka_unit_test(a_kind_needs_a_second_create_and_is_forgotten_without_more),
        cmocka_unit_test(kinds_share_the_limit),
        cmocka_unit_test(it_takes_only_the_memory_that_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
