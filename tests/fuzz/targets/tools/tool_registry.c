/* What admins and tool servers give the tool-gateway: settings, server.json, and lists of tools. */
#include "common/policy/tools.h"
#include "services/tool-gateway/catalogue/index.h"
#include "services/tool-gateway/catalogue/listing.h"
#include "services/tool-gateway/registry/server_json.h"
#include "services/tool-gateway/registry/settings.h"
#include "tests/fuzz/support/messages.h"

static bool check_settings(const Paddock__V1__ToolServer *given, pd_arena *arena)
{
    pd_error err = {0};
    const Paddock__V1__ToolServer *normal = settings_normalize(given, arena, &err);
    if (!normal)
        return fuzz_refused(&err);
    fuzz_require_sendable(normal);
    const Paddock__V1__ToolServer *again = settings_normalize(normal, arena, NULL);
    require(again && fuzz_same_message(normal, again));
    for (const char **name = settings_secret_names(normal, arena); *name; name++)
        require(**name);
    return true;
}

static bool settings(fuzz_bytes input, pd_arena *arena)
{
    const void *given = fuzz_message(&paddock__v1__tool_server__descriptor, input, arena);
    return given && check_settings(given, arena);
}

/* The rest of the request, and after "%%" the file. */
static bool server_json(fuzz_bytes input, pd_arena *arena)
{
    Paddock__V1__ConvertServerJsonRequest *request = fuzz_message(
        &paddock__v1__convert_server_json_request__descriptor, fuzz_part(&input), arena);
    if (!request)
        return false;
    request->server_json = (ProtobufCBinaryData){input.length, (uint8_t *)input.data};
    pd_error err = {0};
    Paddock__V1__ToolServer *server = server_json_convert(request, arena, &err);
    if (!server)
        return fuzz_refused(&err);
    fuzz_require_sendable(server);
    server->name = "server";
    return check_settings(server, arena);
}

static void check_tool(const struct listed_tool *tool, word_index *index)
{
    require(*tool->exposed_name &&
            !tool->exposed_name[strspn(tool->exposed_name, PD_TOOL_NAME_CHARACTERS)]);
    require(strlen(tool->definition) <= MAX_DEFINITION);
    pd_auto(json_t) json_t *definition = json_loads(tool->definition, 0, NULL);
    require(json_is_object(definition));
    /* Postgres takes no other text. */
    require(pd_utf8_valid(tool->description, strlen(tool->description)));
    require(pd_utf8_valid(tool->keywords, strlen(tool->keywords)));
    index_add(index, tool->name, tool->description);
}

static void check_search(word_index *index, size_t count, const char *query, pd_arena *arena)
{
    bitset *visible = pd_arena_array(arena, BITSET_WORDS(count), sizeof *visible);
    for (size_t number = 0; number < count; number += 2)
        bitset_add(visible, number);
    index_seal(index);
    struct hits hits = index_search(index, visible, query, MAX_HITS);
    require(hits.count <= hits.matching);
    for (size_t i = 0; i < hits.count; i++)
        require(hits.numbers[i] < count && bitset_has(visible, hits.numbers[i]));
}

/* A line with a query, and a server's list of tools. */
static bool tools(fuzz_bytes input, pd_arena *arena)
{
    const char *query = fuzz_line(&input, arena);
    pd_auto(json_t) json_t *listed = fuzz_json(input);
    Paddock__V1__ToolServer server = PADDOCK__V1__TOOL_SERVER__INIT;
    server.name = "server";
    scoped_listing struct listing listing = {&server, "2026-07-28"};
    pd_error err = {0};
    if (!json_is_array(listed) || !(listing_add(&listing, listed, &err) == 0 || fuzz_refused(&err)))
        return false;
    require(pd_utf8_valid(listing.warnings.data, listing.warnings.length));
    pd_auto(word_index) word_index *index = index_new();
    pd_autofree struct listed_tool **all = (struct listed_tool **)pd_map_values(&listing.tools);
    for (size_t i = 0; i < listing.tools.count; i++)
        check_tool(all[i], index);
    check_search(index, listing.tools.count, query, arena);
    return listing.tools.count > 0;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"settings", settings}, {"server.json", server_json}, {"tools", tools}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("tool_registry", fuzz_one)
