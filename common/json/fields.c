#include "common/json/fields.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

void pd_json_field_name(const ProtobufCFieldDescriptor *field, char out[PD_JSON_NAME_SIZE])
{
    pd_assert(strlen(field->name) < PD_JSON_NAME_SIZE);
    bool word_starts = false;
    for (const char *at = field->name; *at; at++) {
        if (*at != '_')
            *out++ = word_starts ? (char)toupper((unsigned char)*at) : *at;
        word_starts = *at == '_';
    }
    *out = '\0';
}

size_t pd_json_value_size(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(uint32_t);
    }
}

/* protobuf-c drops the option that marks an entry type, so its shape and its name must tell. */
const ProtobufCMessageDescriptor *pd_json_map_entry(const ProtobufCFieldDescriptor *field)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED || field->type != PROTOBUF_C_TYPE_MESSAGE)
        return NULL;
    const ProtobufCMessageDescriptor *entry = field->descriptor;
    bool is_entry = entry->n_fields == 2 && pd_text_ends_with(entry->name, "Entry") &&
                    pd_text_equal(entry->fields[0].name, "key") &&
                    pd_text_equal(entry->fields[1].name, "value");
    return is_entry ? entry : NULL;
}

bool pd_json_is_wrapper(const ProtobufCMessageDescriptor *descriptor)
{
    return pd_text_equal(descriptor->package_name, "google.protobuf") &&
           descriptor->n_fields == 1 && pd_text_equal(descriptor->fields[0].name, "value");
}
