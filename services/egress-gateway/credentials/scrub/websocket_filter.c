/* A frame that is a whole message, or a control frame, keeps its head and streams. A fragment's end
 * may have to be held back, so fragments are framed afresh, as RFC 6455 lets an intermediary do; a
 * ping between two of them then need not wait. */
#include <stdlib.h>

#include "common/stream/stream.h"
#include "services/egress-gateway/credentials/scrub/filter.h"

enum {
    FINAL = 0x80,
    EXTENSION_BITS = 0x70,
    OPCODE = 0x0f,
    CONTINUATION = 0x0,
    CONTROL = 0x8,
    MASKED = 0x80,
    LENGTH_IN_2 = 126,
    LENGTH_IN_8 = 127,
    MAX_HEAD_SIZE = 10,
};

struct frames {
    filter base;
    pd_masker whole;
    pd_masker fragments;
    uint8_t head[MAX_HEAD_SIZE];
    size_t head_length;
    bool in_frame;
    bool in_fragments;
    uint8_t next_opcode; /* for the next fragment that goes out */
    uint64_t left;
};

static size_t head_size(const uint8_t *head)
{
    return head[1] == LENGTH_IN_2 ? 4 : head[1] == LENGTH_IN_8 ? MAX_HEAD_SIZE : 2;
}

static bool is_whole(const uint8_t *head)
{
    return (head[0] & FINAL) && (head[0] & OPCODE) != CONTINUATION;
}

static bool may_come(const struct frames *frames)
{
    const uint8_t *head = frames->head;
    if ((head[0] & EXTENSION_BITS) || (head[1] & MASKED))
        return false;
    if (head[0] & CONTROL)
        return head[0] & FINAL;
    return frames->in_fragments == ((head[0] & OPCODE) == CONTINUATION);
}

static int read_head(struct frames *frames, pd_buffer *input, pd_buffer *output, pd_error *err)
{
    uint8_t *head = frames->head;
    if (!filter_gather(input, head, &frames->head_length, 2) ||
        !filter_gather(input, head, &frames->head_length, head_size(head)))
        return 0;
    if (!may_come(frames))
        return pd_fail(err, PD_DATA_LOSS,
                       "the server sent a WebSocket frame that is malformed, masked or compressed, "
                       "so secrets cannot be removed from it");
    frames->left = frames->head_length == 2 ? head[1] : 0;
    for (size_t i = 2; i < frames->head_length; i++)
        frames->left = frames->left << 8 | head[i];
    if (is_whole(head)) {
        pd_buffer_append(output, head, frames->head_length);
    } else if (!frames->in_fragments) {
        frames->in_fragments = true;
        frames->next_opcode = head[0] & OPCODE;
    }
    frames->head_length = 0;
    frames->in_frame = true;
    return 0;
}

static void write_frame(uint8_t first_byte, const pd_buffer *payload, pd_buffer *output)
{
    uint64_t length = payload->length;
    uint8_t head[MAX_HEAD_SIZE] = {first_byte, length < LENGTH_IN_2   ? (uint8_t)length
                                               : length <= UINT16_MAX ? LENGTH_IN_2
                                                                      : LENGTH_IN_8};
    for (size_t i = head_size(head) - 1; i >= 2; i--, length >>= 8)
        head[i] = (uint8_t)length;
    pd_buffer_append(output, head, head_size(head));
    pd_buffer_append(output, payload->data, payload->length);
}

static void pass_fragment(struct frames *frames, const uint8_t *data, size_t length,
                          pd_buffer *output)
{
    bool last = frames->left == 0 && (frames->head[0] & FINAL);
    pd_autobuffer pd_buffer settled = {0};
    pd_masker_push(&frames->fragments, data, length, last, &settled);
    if (settled.length == 0 && !last)
        return;
    write_frame(frames->next_opcode | (last ? FINAL : 0), &settled, output);
    frames->next_opcode = CONTINUATION;
    frames->in_fragments = !last;
}

static int step(filter *self, pd_buffer *input, pd_buffer *output, pd_error *err)
{
    struct frames *frames = (struct frames *)self;
    if (!frames->in_frame && read_head(frames, input, output, err) < 0)
        return -1;
    if (!frames->in_frame)
        return 0;
    size_t count = PD_MIN(PD_MIN(input->length, frames->left), PD_CHUNK_SIZE);
    frames->left -= count;
    if (is_whole(frames->head))
        pd_masker_push(&frames->whole, input->data, count, frames->left == 0, output);
    else
        pass_fragment(frames, input->data, count, output);
    pd_buffer_consume(input, count);
    frames->in_frame = frames->left > 0;
    return 0;
}

/* What is held belongs to a message that will never be complete. */
static int finish(filter *self, pd_buffer *output, pd_error *err)
{
    (void)self;
    (void)output;
    (void)err;
    return 0;
}

static void destroy(filter *self)
{
    struct frames *frames = (struct frames *)self;
    pd_masker_done(&frames->whole);
    pd_masker_done(&frames->fragments);
    free(frames);
}

filter *websocket_filter_new(const pd_search *wanted)
{
    struct frames *frames = pd_new(struct frames);
    *frames = (struct frames){{step, finish, destroy}, {wanted}, {wanted}};
    return &frames->base;
}
