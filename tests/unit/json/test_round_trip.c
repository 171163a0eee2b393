/* Properties of the JSON mapping, on seeded random messages. */
#include <inttypes.h>
#include <math.h>

#include "common/json/json.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "json_sample.pb-c.h"
#include "tests/unit/unit.h"

#define ROUNDS 500

/* Of every magnitude, and often 0. */
static uint64_t random_bits(uint64_t *seed)
{
    uint64_t bits = next_random(seed);
    return bits % 4 ? next_random(seed) >> bits / 4 % 64 : 0;
}

static double random_real(uint64_t *seed)
{
    uint64_t bits = next_random(seed);
    double real;
    memcpy(&real, &bits, sizeof real);
    return isnan(real) ? NAN : real;
}

static char *random_text(uint64_t *seed, pd_arena *arena)
{
    static const char *const pieces[] = {"a", "\"", "\\", "\n", "\x01", "{", "\xf0\x9f\x90\x8e"};
    char *text = "";
    for (uint64_t left = next_random(seed) % 6; left > 0; left--)
        text = pd_arena_format(arena, "%s%s", text, pieces[next_random(seed) % PD_COUNT(pieces)]);
    return text;
}

static ProtobufCBinaryData random_data(uint64_t *seed, pd_arena *arena)
{
    uint64_t bits = next_random(seed);
    size_t length = next_random(seed) % (sizeof bits + 1);
    return (ProtobufCBinaryData){length, (uint8_t *)pd_arena_copy(arena, &bits, length)};
}

static void fill_scalars(Sample *sample, uint64_t *seed, pd_arena *arena)
{
    sample->small = (int32_t)random_bits(seed);
    sample->small_unsigned = (uint32_t)random_bits(seed);
    sample->large = (int64_t)(next_random(seed) % 2 ? random_bits(seed) : ~random_bits(seed));
    sample->large_unsigned = random_bits(seed);
    sample->single = (float)(int32_t)next_random(seed) / 1000;
    sample->real = random_real(seed);
    sample->flag = (protobuf_c_boolean)(next_random(seed) % 2);
    sample->text = random_text(seed, arena);
    sample->data = random_data(seed, arena);
    sample->colour = (Colour)(next_random(seed) % 3);
    if (next_random(seed) % 2) {
        sample->choice_case = SAMPLE__CHOICE_CHOSEN_NUMBER;
        sample->chosen_number = (uint32_t)random_bits(seed);
    }
}

static void fill_times(Sample *sample, uint64_t *seed, pd_arena *arena)
{
    const uint64_t range = PD_MAX_TIMESTAMP_SECONDS - PD_MIN_TIMESTAMP_SECONDS;
    sample->time = pd_timestamp_new(arena, 0);
    sample->time->seconds = PD_MIN_TIMESTAMP_SECONDS + (int64_t)(next_random(seed) % range);
    sample->time->nanos = (int32_t)(random_bits(seed) % 1000000000);
    int64_t milliseconds = (int64_t)(random_bits(seed) % (PD_MAX_DURATION_SECONDS * 1000));
    sample->span = pd_duration_new(arena, next_random(seed) % 2 ? milliseconds : -milliseconds);
}

static Sample *random_sample(uint64_t *seed, unsigned depth, pd_arena *arena)
{
    Sample *sample = pd_message_new(arena, &sample__descriptor);
    fill_scalars(sample, seed, arena);
    if (next_random(seed) % 2)
        fill_times(sample, seed, arena);
    for (uint64_t left = next_random(seed) % 3; left > 0; left--) {
        char *key = pd_arena_format(arena, "%" PRIu64 "%s", left, random_text(seed, arena));
        pd_message_put(&sample->base, "labels", key, random_text(seed, arena), arena);
    }
    sample->n_children = depth > 0 ? next_random(seed) % 3 : 0;
    sample->children = pd_arena_array(arena, sample->n_children, sizeof *sample->children);
    for (size_t i = 0; i < sample->n_children; i++)
        sample->children[i] = random_sample(seed, depth - 1, arena);
    return sample;
}

static void a_message_survives_every_style(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        pd_autoarena pd_arena arena = {0};
        Sample *original = random_sample(&seed, 2, &arena);
        pd_autobuffer pd_buffer text = {0};
        pd_json_encode(&original->base, round % 4, &text);

        Sample *decoded = NULL;
        pd_error err;
        assert_ok(pd_json_decode(&sample__descriptor, text.data, text.length,
                                 PD_JSON_REFUSE_UNKNOWN, &arena, &decoded, &err),
                  &err);
        pd_autobuffer pd_buffer before = {0};
        pd_autobuffer pd_buffer after = {0};
        pd_message_encode(&original->base, &before);
        pd_message_encode(&decoded->base, &after);
        assert_int_equal(after.length, before.length);
        assert_memory_equal(after.data, before.data, before.length);
    }
}

static void damaged_text_is_refused_or_gives_a_sound_message(void **state)
{
    (void)state;
    uint64_t seed = 2;
    unsigned refused = 0;
    for (unsigned round = 0; round < 4 * ROUNDS; round++) {
        pd_autoarena pd_arena arena = {0};
        pd_autobuffer pd_buffer text = {0};
        pd_json_encode(&random_sample(&seed, 1, &arena)->base, 0, &text);
        uint8_t byte = text.data[next_random(&seed) % text.length];
        text.data[next_random(&seed) % text.length] = byte;

        Sample *decoded;
        pd_error err;
        if (pd_json_decode(&sample__descriptor, text.data, text.length, round % 2, &arena, &decoded,
                           &err) < 0) {
            assert_int_equal(err.code, PD_INVALID_ARGUMENT);
            refused++;
        } else {
            assert_true(protobuf_c_message_check(&decoded->base));
        }
    }
    assert_in_range(refused, 1, 4 * ROUNDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_survives_every_style),
        cmocka_unit_test(damaged_text_is_refused_or_gives_a_sound_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
