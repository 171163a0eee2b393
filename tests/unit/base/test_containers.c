#include <stdalign.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

static void a_buffer_is_a_queue_of_bytes_in_bounded_memory(void **state)
{
    (void)state;
    uint64_t seed = 2;
    pd_autobuffer pd_buffer buffer = {0};
    uint8_t written = 0;
    uint8_t read = 0;
    size_t most_held = 0;
    for (int round = 0; round < 5000; round++) {
        size_t size = next_random(&seed) % 300;
        uint8_t *room = pd_buffer_reserve(&buffer, size);
        for (size_t i = 0; i < size; i++)
            room[i] = written++;
        pd_buffer_commit(&buffer, size);
        most_held = PD_MAX(most_held, buffer.length);

        size = next_random(&seed) % (buffer.length + 1);
        for (size_t i = 0; i < size; i++)
            assert_int_equal(buffer.data[i], read++);
        pd_buffer_consume(&buffer, size);
    }
    assert_true(buffer.capacity <= 2 * most_held);
}

static void a_map_agrees_with_an_array(void **state)
{
    (void)state;
    enum { KEYS = 50 };
    static char values[256];
    void *model[KEYS] = {0};
    uint64_t seed = 3;
    pd_map map = {0};
    for (int round = 0; round < 5000; round++) {
        size_t index = next_random(&seed) % KEYS;
        char key[8];
        pd_text_format(key, sizeof key, "%02zu", index);
        void *value = next_random(&seed) % 3 ? &values[round % 256] : NULL;
        assert_ptr_equal(pd_map_get(&map, key), model[index]);
        assert_ptr_equal(value ? pd_map_put(&map, key, value) : pd_map_remove(&map, key),
                         model[index]);
        model[index] = value;
    }
    pd_autofree void **in_order = pd_map_values(&map);
    size_t count = 0;
    for (size_t i = 0; i < KEYS; i++)
        if (model[i])
            assert_ptr_equal(in_order[count++], model[i]);
    assert_null(in_order[count]);
    assert_int_equal(map.count, count);
    pd_map_done(&map, NULL);
}

static void an_arena_gives_aligned_zeroed_memory(void **state)
{
    (void)state;
    static const uint8_t zeros[5000];
    pd_autoarena pd_arena arena = {0};
    for (size_t size = 1; size < sizeof zeros; size += 37) {
        void *memory = pd_arena_alloc(&arena, size);
        assert_int_equal((uintptr_t)memory % alignof(max_align_t), 0);
        assert_memory_equal(memory, zeros, size);
        memset(memory, 0xff, size);
        memset(pd_arena_reserve(&arena, 8 * size), 0xff, 8 * size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_is_a_queue_of_bytes_in_bounded_memory),
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(an_arena_gives_aligned_zeroed_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
