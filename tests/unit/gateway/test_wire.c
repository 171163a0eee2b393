#include "services/api-gateway/protocol/envelope.h"
#include "services/api-gateway/protocol/grpc.h"
#include "tests/unit/unit.h"

static void timeouts_round_up(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t milliseconds; /* 0 if it is refused */
    } cases[] = {
        {"1n", 1},     {"0S", 1},      {"1001u", 2},
        {"250m", 250}, {"2M", 120000}, {"99999999H", INT64_C(359999996400000)},
        {""},          {"S"},          {"5"},
        {"5s"},        {"-5S"},        {"123456789S"},
        {"5SS"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        int64_t milliseconds = 0;
        int result = grpc_wire_parse_timeout(cases[i].text, &milliseconds, NULL);
        assert_int_equal(result, cases[i].milliseconds ? 0 : -1);
        assert_int_equal(milliseconds, cases[i].milliseconds);
    }
}

static void messages_come_out_whole_however_the_bytes_are_cut(void **state)
{
    (void)state;
    uint64_t seed = 3;
    pd_autobuffer pd_buffer wire = {0}, input = {0}, sent = {0};
    for (uint8_t length = 0; length < 100; length++) {
        envelope_append(&wire, 0, &sent);
        pd_buffer_append(&sent, &length, 1);
    }
    for (size_t count = 0; count < 100;) {
        pd_autobuffer pd_buffer message = {0};
        enum envelope_kind kind;
        assert_int_equal(envelope_take(&input, 99, &message, &kind, NULL), 0);
        if (kind == ENVELOPE_PLAIN) {
            assert_int_equal(message.length, count++);
            assert_memory_equal(message.data, sent.data, message.length);
            continue;
        }
        size_t cut = 1 + next_random(&seed) % PD_MIN(wire.length, 60);
        pd_buffer_append(&input, wire.data, cut);
        pd_buffer_consume(&wire, cut);
    }
    assert_int_equal(wire.length + input.length, 0);
}

static void a_prefix_alone_is_enough_to_refuse(void **state)
{
    (void)state;
    static const struct {
        uint8_t prefix[5];
        pd_code code;
    } cases[] = {
        {{0, 0, 0, 0, 100}, PD_RESOURCE_EXHAUSTED},
        {{0, 0xff, 0xff, 0xff, 0xff}, PD_RESOURCE_EXHAUSTED},
        {{ENVELOPE_END_OF_STREAM, 0, 0, 0, 1}, PD_INVALID_ARGUMENT},
        {{'{', '"', 'a', '"', ':'}, PD_INVALID_ARGUMENT},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autobuffer pd_buffer input = {0}, message = {0};
        enum envelope_kind kind;
        pd_error err;
        pd_buffer_append(&input, cases[i].prefix, sizeof cases[i].prefix);
        assert_int_equal(envelope_take(&input, 99, &message, &kind, &err), -1);
        assert_int_equal(err.code, cases[i].code);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timeouts_round_up),
        cmocka_unit_test(messages_come_out_whole_however_the_bytes_are_cut),
        cmocka_unit_test(a_prefix_alone_is_enough_to_refuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
