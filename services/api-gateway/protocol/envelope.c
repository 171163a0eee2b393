#include "services/api-gateway/protocol/envelope.h"

#include <endian.h>
#include <string.h>

#include "common/http/server.h"
#include "services/api-gateway/protocol/gunzip.h"

enum { PREFIX_SIZE = 5, MAX_EXPANSION = 100 };

typedef struct gunzip inflater;
PD_DEFINE_CLEANUP(inflater, gunzip_free)

void envelope_append(pd_buffer *out, uint8_t flags, const pd_buffer *message)
{
    uint32_t length = htobe32((uint32_t)message->length);
    pd_buffer_reserve(out, PREFIX_SIZE + message->length);
    pd_buffer_append(out, &flags, 1);
    pd_buffer_append(out, &length, sizeof length);
    pd_buffer_append(out, message->data, message->length);
}

int envelope_take(pd_buffer *input, size_t limit, pd_buffer *message, enum envelope_kind *kind,
                  pd_error *err)
{
    *kind = ENVELOPE_INCOMPLETE;
    if (input->length < PREFIX_SIZE)
        return 0;
    uint8_t flags = input->data[0];
    if (flags != 0 && flags != ENVELOPE_COMPRESSED)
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
    *kind = flags ? ENVELOPE_PACKED : ENVELOPE_PLAIN;
    return 0;
}

int envelope_unpack(pd_buffer *message, size_t limit, pd_error *err)
{
    if (message->length == 0)
        return 0;
    limit = PD_MIN(limit, PD_MAX(message->length * MAX_EXPANSION, PD_HTTP_SMALL_BODY));
    pd_auto(inflater) inflater *gunzip = gunzip_new();
    pd_autobuffer pd_buffer packed = pd_buffer_take(message);
    pd_autobuffer pd_buffer contents = {0};
    if (gunzip_run(gunzip, &packed, limit + 1, &contents, err) < 0)
        return -1;
    if (contents.length > limit)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the compressed message expands to more than %zu bytes; send less at once, "
                       "or send it uncompressed",
                       limit);
    /* A copy, because `contents` has room for the whole limit. */
    pd_buffer_append(message, contents.data, contents.length);
    return gunzip_check_end(gunzip, err);
}
