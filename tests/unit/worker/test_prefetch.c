#include "services/host-worker/worker/snapshots/prefetch.h"
#include "tests/unit/unit.h"

enum { PAGE = 4096, PAGES = 2048 };

static void add(pd_buffer *list, uint64_t offset, uint64_t length)
{
    pd_buffer_append(list, &(pager_extent){offset, length}, sizeof(pager_extent));
}

static void surroundings_are_exactly_what_a_fault_reads(void **state)
{
    (void)state;
    uint64_t seed = 11;
    for (int round = 0; round < 200; round++) {
        pd_autobuffer pd_buffer list = {0};
        bool expected[PAGES] = {0};
        for (uint64_t left = next_random(&seed) % 20; left > 0; left--) {
            uint64_t first = next_random(&seed) % PAGES;
            uint64_t length = 1 + next_random(&seed) % 200;
            uint64_t end = PD_MIN(first + length, (uint64_t)PAGES);
            add(&list, first * PAGE, (end - first) * PAGE);
            for (uint64_t page = 0; page < PAGES; page++)
                expected[page] |=
                    page + PREFETCH_BEHIND / PAGE >= first && page < end + PREFETCH_AHEAD / PAGE;
        }
        prefetch_surround(&list, (uint64_t)PAGES * PAGE);

        bool found[PAGES] = {0};
        uint64_t end = 0;
        for (size_t i = 0; i < extents_count(&list); i++) {
            pager_extent each = extents_of(&list)[i];
            assert_true(i == 0 || each.offset > end);
            end = each.offset + each.length;
            for (uint64_t at = each.offset; at < end; at += PAGE)
                found[at / PAGE] = true;
        }
        assert_memory_equal(found, expected, sizeof found);
    }
}

static void scattered_pages_give_way_to_runs(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer changed = {0};
    add(&changed, 0, 3UL * PAGE);
    for (uint64_t i = 1; i < 10; i++)
        add(&changed, i * PD_MIB, PAGE);
    prefetch_choose_recent(&changed, 4096 * PD_MIB);
    assert_int_equal(extents_count(&changed), 10);

    for (uint64_t i = 10; i < 4096; i++)
        add(&changed, i * PD_MIB, PAGE);
    prefetch_choose_recent(&changed, 4096 * PD_MIB);
    assert_int_equal(extents_count(&changed), 1);
    assert_int_equal(extents_total(&changed), 3UL * PAGE);
}

static void one_huge_change_is_not_fetched_ahead(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer changed = {0};
    add(&changed, 0, 2 * PREFETCH_MAX_RECENT);
    prefetch_choose_recent(&changed, 4096 * PD_MIB);
    assert_int_equal(extents_count(&changed), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(surroundings_are_exactly_what_a_fault_reads),
        cmocka_unit_test(scattered_pages_give_way_to_runs),
        cmocka_unit_test(one_huge_change_is_not_fetched_ahead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
