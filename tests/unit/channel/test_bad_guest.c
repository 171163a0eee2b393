/* The host's side against a guest that the test plays, byte by byte. */
#include <endian.h>

#include "common/base/text.h"
#include "common/channel/frame.h"
#include "tests/unit/channel/rig.h"
#include "tests/unit/unit.h"

static const uint8_t zeros[PD_FRAME_MAX_PAYLOAD];

struct guest {
    struct rig rig;
    pd_stream *call; /* the host's, in slot 0 */
    pd_greeting greeting;
    uint64_t position;
};

static void guest_init(struct guest *guest, int64_t silence_ms)
{
    *guest = (struct guest){0};
    struct rig *rig = &guest->rig;
    rig_init(rig, 0, silence_ms);
    guest->call = pd_channel_call(rig->host, &echo_method);
    while (!pd_greeting_find(&rig->for_guest, &guest->greeting)) {
        rig_spin(rig);
        wire_fill(rig->to_host, &rig->for_guest);
    }
}

static void greet(struct guest *guest)
{
    pd_greeting_append(&guest->rig.for_host, &guest->greeting);
}

static void put(struct guest *guest, pd_frame frame)
{
    pd_frame_append(&guest->rig.for_host, &frame, guest->greeting.session + guest->position);
    guest->position += pd_frame_size(&frame);
}

static void put_number(struct guest *guest, pd_frame_type type, uint64_t number)
{
    put(guest, (pd_frame){type, 0, (const uint8_t *)&(uint64_t){htole64(number)}, sizeof number});
}

static void deliver(struct guest *guest)
{
    struct rig *rig = &guest->rig;
    while (rig->for_host.length > 0 && rig->failure.code == PD_OK) {
        wire_drain(rig->to_host, &rig->for_host, SIZE_MAX);
        rig_spin(rig);
    }
    rig_spin(rig);
}

static void guest_done(struct guest *guest)
{
    pd_stream_cancel(guest->call);
    rig_done(&guest->rig);
}

static void expect_failure(struct guest *guest, const char *cause)
{
    deliver(guest);
    while (guest->rig.failure.code == PD_OK)
        pd_loop_turn(guest->rig.loop);
    assert_int_equal(guest->rig.failure.code, PD_UNAVAILABLE);
    assert_contains(guest->rig.failure.message, cause);
    pd_stream *later = pd_channel_call(guest->rig.host, &echo_method);
    assert_contains(pd_stream_status(later)->message, cause);
    pd_stream_cancel(later);
    if (guest->call)
        assert_contains(pd_stream_status(guest->call)->message, cause);
    guest_done(guest);
}

