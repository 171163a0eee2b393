/* JSON to messages. */
#include <string.h>

#include "common/base/text.h"
#include "common/json/fields.h"
#include "common/json/forms.h"
#include "common/json/json.h"
#include "common/json/scalar.h"
#include "common/message/message.h"

struct decoder {
    pd_json_unknown unknown;
    pd_arena *arena;
    pd_buffer path; /* of the value at hand; a failure leaves it there */
    pd_error *err;
};

static int to_message(struct decoder *decoder, const json_t *value, ProtobufCMessage *message);

static int fail_unknown(struct decoder *decoder, const char *kind, const char *word,
                        const char *const *known, size_t count)
{
    const char *closest = pd_text_closest(word, known, count);
    pd_autobuffer pd_buffer advice = {0};
    if (closest)
        pd_buffer_printf(&advice, "; did you mean \"%s\"?", closest);
    for (size_t i = 0; i < count && !closest; i++)
        pd_buffer_printf(&advice, "%s%s", i ? ", " : "; expected one of ", known[i]);
    return pd_fail(decoder->err, PD_INVALID_ARGUMENT, "unknown %s \"%.80s\"%s", kind, word,
                   pd_buffer_text(&advice));
}

static const ProtobufCEnumValue *find_enum(const ProtobufCEnumDescriptor *type, const json_t *name)
{
    return protobuf_c_enum_descriptor_get_value_by_name(type, json_string_value(name));
}

static int to_enum(struct decoder *decoder, const ProtobufCEnumDescriptor *type,
                   const json_t *value, int *out)
{
    if (!json_is_string(value))
        return pd_json_to_scalar(PROTOBUF_C_TYPE_INT32, value, decoder->arena, out, decoder->err);
    const ProtobufCEnumValue *known = find_enum(type, value);
    if (known) {
        *out = known->value;
        return 0;
    }
    const char **names = pd_arena_array(decoder->arena, type->n_values, sizeof *names);
    for (unsigned i = 0; i < type->n_values; i++)
        names[i] = type->values[i].name;
    return fail_unknown(decoder, "value", json_string_value(value), names, type->n_values);
}

/* Whether the value is an enum's name from a newer peer, which counts as absent. */
static bool is_ignored(const struct decoder *decoder, const ProtobufCFieldDescriptor *field,
                       const json_t *value)
{
    return decoder->unknown == PD_JSON_IGNORE_UNKNOWN && field->type == PROTOBUF_C_TYPE_ENUM &&
           json_is_string(value) && !find_enum(field->descriptor, value);
}

static int to_value(struct decoder *decoder, const ProtobufCFieldDescriptor *field,
                    const json_t *value, void *out)
{
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        return to_enum(decoder, field->descriptor, value, out);
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return pd_json_to_scalar(field->type, value, decoder->arena, out, decoder->err);
    ProtobufCMessage *message = pd_message_new(decoder->arena, field->descriptor);
    *(ProtobufCMessage **)out = message;
    return to_message(decoder, value, message);
}

static int to_member(struct decoder *decoder, const ProtobufCFieldDescriptor *field,
                     const json_t *value, ProtobufCMessage *message)
{
    return to_value(decoder, field, value, pd_json_member(message, field->offset));
}

static int to_list(struct decoder *decoder, const ProtobufCFieldDescriptor *field,
                   const json_t *list, ProtobufCMessage *message)
{
    if (!json_is_array(list))
        return pd_fail(decoder->err, PD_INVALID_ARGUMENT, "expected a list");
    size_t size = pd_json_value_size(field);
    size_t *count = pd_json_member(message, field->quantifier_offset);
    char *values = pd_arena_array(decoder->arena, json_array_size(list), size);
    *(void **)pd_json_member(message, field->offset) = values;

    size_t parent = decoder->path.length;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *value = json_array_get(list, i);
        if (is_ignored(decoder, field, value))
            continue;
        pd_buffer_printf(&decoder->path, "[%zu]", i);
        if (to_value(decoder, field, value, values + (*count)++ * size) < 0)
            return -1;
        pd_buffer_truncate(&decoder->path, parent);
    }
    return 0;
}

static int to_entry(struct decoder *decoder, const char *key, const json_t *value,
                    ProtobufCMessage *entry)
{
    const ProtobufCFieldDescriptor *fields = entry->descriptor->fields;
    bool is_bool = fields[0].type == PROTOBUF_C_TYPE_BOOL &&
                   (pd_text_equal(key, "true") || pd_text_equal(key, "false"));
    pd_auto(json_t) json_t *typed_key = is_bool ? json_boolean(*key == 't') : json_string(key);
    if (to_member(decoder, &fields[0], typed_key, entry) < 0)
        return pd_wrap(decoder->err, "the key");
    return to_member(decoder, &fields[1], value, entry);
}

static int to_map(struct decoder *decoder, const ProtobufCFieldDescriptor *field, const json_t *map,
                  ProtobufCMessage *message)
{
    if (!json_is_object(map))
        return pd_fail(decoder->err, PD_INVALID_ARGUMENT, "expected an object");
    const ProtobufCMessageDescriptor *type = field->descriptor;
    size_t *count = pd_json_member(message, field->quantifier_offset);
    void **entries = pd_arena_array(decoder->arena, json_object_size(map), sizeof *entries);
    *(void **)pd_json_member(message, field->offset) = entries;

    size_t parent = decoder->path.length;
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)map, key, value) {
        if (is_ignored(decoder, &type->fields[1], value))
            continue;
        pd_buffer_printf(&decoder->path, "[\"%.80s\"]", key);
        entries[*count] = pd_message_new(decoder->arena, type);
        if (to_entry(decoder, key, value, entries[(*count)++]) < 0)
            return -1;
        pd_buffer_truncate(&decoder->path, parent);
    }
    return 0;
}

