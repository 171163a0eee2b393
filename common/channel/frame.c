#include "common/channel/frame.h"

#include <endian.h>
#include <string.h>

static const uint8_t magic[8] = {0xf0, 'p', 'a', 'd', 'd', 'o', 'c', 'k'};

static uint32_t load32(const uint8_t *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return le32toh(value);
}

static uint64_t load64(const uint8_t *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return le64toh(value);
}

/* Tells a greeting from the magic alone, which may be in any file that passes through. */
static uint64_t check_word(const pd_greeting *greeting)
{
    return ~(greeting->version + greeting->session + greeting->nonce + greeting->received +
             greeting->position);
}

void pd_greeting_append(pd_buffer *out, const pd_greeting *greeting)
{
    static const uint8_t lead_in[PD_GREETING_LEAD_IN];
    const uint64_t words[] = {
        htole64(greeting->version),  htole64(greeting->session),  htole64(greeting->nonce),
        htole64(greeting->received), htole64(greeting->position), htole64(check_word(greeting)),
    };
    _Static_assert(sizeof magic + sizeof words == PD_GREETING_SIZE, "the size of a greeting");
    pd_buffer_append(out, lead_in, sizeof lead_in);
    pd_buffer_append(out, magic, sizeof magic);
    pd_buffer_append(out, words, sizeof words);
}

bool pd_greeting_find(pd_buffer *in, pd_greeting *greeting)
{
    while (in->length >= PD_GREETING_SIZE) {
        const uint8_t *start = memmem(in->data, in->length, magic, sizeof magic);
        pd_buffer_consume(in, start ? (size_t)(start - in->data) : in->length - sizeof magic);
        if (in->length < PD_GREETING_SIZE)
            break;
        const uint8_t *words = in->data + sizeof magic;
        *greeting = (pd_greeting){load64(words), load64(words + 8), load64(words + 16),
                                  load64(words + 24), load64(words + 32)};
        bool found = load64(words + 40) == check_word(greeting);
        pd_buffer_consume(in, found ? PD_GREETING_SIZE : sizeof magic);
        if (found)
            return true;
    }
    return false;
}

size_t pd_frame_size(const pd_frame *frame)
{
    return PD_FRAME_HEADER_SIZE + frame->length + PD_FRAME_TRAILER_SIZE;
}

void pd_frame_append(pd_buffer *out, const pd_frame *frame, uint64_t seal)
{
    pd_assert(frame->length <= PD_FRAME_MAX_PAYLOAD);
    const uint32_t header[] = {htole32(frame->type), htole32(frame->call), htole32(frame->length)};
    const uint64_t trailer = htole64(seal);
    pd_buffer_reserve(out, pd_frame_size(frame));
    pd_buffer_append(out, header, sizeof header);
    pd_buffer_append(out, frame->payload, frame->length);
    pd_buffer_append(out, &trailer, sizeof trailer);
}

int pd_frame_parse(const pd_buffer *in, uint64_t seal, pd_frame *frame, pd_error *err)
{
    if (in->length < PD_FRAME_HEADER_SIZE)
        return 0;
    uint32_t type = load32(in->data);
    if (type < PD_FRAME_ACK || type > PD_FRAME_CLOSE)
        return pd_fail(err, PD_DATA_LOSS, "a frame has the unknown type %u", type);
    *frame = (pd_frame){type, load32(in->data + 4), in->data + PD_FRAME_HEADER_SIZE,
                        load32(in->data + 8)};
    if (frame->length > PD_FRAME_MAX_PAYLOAD)
        return pd_fail(err, PD_DATA_LOSS, "a frame of %zu bytes is over the limit of %d",
                       frame->length, PD_FRAME_MAX_PAYLOAD);
    if (in->length < pd_frame_size(frame))
        return 0;
    if (load64(frame->payload + frame->length) != seal)
        return pd_fail(err, PD_DATA_LOSS, "a frame has the wrong trailer");
    return 1;
}

int pd_frame_number(const pd_frame *frame, uint64_t *number, pd_error *err)
{
    if (frame->length != sizeof *number)
        return pd_fail(err, PD_DATA_LOSS, "a frame holds %zu bytes in place of a number",
                       frame->length);
    *number = load64(frame->payload);
    return 0;
}

void pd_frame_status_append(pd_buffer *out, const pd_error *status)
{
    if (status->code == PD_OK)
        return;
    const uint8_t code = status->code;
    pd_buffer_append(out, &code, 1);
    pd_buffer_append(out, status->reason, strlen(status->reason) + 1);
    pd_buffer_append_text(out, status->message);
}

pd_error pd_frame_status(const pd_frame *frame)
{
    pd_error status = {0};
    if (frame->length == 0 || frame->payload[0] == PD_OK)
        return status;
    char text[sizeof status + 2] = "";
    memcpy(text, frame->payload + 1, PD_MIN(frame->length - 1, sizeof status));
    pd_error_set(&status, pd_code_from_number(frame->payload[0]), text, "%s",
                 text + strlen(text) + 1);
    return status;
}
