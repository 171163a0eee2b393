/* A line that names a public method, and a message of its type as JSON. What is taken must be fit
 * to send on, and must read the same once it has been written again. */
#include "tests/fuzz/support/messages.h"

static void require_round_trip(const ProtobufCMessage *message, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    pd_json_encode(message, 0, &text);
    ProtobufCMessage *again;
    require(pd_json_decode(message->descriptor, text.data, text.length, PD_JSON_REFUSE_UNKNOWN,
                           arena, &again, NULL) == 0);
    pd_autobuffer pd_buffer second = {0};
    pd_json_encode(again, 0, &second);
    require(fuzz_equal(fuzz_view(&text), fuzz_view(&second)));
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const ProtobufCMessageDescriptor *type = fuzz_type(&input, arena);
    if (!type)
        return false;
    ProtobufCMessage *strict, *lenient;
    pd_error err = {0};
    bool taken = pd_json_decode(type, input.data, input.length, PD_JSON_REFUSE_UNKNOWN, arena,
                                &strict, &err) == 0 ||
                 fuzz_refused(&err);
    if (pd_json_decode(type, input.data, input.length, PD_JSON_IGNORE_UNKNOWN, arena, &lenient,
                       NULL) < 0) {
        require(!taken);
        return false;
    }
    require(!taken || fuzz_same_message(strict, lenient));
    fuzz_require_sendable(lenient);
    require_round_trip(lenient, arena);
    return taken;
}

FUZZ_PART("json", fuzz_one)
