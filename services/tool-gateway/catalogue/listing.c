#include "services/tool-gateway/catalogue/listing.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/mcp/headers.h"
#include "common/policy/tools.h"

#define MAX_WARNINGS 16
#define MAX_KEYWORDS 2048

char *digest_of(const char *text, pd_arena *arena)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const uint8_t *)text, strlen(text));
    char *hex = pd_arena_alloc(arena, 2 * sizeof digest + 1);
    pd_hex_encode(hex, digest, sizeof digest);
    return hex;
}

static void warn(struct listing *listing, const char *name, const char *why)
{
    if (listing->warning_count++ < MAX_WARNINGS)
        pd_buffer_printf(&listing->warnings, "%s is left out: %s\n", name, why);
}

static bool is_name(const char *name)
{
    return pd_text_is_made_of(name, PD_TOOL_NAME_CHARACTERS, PD_MAX_TOOL_NAME);
}

struct member {
    const char *key;
    json_type type; /* JSON_TRUE for a boolean */
};

/* Clients refuse a whole list for one member of the wrong type. Nulls and other members go. */
static json_t *copy_members(json_t *from, const struct member *members, pd_error *err)
{
    pd_auto(json_t) json_t *copy = json_object();
    for (; members->key; members++) {
        json_t *value = json_object_get(from, members->key);
        if (!value || json_is_null(value))
            continue;
        if ((json_is_boolean(value) ? JSON_TRUE : json_typeof(value)) != members->type) {
            pd_error_set(err, PD_INVALID_ARGUMENT, "", "its `%s` has the wrong type", members->key);
            return NULL;
        }
        json_object_set(copy, members->key, value);
    }
    return pd_take(copy);
}

static int check_schema(json_t *schema, pd_error *err)
{
    static const struct member typed[] = {
        {"properties", JSON_OBJECT}, {"required", JSON_ARRAY}, {0}};
    pd_auto(json_t) json_t *known = copy_members(schema, typed, err);
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer headers = {0};
    if (!pd_text_equal(pd_mcp_string(schema, "type"), "object"))
        return pd_fail(err, PD_INVALID_ARGUMENT, "its `inputSchema` is not that of an object");
    return known ? pd_mcp_mirror_arguments(schema, NULL, &headers, &arena, err) : -1;
}

static json_t *normal_form(json_t *tool, pd_error *err)
{
    static const struct member of_tool[] = {{"name", JSON_STRING},
                                            {"title", JSON_STRING},
                                            {"description", JSON_STRING},
                                            {"inputSchema", JSON_OBJECT},
                                            {"outputSchema", JSON_OBJECT},
                                            {"annotations", JSON_OBJECT},
                                            {0}};
    static const struct member hints[] = {
        {"title", JSON_STRING},        {"readOnlyHint", JSON_TRUE},  {"destructiveHint", JSON_TRUE},
        {"idempotentHint", JSON_TRUE}, {"openWorldHint", JSON_TRUE}, {0}};
    pd_auto(json_t) json_t *normal = copy_members(tool, of_tool, err);
    json_t *annotations = json_object_get(normal, "annotations");
    if (!normal || check_schema(json_object_get(normal, "inputSchema"), err) < 0 ||
        (annotations &&
         json_object_set_new(normal, "annotations", copy_members(annotations, hints, err)) < 0))
        return NULL;
    return pd_take(normal);
}

static char *keywords_of(const json_t *tool, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    const char *title = pd_mcp_string(tool, "title"), *name;
    json_t *properties = json_object_get(json_object_get(tool, "inputSchema"), "properties"),
           *value;
    if (title && strlen(title) < MAX_KEYWORDS)
        pd_buffer_append_text(&text, title);
    json_object_foreach (properties, name, value)
        if (text.length + strlen(name) < MAX_KEYWORDS)
            pd_buffer_printf(&text, " %s", name);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static int expose(struct listing *listing, const char *name, char **exposed, pd_error *err)
{
    const Paddock__V1__ToolServer *server = listing->server;
    *exposed = server->unprefixed ? pd_arena_strdup(&listing->arena, name)
                                  : pd_arena_format(&listing->arena, "%s__%s", server->name, name);
    if (server->unprefixed &&
        (strstr(name, "__") || strcmp(name, SEARCH_TOOL) == 0 || strcmp(name, CALL_TOOL) == 0))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "without its server's prefix, that name is reserved");
    if (pd_map_get(&listing->tools, *exposed))
        return pd_fail(err, PD_INVALID_ARGUMENT, "it was listed before");
    return 0;
}

static int add_tool(struct listing *listing, const char *name, json_t *given, pd_error *err)
{
    pd_arena *arena = &listing->arena;
    struct listed_tool *tool = pd_arena_new(arena, struct listed_tool);
    pd_auto(json_t) json_t *normal = normal_form(given, err);
    if (!normal || expose(listing, name, &tool->exposed_name, err) < 0)
        return -1;
    pd_autofree char *definition = json_dumps(normal, JSON_COMPACT | JSON_SORT_KEYS);
    if (strlen(definition) > MAX_DEFINITION)
        return pd_fail(err, PD_INVALID_ARGUMENT, "its definition has more than %zu KiB",
                       MAX_DEFINITION / PD_KIB);
    const char *description = pd_mcp_string(normal, "description");
    tool->name = pd_arena_strdup(arena, name);
    tool->definition = pd_arena_strdup(arena, definition);
    tool->digest = digest_of(definition, arena);
    tool->description = pd_arena_strdup(arena, description ? description : "");
    tool->keywords = keywords_of(normal, arena);
    listing->bytes += strlen(definition);
    pd_map_put(&listing->tools, tool->exposed_name, tool);
    return 0;
}

int listing_add(struct listing *listing, json_t *tools, pd_error *err)
{
    size_t i;
    json_t *tool;
    json_array_foreach (tools, i, tool) {
        const char *name = pd_mcp_string(tool, "name");
        pd_error why;
        listing->seen++;
        if (!is_name(name))
            warn(listing, pd_arena_format(&listing->arena, "tool %zu", listing->seen),
                 "a name has 1 to 94 letters, digits and any of _-.");
        else if (add_tool(listing, name, tool, &why) < 0)
            warn(listing, name, why.message);
        if (listing->seen > MAX_SERVER_TOOLS || listing->bytes > MAX_LISTING)
            return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                           "it lists more than %d tools, or more than %zu MiB of them",
                           MAX_SERVER_TOOLS, MAX_LISTING / PD_MIB);
    }
    return 0;
}

void listing_yield(struct listing *listing, const char *exposed_name, const char *server)
{
    if (pd_map_remove(&listing->tools, exposed_name))
        warn(listing, exposed_name,
             pd_arena_format(&listing->arena, "the server %s has a tool of that name", server));
}

void listing_done(struct listing *listing)
{
    pd_map_done(&listing->tools, NULL);
    pd_buffer_done(&listing->warnings);
    pd_arena_done(&listing->arena);
}
