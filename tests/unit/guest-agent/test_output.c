#include "services/guest-agent/process/output.h"
#include "tests/unit/unit.h"

/* Each byte tells its offset and its stream. */
static uint8_t byte_for(uint64_t offset, bool is_stderr)
{
    return (uint8_t)((offset % 127) * 2 + is_stderr);
}

static void add(struct output *output, size_t wanted, bool is_stderr)
{
    struct output_piece room = output_reserve(output);
    size_t length = PD_MIN(wanted, room.length);
    for (size_t i = 0; i < length; i++)
        room.data[i] = byte_for(output->end + i, is_stderr);
    output_commit(output, length, is_stderr);
}

static void check_from(const struct output *output, uint64_t offset)
{
    while (offset < output->end) {
        struct output_piece piece = output_at(output, offset, 5000);
        assert_in_range(piece.length, 1, 5000);
        for (size_t i = 0; i < piece.length; i++, offset++)
            if (piece.data[i] != byte_for(offset, piece.is_stderr))
                fail_msg("the byte at %zu is wrong", (size_t)offset);
    }
    assert_int_equal(offset, output->end);
}

static void test_the_newest_mebibyte_is_kept_with_its_streams(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 4; round++) {
        uint64_t seed = round;
        pd_cleanup(output_discard) struct output output = {0};
        while (output.end < 3 * OUTPUT_CAPACITY) {
            size_t bound = (size_t)1 << next_random(&seed) % 17;
            add(&output, 1 + next_random(&seed) % bound, next_random(&seed) % 2);
            assert_int_equal(output.end - output.start, PD_MIN(output.end, OUTPUT_CAPACITY));
            if (next_random(&seed) % 100 == 0)
                check_from(&output,
                           output.start + next_random(&seed) % (output.end - output.start));
        }
        check_from(&output, output.start);
    }
}

static void test_constant_switching_is_bounded(void **state)
{
    (void)state;
    pd_cleanup(output_discard) struct output output = {0};
    for (size_t i = 0; i < (size_t)3 * OUTPUT_MAX_SWITCHES; i++)
        add(&output, 1, i % 2);
    assert_int_equal(output.end - output.start, OUTPUT_MAX_SWITCHES + 1);
    check_from(&output, output.start);
}

static void test_discarding_keeps_the_count(void **state)
{
    (void)state;
    struct output output = {0};
    add(&output, 10, true);
    output_discard(&output);
    assert_int_equal(output.start, 10);
    assert_int_equal(output.end, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_newest_mebibyte_is_kept_with_its_streams),
        cmocka_unit_test(test_constant_switching_is_bounded),
        cmocka_unit_test(test_discarding_keeps_the_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
