/* Encoding, decoding and building protobuf messages. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"

#define PD_MAX_MESSAGE_DEPTH 32
/* Fields in one message, nested and repeated ones included. It bounds what decoding allocates. */
#define PD_MAX_MESSAGE_FIELDS 200000

/* Appends the message to `out`. */
void pd_message_encode(const ProtobufCMessage *message, pd_buffer *out);

/* Checks what protobuf-c does not: that strings are UTF-8 without NUL, and the two limits above.
 * The error names the field. */
int pd_message_check(const ProtobufCMessageDescriptor *descriptor, const void *data, size_t length,
                     pd_error *err);

/* Checks and decodes into `arena`. `message` points at a pointer to the descriptor's type. This is
 * the only way to decode: the generated unpack functions skip the checks. */
int pd_message_decode(const ProtobufCMessageDescriptor *descriptor, const void *data, size_t length,
                      pd_arena *arena, void *message, pd_error *err);

/* An empty message in `arena`. */
void *pd_message_new(pd_arena *arena, const ProtobufCMessageDescriptor *descriptor);

/* A deep copy in `arena`, of a message that would pass pd_message_check. */
void *pd_message_copy(pd_arena *arena, const ProtobufCMessage *message);

/* The string field `name`, or NULL if the message's type has none. */
const char *pd_message_string(const ProtobufCMessage *message, const char *name);

/* Borrows `text` as a bytes field. */
ProtobufCBinaryData pd_bytes_of(const char *text);

/* A bytes field as a C string in `arena`. Fails, naming `field`, if it holds a NUL. */
int pd_bytes_to_text(ProtobufCBinaryData bytes, const char *field, pd_arena *arena, char **text,
                     pd_error *err);

/* protoc-c gives each map<string, string> an entry type of its own, all with this layout. */
typedef struct __attribute__((may_alias)) pd_string_pair {
    ProtobufCMessage base;
    char *key;
    char *value;
} pd_string_pair;

typedef struct pd_string_map {
    size_t count;
    pd_string_pair *const *pairs;
} pd_string_map;

/* Borrows a map<string, string> field: PD_STRING_MAP(request, env). */
#define PD_STRING_MAP(message, field)                                                              \
    ((pd_string_map){(message)->n_##field, (pd_string_pair *const *)(message)->field})

/* The last value of `key`, as protobuf has it for repeated keys, or NULL. */
const char *pd_string_map_get(pd_string_map map, const char *key);

/* Append copies to the map<string, string> named `field`, which must be empty or have been filled
 * by these two calls alone. */
void pd_message_put(ProtobufCMessage *message, const char *field, const char *key,
                    const char *value, pd_arena *arena);
void pd_message_put_all(ProtobufCMessage *message, const char *field, pd_string_map map,
                        pd_arena *arena);
