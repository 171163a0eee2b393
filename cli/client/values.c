#include "cli/client/values.h"

#include "common/message/message.h"

Google__Protobuf__UInt32Value *optional_number(pd_arena *arena, cli_number number)
{
    return number.given ? pd_uint32_new(arena, (uint32_t)number.value) : NULL;
}

Google__Protobuf__Duration *optional_duration(pd_arena *arena, cli_number milliseconds)
{
    return milliseconds.given ? pd_duration_new(arena, (int64_t)milliseconds.value) : NULL;
}

Google__Protobuf__Timestamp *optional_time(pd_arena *arena, cli_number unix_us)
{
    return unix_us.given ? pd_timestamp_new(arena, (int64_t)unix_us.value) : NULL;
}

void put_pairs(ProtobufCMessage *message, const char *field, cli_pairs pairs, pd_arena *arena)
{
    for (size_t i = 0; i < pairs.count; i++)
        pd_message_put(message, field, pairs.items[i].key, pairs.items[i].value, arena);
}
