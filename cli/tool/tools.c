/* The commands on the catalogue of tools. */
#include "cli/tool/tools.h"

#include <string.h>
#include <strings.h>

#include "cli/client/format.h"
#include "cli/commands.h"
#include "common/base/text.h"

/* A server chooses both definitions, and must not be able to find two with one short digest. */
enum { SHORT_DIGEST = 32, SHORT_DESCRIPTION = 60 };

typedef Paddock__V1__Tool tool;

/* In the order of paddock.v1.ToolState. */
static const char *const state_names[] = {"accepted", "new", "changed", "gone", NULL};

typedef struct tool_settings {
    bool held;
    bool all;
    cli_number limit;
} tool_settings;

static const cli_option list_options[] = {
    {"--held", NULL, CLI_FLAG, offsetof(tool_settings, held), "Only those that are new or changed"},
    {0},
};

static const cli_option search_options[] = {
    {"--limit", "N", CLI_NUMBER, offsetof(tool_settings, limit), "How many (default: 10)", .min = 1,
     .max = 50},
    {0},
};

static const cli_option accept_options[] = {
    {"--all", NULL, CLI_FLAG, offsetof(tool_settings, all), "All that are held now, read or not"},
    {0},
};

typedef struct tool_list {
    tool **items;
    size_t count;
} tool_list;

void print_indented(const char *lead, const json_t *value)
{
    pd_autofree char *text =
        json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    if (*lead)
        cli_line(stdout, "%s", lead);
    for (char *rest = text; rest;)
        cli_line(stdout, "%s", strsep(&rest, "\n"));
}

static int fetch_tools(const cli_call *call, const char *server, bool held, tool_list *list,
                       pd_error *err)
{
    Paddock__V1__ListToolsRequest request = PADDOCK__V1__LIST_TOOLS_REQUEST__INIT;
    request.tool_server = (char *)server;
    request.held = held;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return -1;
    return client_list(&api, &pd_method_list_tools, &request.base, call->arena, &list->items,
                       &list->count, err);
}

static const char *opening_of(const char *description, pd_arena *arena)
{
    description += strspn(description, " \t\r\n");
    size_t length = strcspn(description, "\r\n");
    if (length <= SHORT_DESCRIPTION)
        return pd_arena_copy(arena, description, length);
    for (length = SHORT_DESCRIPTION; (description[length] & 0xc0) == 0x80;)
        length--;
    return pd_arena_format(arena, "%.*s...", (int)length, description);
}

static void print_tools(tool_list list, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 4};
    CLI_ROW(&table, "TOOL", "STATE", "DIGEST", "DESCRIPTION");
    for (tool **each = list.items; each < list.items + list.count; each++)
        CLI_ROW(&table, pd_arena_format(arena, "%s/%s", (*each)->server, (*each)->name),
                format_enum(state_names, (*each)->state),
                pd_arena_format(arena, "%.*s", SHORT_DIGEST, (*each)->digest),
                opening_of((*each)->description, arena));
    cli_table_print(&table, stdout);
}

static int list_tools(cli_call *call, pd_error *err)
{
    tool_list list;
    if (fetch_tools(call, call->operands[0], ((tool_settings *)call->settings)->held, &list, err) <
        0)
        return -1;
    if (call->json)
        print_messages_json("tools", list.items, list.count);
    else
        print_tools(list, call->arena);
    return 0;
}

static int search_tools(cli_call *call, pd_error *err)
{
    Paddock__V1__SearchToolsRequest request = PADDOCK__V1__SEARCH_TOOLS_REQUEST__INIT;
    Paddock__V1__SearchToolsResponse *response;
    request.query = (char *)format_list(call->arena, call->operands, call->operand_count);
    request.limit = (uint32_t)((tool_settings *)call->settings)->limit.value;
    if (client_command(call, NULL, &pd_method_search_tools, &request.base, &response, err) < 0)
        return -1;
    if (!call->json)
        print_tools((tool_list){response->tools, response->n_tools}, call->arena);
    return 0;
}

static void print_definition(const char *lead, const char *text)
{
    pd_auto(json_t) json_t *definition = json_loads(text, 0, NULL);
    if (definition)
        print_indented(lead, definition);
}

