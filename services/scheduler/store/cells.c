#include "services/scheduler/store/cells.h"

#include <string.h>

#include "common/message/message.h"

struct shape next_shape(pd_db_rows *rows)
{
    struct shape shape;
    shape.vcpus = (uint32_t)pd_db_next_int(rows);
    shape.memory_mib = (uint32_t)pd_db_next_int(rows);
    shape.disk_mib = (uint32_t)pd_db_next_int(rows);
    return shape;
}

pd_db_value message_value(const void *message, pd_arena *arena)
{
    uint8_t *bytes =
        pd_arena_alloc(arena, message ? protobuf_c_message_get_packed_size(message) : 0);
    pd_db_value value = pd_db_bytes(bytes, message ? protobuf_c_message_pack(message, bytes) : 0);
    value.null = !message;
    return value;
}

int next_message(pd_db_rows *rows, const ProtobufCMessageDescriptor *descriptor, void *message,
                 pd_arena *arena, pd_error *err)
{
    size_t length;
    const void *bytes = pd_db_next_bytes(rows, &length);
    memset(message, 0, sizeof(void *));
    if (bytes && pd_message_decode(descriptor, bytes, length, arena, message, NULL) < 0)
        return pd_fail(err, PD_DATA_LOSS, "a stored %s is damaged", descriptor->name);
    return 0;
}
