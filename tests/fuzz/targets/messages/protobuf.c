/* A line that names a public method, and a message of its type in the wire form. */
#include "common/base/sanitizer.h"
#include "tests/fuzz/support/messages.h"

/* An empty message in a list takes two bytes, and a few hundred once it is decoded. */
enum { MAX_GROWTH = 512, MAX_EMPTY_SIZE = 4096 };

#if PD_SANITIZED
/* NOLINTNEXTLINE(bugprone-reserved-identifier): gcc has the function, but no header for it */
size_t __sanitizer_get_current_allocated_bytes(void);
#define allocated_bytes() __sanitizer_get_current_allocated_bytes()
#else
#include <malloc.h>
#define allocated_bytes() (mallinfo2().uordblks + mallinfo2().hblkhd)
#endif

/* Any message that is taken may be shown to a client, in any style. */
static void require_printable(const ProtobufCMessage *message)
{
    static const unsigned styles[] = {0, PD_JSON_DEFAULTS | PD_JSON_PRETTY, PD_JSON_PLAIN};
    for (size_t i = 0; i < PD_COUNT(styles); i++) {
        pd_autobuffer pd_buffer text = {0};
        pd_json_encode(message, styles[i], &text);
        pd_auto(json_t) json_t *value = json_loadb((const char *)text.data, text.length,
                                                   JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
        require(value);
    }
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const ProtobufCMessageDescriptor *type = fuzz_type(&input, arena);
    if (!type)
        return false;
    ProtobufCMessage *message;
    pd_error err = {0};
    size_t before = allocated_bytes();
    if (pd_message_decode(type, input.data, input.length, arena, &message, &err) < 0)
        return fuzz_refused(&err);
    require(allocated_bytes() <= before + MAX_GROWTH * input.length + MAX_EMPTY_SIZE);
    fuzz_require_sendable(message);
    require(fuzz_same_message(message, pd_message_copy(arena, message)));
    require_printable(message);
    return true;
}

FUZZ_PART("protobuf", fuzz_one)
