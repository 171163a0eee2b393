/* Messages to JSON. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/fields.h"
#include "common/json/forms.h"
#include "common/json/json.h"
#include "common/message/enum.h"

static json_t *from_real(double value)
{
    if (isnan(value))
        return json_string("NaN");
    if (isinf(value))
        return json_string(value < 0 ? "-Infinity" : "Infinity");
    return json_real(value);
}

static json_t *from_enum(const ProtobufCEnumDescriptor *descriptor, int number)
{
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(descriptor, number);
    return known ? json_string(known->name) : json_integer(number);
}

static json_t *from_string(const char *text)
{
    return pd_json_text(text, text ? strlen(text) : 0);
}

static json_t *from_bytes(const ProtobufCBinaryData *bytes)
{
    pd_autofree char *text = pd_base64_encode(bytes->data, bytes->len);
    return json_string_nocheck(text);
}

/* NULL for a value that has no plainer form. */
static json_t *from_plain_value(const ProtobufCFieldDescriptor *field, const void *value)
{
    const ProtobufCBinaryData *bytes = value;
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
        return json_integer(*(const int64_t *)value);
    case PROTOBUF_C_TYPE_UINT64:
        return json_integer((json_int_t)PD_MIN(*(const uint64_t *)value, (uint64_t)INT64_MAX));
    case PROTOBUF_C_TYPE_ENUM:
        return json_string(pd_enum_word_of(field->descriptor, *(const int *)value).text);
    case PROTOBUF_C_TYPE_BYTES:
        return pd_json_text(bytes->data, bytes->len);
    default:
        return NULL;
    }
}

static json_t *from_value(const ProtobufCFieldDescriptor *field, const void *value, unsigned style)
{
    json_t *plain = style & PD_JSON_PLAIN ? from_plain_value(field, value) : NULL;
    if (plain)
        return plain;
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        return json_integer(*(const int32_t *)value);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        return json_integer(*(const uint32_t *)value);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        return json_sprintf("%" PRId64, *(const int64_t *)value);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return json_sprintf("%" PRIu64, *(const uint64_t *)value);
    case PROTOBUF_C_TYPE_FLOAT:
        return from_real(*(const float *)value);
    case PROTOBUF_C_TYPE_DOUBLE:
        return from_real(*(const double *)value);
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(*(const protobuf_c_boolean *)value);
    case PROTOBUF_C_TYPE_ENUM:
        return from_enum(field->descriptor, *(const int *)value);
    case PROTOBUF_C_TYPE_STRING:
        return from_string(*(const char *const *)value);
    case PROTOBUF_C_TYPE_BYTES:
        return from_bytes(value);
    case PROTOBUF_C_TYPE_MESSAGE:
        break;
    }
    const ProtobufCMessage *message = *(const ProtobufCMessage *const *)value;
    return message ? pd_json_from_message(message, style) : json_object();
}

static json_t *from_member(const ProtobufCMessage *message, unsigned index, unsigned style)
{
    const ProtobufCFieldDescriptor *field = &message->descriptor->fields[index];
    return from_value(field, pd_json_member(message, field->offset), style);
}

static void put_entry(json_t *map, const ProtobufCMessage *entry, unsigned style)
{
    pd_auto(json_t) json_t *key = from_member(entry, 0, style);
    pd_autobuffer pd_buffer printed = {0};
    if (!json_is_string(key))
        pd_json_print(key, 0, &printed);
    const char *name = json_is_string(key) ? json_string_value(key) : pd_buffer_text(&printed);
    json_object_set_new(map, name, from_member(entry, 1, style));
}

static json_t *from_repeated(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                             unsigned style)
{
    size_t count = *(size_t *)pd_json_member(message, field->quantifier_offset);
    const char *values = *(char **)pd_json_member(message, field->offset);
    bool is_map = pd_json_map_entry(field);
    json_t *result = is_map ? json_object() : json_array();
    for (size_t i = 0; i < count; i++) {
        const void *value = values + i * pd_json_value_size(field);
        if (is_map)
            put_entry(result, *(const ProtobufCMessage *const *)value, style);
        else
            json_array_append_new(result, from_value(field, value, style));
    }
    return result;
}

static bool is_default(const ProtobufCFieldDescriptor *field, const void *value)
{
    static const uint64_t zero;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return pd_text_empty(*(const char *const *)value);
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return ((const ProtobufCBinaryData *)value)->len == 0;
    return memcmp(value, &zero, pd_json_value_size(field)) == 0;
}

static bool is_shown(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                     unsigned style)
{
    const void *quantifier = pd_json_member(message, field->quantifier_offset);
    bool show_defaults = style & PD_JSON_DEFAULTS;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)quantifier == field->id;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return show_defaults || *(const size_t *)quantifier > 0;
    if (show_defaults && field->type != PROTOBUF_C_TYPE_MESSAGE)
        return true;
    return !is_default(field, pd_json_member(message, field->offset));
}

static json_t *from_fields(const ProtobufCMessage *message, unsigned style)
{
    json_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (!is_shown(message, field, style))
            continue;
        char name[PD_JSON_NAME_SIZE];
        pd_json_field_name(field, name);
        bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        json_object_set_new(object, style & PD_JSON_PLAIN ? field->name : name,
                            repeated ? from_repeated(message, field, style)
                                     : from_member(message, i, style));
    }
    return object;
}

json_t *pd_json_from_message(const ProtobufCMessage *message, unsigned style)
{
    char text[PD_TIME_TEXT_SIZE];
    if (message->descriptor == &google__protobuf__timestamp__descriptor) {
        pd_timestamp_format((const Google__Protobuf__Timestamp *)message, text);
        return json_string(text);
    }
    if (message->descriptor == &google__protobuf__duration__descriptor) {
        pd_duration_format((const Google__Protobuf__Duration *)message, text);
        return json_string(text);
    }
    if (pd_json_is_wrapper(message->descriptor))
        return from_member(message, 0, style);
    return from_fields(message, style);
}

void pd_json_encode(const ProtobufCMessage *message, unsigned style, pd_buffer *out)
{
    pd_auto(json_t) json_t *value = pd_json_from_message(message, style);
    pd_json_print(value, style, out);
}
