#include "services/host-worker/pager/client/extents.h"
#include "tests/unit/unit.h"

static bool covers(const pd_buffer *list, pager_extent wanted)
{
    for (size_t i = 0; i < extents_count(list); i++) {
        pager_extent have = extents_of(list)[i];
        if (have.offset <= wanted.offset &&
            wanted.offset + wanted.length <= have.offset + have.length)
            return true;
    }
    return false;
}

static void coarsening_meets_its_count_and_loses_nothing(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 200; round++) {
        pd_autobuffer pd_buffer exact = {0};
        for (uint64_t at = 0, left = next_random(&seed) % 60; left > 0; left--) {
            pager_extent extent = {at + 4096 * (1 + next_random(&seed) % 100),
                                   4096 * (1 + next_random(&seed) % 4)};
            pd_buffer_append(&exact, &extent, sizeof extent);
            at = extent.offset + extent.length;
        }
        size_t max_count = 1 + next_random(&seed) % 60;
        pd_autobuffer pd_buffer coarse = {0};
        pd_buffer_append(&coarse, exact.data, exact.length);
        extents_coarsen(&coarse, max_count);

        assert_true(extents_count(&coarse) <= max_count);
        if (extents_count(&exact) <= max_count)
            assert_int_equal(extents_total(&coarse), extents_total(&exact));
        for (size_t i = 0; i < extents_count(&exact); i++)
            assert_true(covers(&coarse, extents_of(&exact)[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(coarsening_meets_its_count_and_loses_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
