#include "services/api-gateway/protocol/envelope.h"

#include <endian.h>
#include <string.h>

enum { PREFIX_SIZE = 5 };

void envelope_append(pd_buffer *out, uint8_t flags, const pd_buffer *message)
{
    uint32_t length = htobe32((uint32_t)message->length);
    pd_buffer_reserve(out, PREFIX_SIZE + message->length);
    pd_buffer_append(out, &flags, 1);
    pd_buffer_append(out, &length, sizeof length);
    pd_buffer_append(out, message->data, message->length);
}

int envelope_take(pd_buffer *input, size_t limit, pd_buffer *message, bool *found, pd_error *err)
{
    *found = false;
    if (input->length < PREFIX_SIZE)
        return 0;
    if (input->data[0] == ENVELOPE_COMPRESSED)
        return pd_fail(err, PD_UNIMPLEMENTED,
                       "compressed messages are not supported; use the encoding 'identity'");
    if (input->data[0] != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a message must follow a zero byte and its length in 4 big-endian bytes");
    uint32_t length;
    memcpy(&length, input->data + 1, sizeof length);
    length = be32toh(length);
    if (length > limit)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "a message of %u bytes is larger than the limit of %zu MiB", length,
                       limit / PD_MIB);
    if (input->length - PREFIX_SIZE < length)
        return 0;
    pd_buffer_append(message, input->data + PREFIX_SIZE, length);
    pd_buffer_consume(input, PREFIX_SIZE + (size_t)length);
    *found = true;
    return 0;
}
