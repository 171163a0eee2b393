#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/v1/processes.pb-c.h"
#include "tests/unit/unit.h"

static const ProtobufCMessageDescriptor *const start =
    &paddock__v1__start_process_request__descriptor;

static void strings_that_protobuf_c_would_cut_or_pass_are_refused(void **state)
{
    (void)state;
    pd_error err;
    assert_int_equal(pd_message_check(start,
                                      "\x0a\x03"
                                      "a\0b",
                                      5, &err),
                     -1);
    assert_contains(err.message, "sandbox_id");
    assert_int_equal(pd_message_check(start, "\x12\x03\x22\x01\xff", 5, &err), -1);
    assert_contains(err.message, "command: user");
}

static void a_flood_of_empty_fields_is_refused(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer bytes = {0};
    for (int i = 0; i <= PD_MAX_MESSAGE_FIELDS; i++)
        pd_buffer_append(&bytes, "\x0a\x00", 2);
    pd_error err;
    assert_int_equal(
        pd_message_check(&paddock__v1__command__descriptor, bytes.data, bytes.length, &err), -1);
    assert_contains(err.message, "more than 200000 fields");
}

static void a_message_field_that_comes_twice_is_refused(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__StartProcessRequest *request = pd_message_new(&arena, start);
    request->command = pd_message_new(&arena, &paddock__v1__command__descriptor);
    pd_autobuffer pd_buffer bytes = {0};
    pd_error err;
    pd_message_encode(&request->base, &bytes);
    assert_ok(pd_message_check(start, bytes.data, bytes.length, &err), &err);
    pd_message_encode(&request->base, &bytes);
    assert_int_equal(pd_message_check(start, bytes.data, bytes.length, &err), -1);
    assert_string_equal(err.message, "command is given more than once");
}

static void a_field_with_the_number_zero_is_refused(void **state)
{
    (void)state;
    assert_int_equal(pd_message_check(start, "\xf8\x07\x01", 3, NULL), 0);
    assert_int_equal(pd_message_check(start, "\x80\x00\x01", 3, NULL), -1);
}

static void a_damaged_message_decodes_to_a_sound_one_or_not_at_all(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__StartProcessRequest *request = pd_message_new(&arena, start);
    request->sandbox_id = "sandbox";
    request->command = pd_message_new(&arena, &paddock__v1__command__descriptor);
    request->command->timeout = pd_duration_new(&arena, 1500);
    pd_message_put(&request->command->base, "env", "NAME", "value", &arena);

    uint64_t seed = 4;
    int refused = 0;
    for (int round = 0; round < 5000; round++) {
        pd_autobuffer pd_buffer bytes = {0};
        pd_message_encode(&request->base, &bytes);
        bytes.data[next_random(&seed) % bytes.length] = (uint8_t)next_random(&seed);
        ProtobufCMessage *decoded;
        if (pd_message_decode(start, bytes.data, bytes.length, &arena, &decoded, NULL) < 0)
            refused++;
        else
            assert_true(protobuf_c_message_check(pd_message_copy(&arena, decoded)));
    }
    assert_in_range(refused, 1, 4999);
}

static void a_copy_leaves_the_checks_to_whoever_receives_it(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__StartProcessRequest request = PADDOCK__V1__START_PROCESS_REQUEST__INIT;
    request.sandbox_id = "\xff";
    const Paddock__V1__StartProcessRequest *copy = pd_message_copy(&arena, &request.base);
    assert_string_equal(copy->sandbox_id, "\xff");
}

static void the_last_of_a_repeated_key_counts(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__Command command = PADDOCK__V1__COMMAND__INIT;
    for (int i = 0; i < 9; i++)
        pd_message_put(&command.base, "env", "KEY", pd_arena_format(&arena, "%d", i), &arena);
    assert_string_equal(pd_string_map_get(PD_STRING_MAP(&command, env), "KEY"), "8");
    assert_null(pd_string_map_get(PD_STRING_MAP(&command, env), "OTHER"));
}

static void times_round_trip_and_never_overflow(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    static const int64_t values[] = {0, 1, -1, 1500001, -1500001};
    for (size_t i = 0; i < PD_COUNT(values); i++) {
        assert_int_equal(pd_timestamp_us(pd_timestamp_new(&arena, values[i])), values[i]);
        assert_int_equal(pd_duration_ms(pd_duration_new(&arena, values[i])), values[i]);
    }
    assert_int_equal(pd_duration_ms(&(Google__Protobuf__Duration){.nanos = 1}), 1);
    assert_true(pd_duration_ms(&(Google__Protobuf__Duration){.seconds = INT64_MAX}) > 0);
    assert_true(pd_timestamp_us(&(Google__Protobuf__Timestamp){.seconds = INT64_MIN}) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_that_protobuf_c_would_cut_or_pass_are_refused),
        cmocka_unit_test(a_flood_of_empty_fields_is_refused),
        cmocka_unit_test(a_message_field_that_comes_twice_is_refused),
        cmocka_unit_test(a_field_with_the_number_zero_is_refused),
        cmocka_unit_test(a_damaged_message_decodes_to_a_sound_one_or_not_at_all),
        cmocka_unit_test(a_copy_leaves_the_checks_to_whoever_receives_it),
        cmocka_unit_test(the_last_of_a_repeated_key_counts),
        cmocka_unit_test(times_round_trip_and_never_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
