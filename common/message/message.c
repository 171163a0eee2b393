#include "common/message/message.h"

#include <string.h>

#include "common/base/text.h"

void pd_message_encode(const ProtobufCMessage *message, pd_buffer *out)
{
    uint8_t *room = pd_buffer_reserve(out, protobuf_c_message_get_packed_size(message));
    pd_buffer_commit(out, protobuf_c_message_pack(message, room));
}

static void *arena_alloc(void *arena, size_t size)
{
    return pd_arena_alloc(arena, size);
}

static void arena_keep(void *arena, void *pointer)
{
    (void)arena;
    (void)pointer;
}

static void *unpack(const ProtobufCMessageDescriptor *descriptor, const void *data, size_t length,
                    pd_arena *arena)
{
    ProtobufCAllocator allocator = {arena_alloc, arena_keep, arena};
    return protobuf_c_message_unpack(descriptor, &allocator, length, data);
}

int pd_message_decode(const ProtobufCMessageDescriptor *descriptor, const void *data, size_t length,
                      pd_arena *arena, void *message, pd_error *err)
{
    if (pd_message_check(descriptor, data, length, err) < 0)
        return -1;
    void *decoded = unpack(descriptor, data, length, arena);
    if (!decoded)
        return pd_fail(err, PD_INVALID_ARGUMENT, "not a valid %s message", descriptor->name);
    memcpy(message, &decoded, sizeof decoded);
    return 0;
}

void *pd_message_new(pd_arena *arena, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = pd_arena_alloc(arena, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

void *pd_message_copy(pd_arena *arena, const ProtobufCMessage *message)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(message, &bytes);
    /* Unchecked: text from a URL or a command line need not be UTF-8, and must not end the process.
     */
    void *copy = unpack(message->descriptor, bytes.data, bytes.length, arena);
    pd_assert(copy);
    return copy;
}

const char *pd_message_string(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    if (!field || field->type != PROTOBUF_C_TYPE_STRING || field->quantifier_offset != 0)
        return NULL;
    return *(const char *const *)((const char *)message + field->offset);
}

ProtobufCBinaryData pd_bytes_of(const char *text)
{
    return (ProtobufCBinaryData){text ? strlen(text) : 0, (uint8_t *)text};
}

int pd_bytes_to_text(ProtobufCBinaryData bytes, const char *field, pd_arena *arena, char **text,
                     pd_error *err)
{
    if (bytes.len && memchr(bytes.data, '\0', bytes.len))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s contains a NUL byte", field);
    *text = pd_arena_copy(arena, bytes.data, bytes.len);
    return 0;
}

const char *pd_string_map_get(pd_string_map map, const char *key)
{
    for (size_t i = map.count; i > 0; i--)
        if (pd_text_equal(map.pairs[i - 1]->key, key))
            return map.pairs[i - 1]->value;
    return NULL;
}

void pd_message_put(ProtobufCMessage *message, const char *field, const char *key,
                    const char *value, pd_arena *arena)
{
    const ProtobufCFieldDescriptor *map =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, field);
    pd_assert(map && map->label == PROTOBUF_C_LABEL_REPEATED);
    size_t *count = (size_t *)((char *)message + map->quantifier_offset);
    void ***entries = (void ***)((char *)message + map->offset);

    /* The array doubles whenever its length is a power of two. */
    if ((*count & (*count - 1)) == 0) {
        void **grown = pd_arena_array(arena, PD_MAX(2 * *count, 1), sizeof(void *));
        if (*count)
            memcpy(grown, *entries, *count * sizeof(void *));
        *entries = grown;
    }
    pd_string_pair *pair = pd_message_new(arena, map->descriptor);
    pair->key = pd_arena_strdup(arena, key);
    pair->value = pd_arena_strdup(arena, value);
    (*entries)[(*count)++] = pair;
}

void pd_message_put_all(ProtobufCMessage *message, const char *field, pd_string_map map,
                        pd_arena *arena)
{
    for (size_t i = 0; i < map.count; i++)
        pd_message_put(message, field, map.pairs[i]->key, map.pairs[i]->value, arena);
}
