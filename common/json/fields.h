/* What the encoder and the decoder both read from descriptors. Private to this folder. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#define PD_JSON_NAME_SIZE 128

/* The field's lowerCamelCase name. */
void pd_json_field_name(const ProtobufCFieldDescriptor *field, char out[PD_JSON_NAME_SIZE]);

/* The size of one value, as in a repeated field's array. */
size_t pd_json_value_size(const ProtobufCFieldDescriptor *field);

/* For a map field, the type of its entries, whose fields are the key and the value. Else NULL. */
const ProtobufCMessageDescriptor *pd_json_map_entry(const ProtobufCFieldDescriptor *field);

/* Whether the type is one such as UInt32Value, which JSON shows as its only field. */
bool pd_json_is_wrapper(const ProtobufCMessageDescriptor *descriptor);

/* The member of `message` at one of a field descriptor's offsets. */
static inline void *pd_json_member(const ProtobufCMessage *message, unsigned offset)
{
    return (char *)message + offset;
}