static void print_tool(const tool *shown)
{
    cli_line(stdout, "%s/%s is %s, and sandboxes call it %s. Its digest is %s.", shown->server,
             shown->name, format_enum(state_names, shown->state), shown->exposed_name,
             shown->digest);
    print_definition("As it was accepted:", shown->accepted_definition);
    if (shown->state != PADDOCK__V1__TOOL_STATE__TOOL_STATE_GONE)
        print_definition("As its server lists it:", shown->definition);
}

static int show(cli_call *call, pd_error *err)
{
    char *name = pd_arena_strdup(call->arena, call->operands[0]), *server = strsep(&name, "/");
    tool_list list;
    if (!name)
        return show_server(call, err);
    if (fetch_tools(call, server, false, &list, err) < 0)
        return -1;
    for (tool **each = list.items; each < list.items + list.count; each++) {
        if (!pd_text_equal((*each)->server, server) || !pd_text_equal((*each)->name, name))
            continue;
        if (call->json)
            cli_print_json(stdout, json_pack("{s:o}", "tool", message_json(&(*each)->base)));
        else
            print_tool(*each);
        return 0;
    }
    return pd_fail(err, PD_NOT_FOUND, "there is no tool '%s'; 'paddock tool list' lists them",
                   call->operands[0]);
}

static char *find_digest(tool_list held, const char *start)
{
    for (size_t i = 0; strlen(start) >= SHORT_DIGEST && i < held.count; i++)
        if (strncasecmp(held.items[i]->digest, start, strlen(start)) == 0)
            return held.items[i]->digest;
    return NULL;
}

static int accept_tools(cli_call *call, pd_error *err)
{
    bool all = ((tool_settings *)call->settings)->all;
    if (all == (call->operand_count > 1))
        return cli_misuse(call, "give the digests that 'paddock tool list --held' shows, or --all",
                          err);
    Paddock__V1__AcceptToolsRequest request = PADDOCK__V1__ACCEPT_TOOLS_REQUEST__INIT;
    Paddock__V1__AcceptToolsResponse *response;
    tool_list held;
    request.tool_server = call->operands[0];
    if (fetch_tools(call, request.tool_server, true, &held, err) < 0)
        return -1;
    if (held.count == 0)
        return pd_fail(err, PD_FAILED_PRECONDITION, "no tool of %s is held", request.tool_server);
    request.n_digests = all ? held.count : call->operand_count - 1;
    request.digests = pd_arena_array(call->arena, request.n_digests, sizeof(char *));
    for (size_t i = 0; i < request.n_digests; i++)
        if (!(request.digests[i] =
                  all ? held.items[i]->digest : find_digest(held, call->operands[i + 1])))
            return pd_fail(
                err, PD_FAILED_PRECONDITION,
                "'%s' is not the digest of a held tool, or its first %d digits. The tool "
                "may have changed again",
                call->operands[i + 1], SHORT_DIGEST);
    if (client_command(call, NULL, &pd_method_accept_tools, &request.base, &response, err) < 0)
        return -1;
    return report_server(call, response->server, err);
}

const cli_command tool_list_command = {
    .name = "tool list",
    .summary = "List the tools of one server, or of all",
    .operands = "[SERVER]",
    .example = "paddock tool list --held",
    .max_operands = 1,
    .groups = {{list_options}},
    .settings_size = sizeof(tool_settings),
    .run = list_tools,
};

const cli_command tool_search_command = {
    .name = "tool search",
    .summary = "Find accepted tools by words, as sandboxes do",
    .operands = "WORD...",
    .example = "paddock tool search create branch",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {{search_options}},
    .settings_size = sizeof(tool_settings),
    .run = search_tools,
};

const cli_command tool_show_command = {
    .name = "tool show",
    .summary = "Print a server's settings, or a tool's definition with the one that was accepted",
    .operands = "SERVER[/TOOL]",
    .example = "paddock tool show git/git_commit",
    .min_operands = 1,
    .max_operands = 1,
    .run = show,
};

const cli_command tool_accept_command = {
    .name = "tool accept",
    .summary = "Let sandboxes use tools that are held",
    .details = "A digest stands for the very definition that 'paddock tool show' printed with it.",
    .operands = "SERVER [DIGEST]...",
    .example = "paddock tool accept git 5d41402abc4b2a76b9719d911017c592",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {{accept_options}},
    .settings_size = sizeof(tool_settings),
    .run = accept_tools,
};
