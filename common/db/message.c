#include "common/db/message.h"

#include <string.h>

pd_db_value pd_db_message(const void *message, pd_arena *arena)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(message, &bytes);
    const char *data = pd_buffer_text(&bytes);
    return pd_db_bytes(pd_arena_copy(arena, data, bytes.length), bytes.length);
}

int pd_db_next_message(pd_db_rows *rows, const ProtobufCMessageDescriptor *descriptor,
                       pd_arena *arena, void *message, pd_error *err)
{
    size_t length;
    const void *bytes = pd_db_next_bytes(rows, &length);
    if (!bytes)
        memset(message, 0, sizeof(void *));
    else if (pd_message_decode(descriptor, bytes, length, arena, message, NULL) < 0)
        return pd_fail(err, PD_DATA_LOSS, "a stored %s is unreadable", descriptor->short_name);
    return 0;
}