static int choose_in_oneof(struct decoder *decoder, const ProtobufCFieldDescriptor *field,
                           ProtobufCMessage *message)
{
    uint32_t *chosen = pd_json_member(message, field->quantifier_offset);
    if (*chosen) {
        char other[PD_JSON_NAME_SIZE];
        pd_json_field_name(protobuf_c_message_descriptor_get_field(message->descriptor, *chosen),
                           other);
        return pd_fail(decoder->err, PD_INVALID_ARGUMENT, "cannot be given together with %s",
                       other);
    }
    *chosen = field->id;
    return 0;
}

static int to_field(struct decoder *decoder, const ProtobufCFieldDescriptor *field,
                    const json_t *value, ProtobufCMessage *message)
{
    if (json_is_null(value))
        return 0;
    if (pd_json_map_entry(field))
        return to_map(decoder, field, value, message);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return to_list(decoder, field, value, message);
    if (is_ignored(decoder, field, value))
        return 0;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && choose_in_oneof(decoder, field, message) < 0)
        return -1;
    return to_member(decoder, field, value, message);
}

/* The field's index, or -1. */
static int find_field(const ProtobufCMessageDescriptor *type, const char *key)
{
    for (unsigned i = 0; i < type->n_fields; i++) {
        char name[PD_JSON_NAME_SIZE];
        pd_json_field_name(&type->fields[i], name);
        if (pd_text_equal(key, name) || pd_text_equal(key, type->fields[i].name))
            return (int)i;
    }
    return -1;
}

static int fail_unknown_field(struct decoder *decoder, const ProtobufCMessageDescriptor *type,
                              const char *key)
{
    const char **names = pd_arena_array(decoder->arena, type->n_fields, sizeof *names);
    for (unsigned i = 0; i < type->n_fields; i++) {
        char *name = pd_arena_alloc(decoder->arena, PD_JSON_NAME_SIZE);
        pd_json_field_name(&type->fields[i], name);
        names[i] = name;
    }
    return fail_unknown(decoder, "field", key, names, type->n_fields);
}

static int to_fields(struct decoder *decoder, const json_t *object, ProtobufCMessage *message)
{
    if (!json_is_object(object))
        return pd_fail(decoder->err, PD_INVALID_ARGUMENT, "expected an object");
    size_t parent = decoder->path.length;
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        int index = find_field(message->descriptor, key);
        if (index < 0 && decoder->unknown == PD_JSON_IGNORE_UNKNOWN)
            continue;
        if (index < 0)
            return fail_unknown_field(decoder, message->descriptor, key);
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[index];
        pd_buffer_printf(&decoder->path, "%s%s", parent ? "." : "", key);
        if (!pd_text_equal(key, field->name) && json_object_get(object, field->name))
            return pd_fail(decoder->err, PD_INVALID_ARGUMENT, "also given as %s", field->name);
        if (to_field(decoder, field, value, message) < 0)
            return -1;
        pd_buffer_truncate(&decoder->path, parent);
    }
    return 0;
}

static int to_message(struct decoder *decoder, const json_t *value, ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    if (type == &google__protobuf__timestamp__descriptor)
        return pd_timestamp_parse(text, (Google__Protobuf__Timestamp *)message, decoder->err);
    if (type == &google__protobuf__duration__descriptor)
        return pd_duration_parse(text, (Google__Protobuf__Duration *)message, decoder->err);
    if (pd_json_is_wrapper(type))
        return to_member(decoder, &type->fields[0], value, message);
    return to_fields(decoder, value, message);
}

int pd_json_to_message(const ProtobufCMessageDescriptor *descriptor, const json_t *value,
                       pd_json_unknown unknown, pd_arena *arena, void *message, pd_error *err)
{
    struct decoder decoder = {unknown, arena, .err = err};
    ProtobufCMessage *decoded = pd_message_new(arena, descriptor);
    int result = to_message(&decoder, value, decoded);
    pd_autobuffer pd_buffer path = pd_buffer_take(&decoder.path);
    if (result < 0)
        return path.length ? pd_wrap(err, "%.400s", pd_buffer_text(&path)) : -1;

    /* A message's limits count its wire form, in which a map entry or a time is several fields. */
    pd_autobuffer pd_buffer wire = {0};
    pd_message_encode(decoded, &wire);
    if (pd_message_check(descriptor, wire.data, wire.length, err) < 0)
        return -1;
    memcpy(message, &decoded, sizeof decoded);
    return 0;
}

int pd_json_decode(const ProtobufCMessageDescriptor *descriptor, const void *text, size_t length,
                   pd_json_unknown unknown, pd_arena *arena, void *message, pd_error *err)
{
    pd_auto(json_t) json_t *value = NULL;
    if (pd_json_parse(text, length, &value, err) < 0)
        return -1;
    return pd_json_to_message(descriptor, value, unknown, arena, message, err);
}
