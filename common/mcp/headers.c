#include "common/mcp/headers.h"

#include <sodium.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base64/base64.h"

#define OPENING "=?base64?"
#define CLOSING "?="
#define MARK "x-mcp-header"
#define VARIANT sodium_base64_VARIANT_ORIGINAL

static bool looks_encoded(const char *text)
{
    const char *rest = pd_text_after(text, OPENING);
    return rest && pd_text_ends_with(rest, CLOSING);
}

const char *pd_mcp_header_encode(const char *text, pd_arena *arena)
{
    size_t length = strlen(text);
    bool is_plain = length > 0 && text[0] != ' ' && text[length - 1] != ' ' && !looks_encoded(text);
    for (size_t i = 0; is_plain && i < length; i++)
        is_plain = text[i] >= ' ' && text[i] <= '~';
    if (is_plain)
        return text;
    size_t size = sodium_base64_encoded_len(length, VARIANT);
    return pd_arena_format(arena, OPENING "%s" CLOSING,
                           sodium_bin2base64(pd_arena_alloc(arena, size), size,
                                             (const uint8_t *)text, length, VARIANT));
}

const char *pd_mcp_header_decode(const char *value, pd_arena *arena)
{
    if (!value || !looks_encoded(value))
        return value;
    size_t length = strlen(value) - strlen(OPENING CLOSING);
    char *text = pd_arena_alloc(arena, length + 1);
    ssize_t count = pd_base64_read(text, length, value + strlen(OPENING), length, NULL, VARIANT);
    return count >= 0 && strlen(text) == (size_t)count ? text : NULL;
}

struct mirror {
    pd_buffer *headers;
    pd_map names;
    pd_arena *arena;
};

static const char *text_of(const json_t *value, pd_arena *arena)
{
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_number(value))
        return pd_arena_format(arena, "%.17g", json_number_value(value));
    return json_string_value(value);
}

static int mirror_one(struct mirror *mirror, const json_t *schema, const json_t *value,
                      pd_error *err)
{
    const char *mark = pd_mcp_string(schema, MARK), *type = pd_mcp_string(schema, "type");
    char *name = pd_text_lower(pd_arena_format(mirror->arena, "mcp-param-%s", mark));
    if (!pd_http_is_token(mark) || pd_map_put(&mirror->names, name, name))
        return pd_fail(err, PD_INVALID_ARGUMENT, "an " MARK " is no header's name, or is repeated");
    if (!pd_text_equal(type, "string") && !pd_text_equal(type, "integer") &&
        !pd_text_equal(type, "boolean"))
        return pd_fail(err, PD_INVALID_ARGUMENT, "an " MARK " is on no string, integer or boolean");
    const char *text = text_of(value, mirror->arena);
    if (text)
        pd_buffer_append(mirror->headers,
                         &(pd_http_header){name, pd_mcp_header_encode(text, mirror->arena)},
                         sizeof(pd_http_header));
    return 0;
}

static int mirror_properties(struct mirror *mirror, json_t *schema, const json_t *value,
                             pd_error *err)
{
    const char *name;
    json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), name, property) {
        const json_t *given = json_object_get(value, name);
        if ((pd_mcp_string(property, MARK) && mirror_one(mirror, property, given, err) < 0) ||
            mirror_properties(mirror, property, given, err) < 0)
            return -1;
    }
    return 0;
}

static size_t count_marks(json_t *value, bool remove)
{
    size_t count = pd_mcp_string(value, MARK) != NULL, i;
    if (count && remove)
        json_object_del(value, MARK);
    const char *key;
    json_t *part;
    json_object_foreach (value, key, part)
        count += count_marks(part, remove);
    json_array_foreach (value, i, part)
        count += count_marks(part, remove);
    return count;
}

int pd_mcp_mirror_arguments(json_t *schema, const json_t *arguments, pd_buffer *headers,
                            pd_arena *arena, pd_error *err)
{
    struct mirror mirror = {headers, .arena = arena};
    int result = mirror_properties(&mirror, schema, arguments, err);
    size_t reached = mirror.names.count;
    pd_map_done(&mirror.names, NULL);
    if (result == 0 && reached != count_marks(schema, false))
        return pd_fail(err, PD_INVALID_ARGUMENT, "an " MARK " is not on a plain property");
    return result;
}

void pd_mcp_unmark(json_t *schema)
{
    count_marks(schema, true);
}