static void test_each_bad_frame_fails_the_channel(void **state)
{
    (void)state;
    static const struct {
        pd_frame frame;
        unsigned times;
        const char *cause;
    } cases[] = {
        {{PD_FRAME_CLOSE + 1}, 1, "unknown type"},
        {{PD_FRAME_OPEN, 1}, 1, "cannot be opened"},
        {{PD_FRAME_PROBE}, 1, "only the host"},
        {{PD_FRAME_MESSAGE, 1}, 1, "is not open"},
        {{PD_FRAME_MESSAGE, PD_CHANNEL_MAX_CALLS}, 1, "out of range"},
        {{PD_FRAME_MESSAGE}, 20000, "without credit"},
        {{PD_FRAME_MESSAGE, 0, zeros, sizeof zeros}, 20, "without credit"},
        {{PD_FRAME_PART, 0, zeros, sizeof zeros}, 70, "over the limit"},
        {{PD_FRAME_PART}, 1, "not full"},
        {{PD_FRAME_END}, 2, "after its end"},
        {{PD_FRAME_ACK, 0, zeros, 8}, 1, "repeats"},
        {{PD_FRAME_ACK, 0, zeros, 7}, 1, "in place of a number"},
        {{PD_FRAME_ACK, 0, (const uint8_t *)"\xff\xff\xff\xff\0\0\0", 8}, 1, "never sent"},
        {{PD_FRAME_CREDIT, 0, zeros, 8}, 1, "not due"},
        {{PD_FRAME_CREDIT, 0, (const uint8_t *)"\xff\xff\xff\xff\xff\xff\xff\xff", 8},
         1,
         "not due"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        struct guest guest;
        guest_init(&guest, 0);
        greet(&guest);
        for (unsigned j = 0; j < cases[i].times; j++)
            put(&guest, cases[i].frame);
        expect_failure(&guest, cases[i].cause);
    }
}

/* All that was put so far is taken, if the channel fails for the next frame and no earlier one. */
static void expect_taken(struct guest *guest)
{
    put(guest, (pd_frame){PD_FRAME_PROBE});
    expect_failure(guest, "only the host");
}

static void test_an_oversized_frame_fails_on_its_header(void **state)
{
    (void)state;
    struct guest guest;
    guest_init(&guest, 0);
    greet(&guest);
    put(&guest, (pd_frame){PD_FRAME_MESSAGE, 0, zeros, PD_FRAME_MAX_PAYLOAD});
    expect_taken(&guest);
    const uint32_t lengths[] = {PD_FRAME_MAX_PAYLOAD + 1, UINT32_MAX};
    for (size_t i = 0; i < PD_COUNT(lengths); i++) {
        guest_init(&guest, 0);
        greet(&guest);
        const uint32_t header[] = {htole32(PD_FRAME_MESSAGE), 0, htole32(lengths[i])};
        pd_buffer_append(&guest.rig.for_host, header, sizeof header);
        expect_failure(&guest, "over the limit");
    }
}

/* A cancelled call gets no more credit. */
static void test_a_message_may_start_until_the_window_is_used_up(void **state)
{
    (void)state;
    enum { WINDOW = 512 * 1024, MESSAGES = 8, COST_OF_EACH = 64 };
    for (size_t left = 0; left <= 1; left++) {
        struct guest guest;
        guest_init(&guest, 0);
        greet(&guest);
        pd_stream_cancel(pd_take(guest.call));
        deliver(&guest);
        for (size_t i = 0; i < MESSAGES; i++)
            put(&guest, (pd_frame){PD_FRAME_MESSAGE, 0, zeros,
                                   WINDOW / MESSAGES - COST_OF_EACH - (i ? 0 : left)});
        put(&guest, (pd_frame){PD_FRAME_MESSAGE});
        if (left)
            expect_taken(&guest);
        else
            expect_failure(&guest, "without credit");
    }
}

static void test_the_greeting_must_end_within_7_mib(void **state)
{
    (void)state;
    for (size_t over = 0; over <= 1; over++) {
        struct guest guest;
        guest_init(&guest, 0);
        pd_autobuffer pd_buffer greeting = {0};
        pd_greeting_append(&greeting, &guest.greeting);
        size_t garbage = 7 * PD_MIB - greeting.length + over;
        memset(pd_buffer_reserve(&guest.rig.for_host, garbage), 'x', garbage);
        pd_buffer_commit(&guest.rig.for_host, garbage);
        greet(&guest);
        if (over)
            expect_failure(&guest, "without a greeting");
        else
            expect_taken(&guest);
    }
}

static void test_a_frame_out_of_place_fails(void **state)
{
    (void)state;
    struct guest guest;
    guest_init(&guest, 0);
    greet(&guest);
    guest.position++;
    put(&guest, (pd_frame){PD_FRAME_MESSAGE});
    expect_failure(&guest, "wrong trailer");
}

static void test_a_cancelled_call_is_no_way_to_flood(void **state)
{
    (void)state;
    struct guest guest;
    guest_init(&guest, 0);
    greet(&guest);
    pd_stream_cancel(pd_take(guest.call));
    for (int i = 0; i < 20; i++)
        put(&guest, (pd_frame){PD_FRAME_MESSAGE, 0, zeros, sizeof zeros});
    expect_failure(&guest, "without credit");
}

static void test_endless_garbage_fails(void **state)
{
    (void)state;
    struct guest guest;
    guest_init(&guest, 0);
    guest.greeting.nonce++;
    while (guest.rig.for_host.length < 8 * PD_MIB) {
        greet(&guest);
        pd_buffer_append(&guest.rig.for_host, zeros, 1000);
    }
    expect_failure(&guest, "without a greeting");
}

static void test_another_version_is_named(void **state)
{
    (void)state;
    struct guest guest;
    guest_init(&guest, 0);
    guest.greeting.version = 77;
    greet(&guest);
    expect_failure(&guest, "version 77");
}

static void test_silence_fails_before_and_after_the_greeting(void **state)
{
    (void)state;
    struct guest guest;
    guest_init(&guest, 40);
    expect_failure(&guest, "silent for 40 ms");
    guest_init(&guest, 40);
    greet(&guest);
    expect_failure(&guest, "silent for 40 ms");
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void test_silence_counts_only_while_a_call_waits(void **state)
{
    (void)state;
    struct guest guest;
    guest_init(&guest, 200);
    greet(&guest);
    put(&guest, (pd_frame){PD_FRAME_CLOSE});
    pd_stream *aside = pd_channel_call_aside(guest.rig.host, &echo_method);
    deliver(&guest);
    bool waited = false;
    pd_timer *timer = pd_timer_new(guest.rig.loop, set_flag, &waited);
    for (pd_timer_start(timer, 600); !waited;)
        pd_loop_turn(guest.rig.loop);
    pd_timer_free(timer);
    assert_null(pd_stream_status(aside));

    pd_stream_cancel(guest.call);
    guest.call = pd_channel_call(guest.rig.host, &echo_method);
    pd_stream_cancel(aside);
    expect_failure(&guest, "silent for 200 ms");
}

static void test_a_status_is_made_safe(void **state)
{
    (void)state;
    struct guest guest;
    guest_init(&guest, 0);
    greet(&guest);
    uint8_t status[5000] = "\310bad\r\nreason";
    memset(status + 13, 0xff, sizeof status - 13);
    put(&guest, (pd_frame){PD_FRAME_CLOSE, 0, status, sizeof status});
    while (!pd_stream_status(guest.call))
        deliver(&guest);
    const pd_error *seen = pd_stream_status(guest.call);
    assert_int_equal(seen->code, PD_UNKNOWN);
    assert_string_equal(seen->reason, "");
    assert_true(seen->message[0] && pd_utf8_valid(seen->message, strlen(seen->message)));
    guest_done(&guest);
}

static void test_random_frames_end_in_a_clean_failure(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;
        struct guest guest;
        guest_init(&guest, 0);
        greet(&guest);
        for (int i = 0; i < 20; i++) {
            pd_frame_type type =
                next_random(&seed) % 2 ? PD_FRAME_MESSAGE : 1 + next_random(&seed) % PD_FRAME_CLOSE;
            put_number(&guest, type, next_random(&seed) >> next_random(&seed) % 64);
        }
        pd_buffer *bytes = &guest.rig.for_host;
        bytes->data[bytes->length - 1 - next_random(&seed) % guest.position] ^= 1 << round % 8;
        for (size_t i = 0; i < sizeof zeros; i += sizeof seed)
            pd_buffer_append(bytes, &(uint64_t){next_random(&seed)}, sizeof seed);
        pd_stream_cancel(round % 2 ? pd_take(guest.call) : NULL);
        deliver(&guest);
        while (guest.rig.failure.code == PD_OK)
            pd_loop_turn(guest.rig.loop);
        assert_int_equal(guest.rig.failure.code, PD_UNAVAILABLE);
        guest_done(&guest);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_bad_frame_fails_the_channel),
        cmocka_unit_test(test_an_oversized_frame_fails_on_its_header),
        cmocka_unit_test(test_a_message_may_start_until_the_window_is_used_up),
        cmocka_unit_test(test_the_greeting_must_end_within_7_mib),
        cmocka_unit_test(test_a_frame_out_of_place_fails),
        cmocka_unit_test(test_a_cancelled_call_is_no_way_to_flood),
        cmocka_unit_test(test_endless_garbage_fails),
        cmocka_unit_test(test_another_version_is_named),
        cmocka_unit_test(test_silence_fails_before_and_after_the_greeting),
        cmocka_unit_test(test_silence_counts_only_while_a_call_waits),
        cmocka_unit_test(test_a_status_is_made_safe),
        cmocka_unit_test(test_random_frames_end_in_a_clean_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
