/* A message is a byte of flags, its length in four, and its content. The length of a compressed one
 * must be known before its plain content goes out, so it is held as it came and decompressed twice:
 * to measure it, and to send it. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/stream/stream.h"
#include "services/egress-gateway/credentials/scrub/filter.h"

#define MAX_COMPRESSED_BYTES (16 * PD_MIB)
#define MAX_DECOMPRESSED_BYTES (256 * PD_MIB)

enum { HEAD_SIZE = 5, COMPRESSED = 0x01, CONNECT_END = 0x02, WEB_TRAILERS = 0x80 };

struct messages {
    filter base;
    pd_masker mask;
    coding compression;
    enum { AT_HEAD, PASSING, HOLDING, MEASURING, EXPANDING } state;
    uint8_t head[HEAD_SIZE];
    size_t head_length;
    size_t left; /* of the message as it comes */
    pd_buffer compressed;
    decoder *reader;
    size_t read;
    size_t plain_size;
};

static int read_head(struct messages *messages, pd_buffer *input, pd_buffer *output, pd_error *err)
{
    if (!filter_gather(input, messages->head, &messages->head_length, HEAD_SIZE))
        return 0;
    uint32_t size;
    memcpy(&size, messages->head + 1, sizeof size);
    messages->head_length = 0;
    messages->left = ntohl(size);
    uint8_t flags = messages->head[0];
    if (flags & ~(COMPRESSED | CONNECT_END | WEB_TRAILERS))
        return pd_fail(err, PD_DATA_LOSS, "the response is not framed as its Content-Type says");
    if (!(flags & COMPRESSED)) {
        pd_buffer_append(output, messages->head, HEAD_SIZE);
        messages->state = PASSING;
        return 0;
    }
    if (messages->compression <= CODING_IDENTITY)
        return pd_fail(err, PD_DATA_LOSS,
                       "a message is compressed in an unknown way, so secrets cannot be removed "
                       "from it; have the server use gzip, deflate, zstd or none");
    if (messages->left > MAX_COMPRESSED_BYTES)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "a compressed message has more than %zu MiB; turn compression off",
                       MAX_COMPRESSED_BYTES / PD_MIB);
    messages->state = HOLDING;
    return 0;
}

static void rewind_message(struct messages *messages)
{
    decoder_free(messages->reader);
    messages->reader = decoder_new(messages->compression);
    messages->read = 0;
}

static void read_content(struct messages *messages, pd_buffer *input, pd_buffer *output)
{
    size_t count = PD_MIN(PD_MIN(input->length, messages->left), PD_CHUNK_SIZE);
    messages->left -= count;
    if (messages->state == PASSING)
        pd_masker_push(&messages->mask, input->data, count, messages->left == 0, output);
    else
        pd_buffer_append(&messages->compressed, input->data, count);
    pd_buffer_consume(input, count);
    if (messages->left > 0)
        return;
    messages->state = messages->state == PASSING ? AT_HEAD : MEASURING;
    if (messages->state == MEASURING) {
        rewind_message(messages);
        messages->plain_size = 0;
    }
}

static int decode_some(struct messages *messages, pd_buffer *plain, bool *complete, pd_error *err)
{
    const uint8_t *rest = (const uint8_t *)pd_buffer_text(&messages->compressed) + messages->read;
    size_t used;
    if (decoder_run(messages->reader, rest, messages->compressed.length - messages->read, &used,
                    plain, err) < 0)
        return -1;
    messages->read += used;
    *complete =
        messages->read == messages->compressed.length && !decoder_has_more(messages->reader);
    return *complete ? decoder_finish(messages->reader, err) : 0;
}

static int measure(struct messages *messages, pd_buffer *output, pd_error *err)
{
    pd_autobuffer pd_buffer plain = {0};
    bool complete;
    if (decode_some(messages, &plain, &complete, err) < 0)
        return -1;
    messages->plain_size += plain.length;
    if (messages->plain_size > MAX_DECOMPRESSED_BYTES)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "a message decompresses to more than %zu MiB",
                       MAX_DECOMPRESSED_BYTES / PD_MIB);
    if (!complete)
        return 0;
    uint32_t size = htonl((uint32_t)messages->plain_size);
    messages->head[0] &= ~COMPRESSED;
    memcpy(messages->head + 1, &size, sizeof size);
    pd_buffer_append(output, messages->head, HEAD_SIZE);
    rewind_message(messages);
    messages->state = EXPANDING;
    return 0;
}

static int expand(struct messages *messages, pd_buffer *output, pd_error *err)
{
    pd_autobuffer pd_buffer plain = {0};
    bool complete;
    if (decode_some(messages, &plain, &complete, err) < 0)
        return -1;
    pd_masker_push(&messages->mask, plain.data, plain.length, complete, output);
    if (complete) {
        decoder_free(pd_take(messages->reader));
        pd_buffer_done(&messages->compressed);
        messages->state = AT_HEAD;
    }
    return 0;
}

static int step(filter *self, pd_buffer *input, pd_buffer *output, pd_error *err)
{
    struct messages *messages = (struct messages *)self;
    if (messages->state == AT_HEAD && read_head(messages, input, output, err) < 0)
        return -1;
    if (messages->state == PASSING || messages->state == HOLDING)
        read_content(messages, input, output);
    if (messages->state == MEASURING && measure(messages, output, err) < 0)
        return -1;
    if (messages->state == EXPANDING && expand(messages, output, err) < 0)
        return -1;
    self->busy = messages->state == MEASURING || messages->state == EXPANDING;
    return 0;
}

static int finish(filter *self, pd_buffer *output, pd_error *err)
{
    (void)output;
    const struct messages *messages = (struct messages *)self;
    if (messages->state != AT_HEAD || messages->head_length > 0)
        return pd_fail(err, PD_DATA_LOSS, "the response ends in the middle of a message");
    return 0;
}

static void destroy(filter *self)
{
    struct messages *messages = (struct messages *)self;
    pd_masker_done(&messages->mask);
    pd_buffer_done(&messages->compressed);
    decoder_free(messages->reader);
    free(messages);
}

filter *message_filter_new(const pd_search *wanted, coding compression)
{
    struct messages *messages = pd_new(struct messages);
    *messages = (struct messages){{step, finish, destroy}, {wanted}, compression};
    return &messages->base;
}
