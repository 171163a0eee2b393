#include <sys/sysmacros.h>

#include "common/base/memory.h"
#include "services/host-worker/runtime/mappings.h"
#include "tests/unit/unit.h"

#define DEVICE makedev(0, 0x2a)
#define SIZE 0x5000
#define LOW "7f09000-7f0c000 rw-p 00000000 00:2a 12 /memory\n"
#define HIGH "7f01000-7f03000 rw-p 00003000 00:2a 12 /memory\n"
#define OTHERS                                                                                     \
    "5500000-5501000 rw-p 00000000 fe:00 99 /lib/libc.so.6\n"                                      \
    "6600000-6601000 rw-p 00000000 00:00 0 \n"                                                     \
    "7700000-7701000 r--s 00000000 00:2a 13 /disk\n"

static void finds_ram_in_pieces(void **state)
{
    (void)state;
    ram_mappings found;
    pd_error err;
    assert_ok(ram_mappings_parse(HIGH OTHERS LOW, DEVICE, SIZE, &found, &err), &err);
    const ram_mapping expected[] = {{0x7f09000, 0, 0x3000}, {0x7f01000, 0x3000, 0x2000}};
    assert_int_equal(found.count, PD_COUNT(expected));
    assert_memory_equal(found.each, expected, sizeof expected);
}

static void refuses_gaps_overlaps_and_excess(void **state)
{
    (void)state;
#define FIVE LOW LOW LOW LOW LOW
    const char *const bad[] = {"",
                               OTHERS,
                               LOW,
                               HIGH,
                               LOW LOW HIGH,
                               LOW HIGH HIGH,
                               FIVE FIVE FIVE FIVE,
                               "0-6000 rw-p 0 00:2a 1\n",
                               "6000-1000 rw-p 0 00:2a 1\n"};
    ram_mappings found;
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_int_equal(ram_mappings_parse(bad[i], DEVICE, SIZE, &found, NULL), -1);
}

static void whatever_it_accepts_covers_the_ram(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char text[] = HIGH OTHERS LOW;
        text[next_random(&seed) % (sizeof text - 1)] = "0123f- :\n"[next_random(&seed) % 10];
        ram_mappings found;
        if (ram_mappings_parse(text, DEVICE, SIZE, &found, NULL) < 0)
            continue;
        uint64_t covered = 0;
        for (size_t i = 0; i < found.count; covered += found.each[i++].length)
            assert_int_equal(found.each[i].offset, covered);
        assert_int_equal(covered, SIZE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_ram_in_pieces),
        cmocka_unit_test(refuses_gaps_overlaps_and_excess),
        cmocka_unit_test(whatever_it_accepts_covers_the_ram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
