#include "common/stream/bytes.h"

#include "common/message/message.h"
#include "common/stream/pump.h"
#include "google/protobuf/wrappers.pb-c.h"

static int wrap(void *user, pd_buffer *message, pd_error *err)
{
    (void)user;
    (void)err;
    pd_autobuffer pd_buffer bytes = pd_buffer_take(message);
    Google__Protobuf__BytesValue wrapped = GOOGLE__PROTOBUF__BYTES_VALUE__INIT;
    wrapped.value = (ProtobufCBinaryData){bytes.length, bytes.data};
    pd_message_encode(&wrapped.base, message);
    return 0;
}

static int unwrap(void *user, pd_buffer *message, pd_error *err)
{
    (void)user;
    pd_autoarena pd_arena arena = {0};
    Google__Protobuf__BytesValue *wrapped;
    if (pd_message_decode(&google__protobuf__bytes_value__descriptor, message->data,
                          message->length, &arena, &wrapped, err) < 0)
        return -1;
    pd_buffer_truncate(message, 0);
    pd_buffer_append(message, wrapped->value.data, wrapped->value.len);
    return 0;
}

pd_stream *pd_bytes_as_caller(pd_stream *call)
{
    pd_stream *ours, *theirs;
    pd_stream_pair(pd_stream_loop(call), &ours, &theirs);
    pd_pump(ours, call, &(pd_pump_hooks){.request = wrap, .response = unwrap});
    return theirs;
}

pd_stream *pd_bytes_as_callee(pd_stream *call, bool (*end_closes)(void *user), void *user)
{
    pd_stream *ours, *theirs;
    pd_stream_pair(pd_stream_loop(call), &ours, &theirs);
    pd_pump(call, ours,
            &(pd_pump_hooks){
                .request = unwrap, .response = wrap, .end_closes = end_closes, .user = user});
    return theirs;
}
