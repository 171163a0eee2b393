#include "tests/fuzz/support/messages.h"

#include "common/message/method.h"

void *fuzz_message(const ProtobufCMessageDescriptor *type, fuzz_bytes bytes, pd_arena *arena)
{
    void *message;
    int result = bytes.length && bytes.data[0] == '{'
                     ? pd_json_decode(type, bytes.data, bytes.length, PD_JSON_IGNORE_UNKNOWN, arena,
                                      &message, NULL)
                     : pd_message_decode(type, bytes.data, bytes.length, arena, &message, NULL);
    return result == 0 ? message : NULL;
}

const ProtobufCMessageDescriptor *fuzz_type(fuzz_bytes *rest, pd_arena *arena)
{
    char *words = fuzz_line(rest, arena);
    const char *name = strsep(&words, " ");
    for (const pd_service_table *const *service = pd_public_services; *service; service++)
        for (size_t i = 0; i < (*service)->count; i++) {
            const pd_method *method = (*service)->methods[i];
            if (strcmp(method->name, name) == 0)
                return words ? method->response : method->request;
        }
    return NULL;
}

void fuzz_require_sendable(const void *message)
{
    const ProtobufCMessage *base = message;
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(base, &bytes);
    require(pd_message_check(base->descriptor, bytes.data, bytes.length, NULL) == 0);
}

bool fuzz_same_message(const void *a, const void *b)
{
    pd_autobuffer pd_buffer first = {0}, second = {0};
    pd_message_encode(a, &first);
    pd_message_encode(b, &second);
    return fuzz_equal(fuzz_view(&first), fuzz_view(&second));
}

json_t *fuzz_json(fuzz_bytes bytes)
{
    json_t *value;
    return pd_json_parse(bytes.data, bytes.length, &value, NULL) == 0 ? value : NULL;
}
