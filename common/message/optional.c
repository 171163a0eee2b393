#include "common/message/optional.h"

#include "common/message/message.h"

Google__Protobuf__UInt32Value *pd_uint32_new(pd_arena *arena, uint32_t value)
{
    Google__Protobuf__UInt32Value *wrapper =
        pd_message_new(arena, &google__protobuf__uint32_value__descriptor);
    wrapper->value = value;
    return wrapper;
}

Google__Protobuf__UInt32Value *pd_uint32_unless_zero(pd_arena *arena, uint32_t value)
{
    return value ? pd_uint32_new(arena, value) : NULL;
}
