/* The proto3 JSON mapping for any protobuf-c message, driven by its descriptor.
 *
 * Names are lowerCamelCase, 64-bit integers are strings, enums go by name and bytes are base64.
 * Timestamp, Duration and the wrappers have their special forms. Decoding also takes the fields'
 * original names, numbers in strings, enums by number, URL-safe base64, and null for "absent". */
#pragma once

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* Holds the largest message even when all of it is base64. */
#define PD_MAX_JSON (6 * PD_MIB)

/* `pd_auto(json_t) json_t *value` drops its reference with its scope. */
PD_DEFINE_CLEANUP(json_t, json_decref)

typedef enum pd_json_unknown {
    PD_JSON_REFUSE_UNKNOWN, /* an unknown field or enum name is an error with a suggestion */
    PD_JSON_IGNORE_UNKNOWN,
} pd_json_unknown;

enum pd_json_style {
    PD_JSON_PRETTY = 1,   /* indented, for people; there is no final newline either way */
    PD_JSON_DEFAULTS = 2, /* also writes zeros, empty strings, lists and maps */
    /* For a model to read, and not to be decoded: fields' original names, every number as a number,
     * enums as words such as "running", and bytes as text. */
    PD_JSON_PLAIN = 4,
};

/* Appends the message as JSON text. `style` is 0 or pd_json_style flags. */
void pd_json_encode(const ProtobufCMessage *message, unsigned style, pd_buffer *out);

/* Decodes JSON text into `arena`; `message` points at a pointer to the descriptor's type. The
 * result passes pd_message_check. Errors name the field's path, as in "command.argv[2]". */
int pd_json_decode(const ProtobufCMessageDescriptor *descriptor, const void *text, size_t length,
                   pd_json_unknown unknown, pd_arena *arena, void *message, pd_error *err);

/* The two halves of each of the above, for callers that handle jansson's values themselves. A
 * value that is returned is a new reference. */
json_t *pd_json_from_message(const ProtobufCMessage *message, unsigned style);
void pd_json_print(const json_t *value, unsigned style, pd_buffer *out);

/* Skips a byte order mark. Refuses repeated keys, NUL, more than PD_MAX_JSON bytes, and more depth
 * or values than a message may have. */
int pd_json_parse(const void *text, size_t length, json_t **value, pd_error *err);
int pd_json_to_message(const ProtobufCMessageDescriptor *descriptor, const json_t *value,
                       pd_json_unknown unknown, pd_arena *arena, void *message, pd_error *err);

/* A JSON string of any bytes: NUL and what is not UTF-8 become '?'. */
json_t *pd_json_text(const void *data, size_t length);
