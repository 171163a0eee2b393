/* Walks a message's wire form before protobuf-c sees it. */
#include "common/base/text.h"
#include "common/message/message.h"

/* That one type of ours declares. */
enum { MOST_DECLARED_FIELDS = 128 };

struct cursor {
    const uint8_t *at;
    size_t left;
};

static bool read_varint(struct cursor *cursor, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Reads one field. `payload` is empty unless the field is length-prefixed. */
static bool read_field(struct cursor *cursor, unsigned *number, struct cursor *payload)
{
    uint64_t key;
    uint64_t size = 0;
    *payload = (struct cursor){0};
    /* protobuf-c takes the number 0 if it is padded, and then cannot read what it writes for it. */
    if (!read_varint(cursor, &key) || key > UINT32_MAX || key >> 3 == 0)
        return false;
    *number = (unsigned)(key >> 3);
    switch (key & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return read_varint(cursor, &size);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = 4;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!read_varint(cursor, &size))
            return false;
        *payload = (struct cursor){cursor->at, size};
        break;
    default:
        return false;
    }
    if (size > cursor->left)
        return false;
    cursor->at += size;
    cursor->left -= size;
    return true;
}

/* protobuf-c would merge the copies, each time into a new array of all that came before. A few
 * hundred KiB of them would take many GiB, and no encoder writes a message so. */
static bool comes_again(const ProtobufCMessageDescriptor *descriptor,
                        const ProtobufCFieldDescriptor *field, bool *seen)
{
    if (field->type != PROTOBUF_C_TYPE_MESSAGE || field->label == PROTOBUF_C_LABEL_REPEATED)
        return false;
    bool again = seen[field - descriptor->fields];
    seen[field - descriptor->fields] = true;
    return again;
}

static int check(const ProtobufCMessageDescriptor *descriptor, struct cursor cursor, unsigned depth,
                 size_t *field_count, pd_error *err)
{
    if (depth > PD_MAX_MESSAGE_DEPTH)
        return pd_fail(err, PD_INVALID_ARGUMENT, "nested more than %d deep", PD_MAX_MESSAGE_DEPTH);
    bool seen[MOST_DECLARED_FIELDS] = {0};
    pd_assert(descriptor->n_fields <= PD_COUNT(seen));
    while (cursor.left > 0) {
        unsigned number;
        struct cursor payload;
        if (!read_field(&cursor, &number, &payload))
            return pd_fail(err, PD_INVALID_ARGUMENT, "not a valid %s message", descriptor->name);
        if (++*field_count > PD_MAX_MESSAGE_FIELDS)
            return pd_fail(err, PD_INVALID_ARGUMENT, "the message has more than %d fields",
                           PD_MAX_MESSAGE_FIELDS);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, number);
        if (!field)
            continue;
        if (comes_again(descriptor, field, seen))
            return pd_fail(err, PD_INVALID_ARGUMENT, "%s is given more than once", field->name);
        if (field->type == PROTOBUF_C_TYPE_STRING && !pd_utf8_valid(payload.at, payload.left))
            return pd_fail(err, PD_INVALID_ARGUMENT, "%s must be UTF-8 text without NUL",
                           field->name);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE &&
            check(field->descriptor, payload, depth + 1, field_count, err) < 0)
            return pd_wrap(err, "%s", field->name);
    }
    return 0;
}

int pd_message_check(const ProtobufCMessageDescriptor *descriptor, const void *data, size_t length,
                     pd_error *err)
{
    size_t field_count = 0;
    return check(descriptor, (struct cursor){data, length}, 1, &field_count, err);
}
