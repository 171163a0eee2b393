/* The commands on tool servers. */
#include "cli/client/format.h"
#include "cli/client/mounts.h"
#include "cli/client/sandboxes.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/frame/input.h"
#include "cli/policy/append.h"
#include "cli/tool/tools.h"

typedef Paddock__V1__ToolServer tool_server;

/* In the order of paddock.v1.ToolSharing. */
static const char *const sharing_names[] = {"tenant", "owner", "none", NULL};

typedef struct add_settings {
    const char *url, *from, *use, *description;
    cli_pairs headers, inputs;
    cli_number call_timeout, refresh_interval;
    bool unprefixed, hold;
    /* The rest is for a server with a sandbox. */
    sandbox_spec sandbox;
    cli_list setup;
    cli_number sharing, idle_timeout;
} add_settings;

#define AT(member) offsetof(add_settings, member)

static const cli_option add_options[] = {
    {"--url", "URL", CLI_TEXT, AT(url), "A server that speaks streamable HTTP"},
    {"--header", "NAME=VALUE", CLI_PAIRS, AT(headers),
     "For it, with ${secrets.NAME} for a secret; may be repeated", 'H'},
    {"--from", "FILE", CLI_TEXT, AT(from), "A server.json of the MCP Registry"},
    {"--input", "NAME=VALUE", CLI_PAIRS, AT(inputs),
     "A value that the file asks for; may be repeated"},
    {"--use", "KIND", CLI_TEXT, AT(use), "The file's remote, npm or pypi (default: the first)"},
    {"--description", "TEXT", CLI_TEXT, AT(description), "A note for people"},
    {"--hold", NULL, CLI_FLAG, AT(hold), "Hold a new server's tools until they are accepted"},
    {"--unprefixed", NULL, CLI_FLAG, AT(unprefixed), "Show its tools without NAME__ before them"},
    {"--call-timeout", "TIME", CLI_DURATION, AT(call_timeout), "For one call (default: 2m)"},
    {"--refresh-interval", "TIME", CLI_DURATION, AT(refresh_interval),
     "Look for changed tools before a call, this often (default: 5m)"},
    {"--template", "NAME", CLI_TEXT, AT(sandbox.template),
     "Of a command's sandbox (default: base)"},
    {"--image", "REFERENCE", CLI_TEXT, AT(sandbox.image), "An OCI image in place of a template"},
    {"--setup", "LINE", CLI_LIST, AT(setup), "For sh, in each new sandbox; may be repeated"},
    {"--env", "KEY=VALUE", CLI_PAIRS, AT(sandbox.env),
     "A variable, with ${secrets.NAME} for a placeholder; may be repeated", 'e'},
    {"--volume", "NAME:PATH", CLI_LIST, AT(sandbox.volumes), "Mount a volume; may be repeated",
     'v'},
    {"--vcpus", "N", CLI_NUMBER, AT(sandbox.shape.vcpus), "Virtual CPUs (default: 1)", .min = 1,
     .max = UINT32_MAX},
    {"--memory", "SIZE", CLI_MEBIBYTES, AT(sandbox.shape.memory), "Memory (default: 512M)",
     .min = 1, .max = UINT32_MAX},
    {"--disk", "SIZE", CLI_MEBIBYTES, AT(sandbox.shape.disk), "Disk (default: 10G)", .min = 1,
     .max = UINT32_MAX},
    {"--policy", "FILE", CLI_TEXT, AT(sandbox.policy.file), "What that sandbox may reach"},
    {"--allow", "DESTINATION", CLI_LIST, AT(sandbox.policy.allow),
     "Let it reach this; may be repeated"},
    {"--sharing", "WHO", CLI_CHOICE, AT(sharing),
     "Who shares a sandbox: tenant, owner or none (default: tenant)", .choices = sharing_names},
    {"--idle-timeout", "TIME", CLI_DURATION, AT(idle_timeout),
     "Delete it after this long without a call (default: 15m)"},
    {0},
};

static int convert_file(const cli_call *call, tool_server **server, pd_error *err)
{
    const add_settings *settings = call->settings;
    Paddock__V1__ConvertServerJsonRequest request = PADDOCK__V1__CONVERT_SERVER_JSON_REQUEST__INIT;
    Paddock__V1__ConvertServerJsonResponse *response;
    pd_autobuffer pd_buffer text = {0};
    cli_autoclient client api = {0};
    if (read_input(settings->from, PD_MIB, &text, err) < 0 || client_open(&api, call, err) < 0)
        return -1;
    request.server_json = (ProtobufCBinaryData){text.length, text.data};
    request.use = (char *)settings->use;
    put_pairs(&request.base, "inputs", settings->inputs, call->arena);
    if (client_call(&api, &pd_method_convert_server_json, &request.base, call->arena, &response,
                    err) < 0)
        return -1;
    *server = response->server;
    return *server ? 0 : pd_fail(err, PD_INTERNAL, "the API's answer describes no server");
}

static tool_server *begin_server(const cli_call *call)
{
    const add_settings *settings = call->settings;
    tool_server *server = pd_message_new(call->arena, &paddock__v1__tool_server__descriptor);
    if (settings->url) {
        server->transport_case = PADDOCK__V1__TOOL_SERVER__TRANSPORT_REMOTE;
        server->remote = pd_message_new(call->arena, &paddock__v1__remote_tool_server__descriptor);
        server->remote->url = (char *)settings->url;
    } else {
        server->transport_case = PADDOCK__V1__TOOL_SERVER__TRANSPORT_PROCESS;
        server->process = pd_message_new(call->arena, &paddock__v1__tool_process__descriptor);
        server->process->argv = call->operands + 1;
        server->process->n_argv = call->operand_count - 1;
    }
    return server;
}

/* A map that was decoded cannot be added to, so it is made anew. */
#define ADD_PAIRS(message, field, pairs, arena)                                                    \
    do {                                                                                           \
        pd_string_map before = PD_STRING_MAP(message, field);                                      \
        (message)->n_##field = 0;                                                                  \
        (message)->field = NULL;                                                                   \
        pd_message_put_all(&(message)->base, #field, before, arena);                               \
        put_pairs(&(message)->base, #field, pairs, arena);                                         \
    } while (0)

static int describe_process(const add_settings *settings, Paddock__V1__ToolProcess *process,
                            pd_arena *arena, pd_error *err)
{
    const sandbox_spec *spec = &settings->sandbox;
    Paddock__V1__CreateSandboxRequest sandbox = PADDOCK__V1__CREATE_SANDBOX_REQUEST__INIT;
    if (describe_mounts(spec->volumes, &sandbox, arena, err) < 0 ||
        describe_network(&spec->policy, &sandbox, arena, err) < 0)
        return -1;
    process->volume_mounts = sandbox.volume_mounts;
    process->n_volume_mounts = sandbox.n_volume_mounts;
    process->policy = sandbox.policy;
    process->template_ = (char *)spec->template;
    process->image = (char *)spec->image;
    process->shape = pd_message_new(arena, &paddock__v1__shape__descriptor);
    process->shape->vcpus = (uint32_t)spec->shape.vcpus.value;
    process->shape->memory_mib = (uint32_t)spec->shape.memory.value;
    process->shape->disk_mib = (uint32_t)spec->shape.disk.value;
    process->sharing = (Paddock__V1__ToolSharing)(settings->sharing.value + 1);
    process->idle_timeout = optional_duration(arena, settings->idle_timeout);
    ADD_PAIRS(process, env, spec->env, arena);
    for (size_t i = 0; i < settings->setup.count; i++)
        APPEND(process, setup, settings->setup.items[i], arena);
    return 0;
}

static bool wants_sandbox(const add_settings *settings)
{
    const sandbox_spec *spec = &settings->sandbox;
    return spec->template || spec->image || spec->env.count || spec->volumes.count ||
           spec->shape.vcpus.given || spec->shape.memory.given || spec->shape.disk.given ||
           spec->policy.file || spec->policy.allow.count || settings->setup.count ||
           settings->sharing.given || settings->idle_timeout.given;
}

static int describe_server(cli_call *call, tool_server *server, pd_error *err)
{
    const add_settings *settings = call->settings;
    bool is_remote = server->transport_case == PADDOCK__V1__TOOL_SERVER__TRANSPORT_REMOTE;
    if (is_remote ? wants_sandbox(settings) : settings->headers.count > 0)
        return cli_misuse(call,
                          is_remote ? "a server with a URL has no sandbox, so it takes none of "
                                      "the options from --template on"
                                    : "--header is for a server with a URL",
                          err);
    server->name = call->operands[0];
    server->description =
        settings->description ? (char *)settings->description : server->description;
    server->unprefixed = settings->unprefixed;
    server->call_timeout = optional_duration(call->arena, settings->call_timeout);
    server->refresh_interval = optional_duration(call->arena, settings->refresh_interval);
    if (!is_remote)
        return describe_process(settings, server->process, call->arena, err);
    ADD_PAIRS(server->remote, headers, settings->headers, call->arena);
    return 0;
}

int report_server(const cli_call *call, const tool_server *server, pd_error *err)
{
    if (!server)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no server");
    for (size_t i = 0; i < server->n_warnings; i++)
        cli_progress("%s", server->warnings[i]);
    if (!call->json)
        cli_line(stdout, "%s: %u accepted, %u held", server->name, server->accepted_tool_count,
                 server->held_tool_count);
    return 0;
}

static int add_server(cli_call *call, pd_error *err)
{
    const add_settings *settings = call->settings;
    if (!!settings->url + !!settings->from + (call->operand_count > 1) != 1)
        return cli_misuse(call, "give one of --url, --from, and a command after --", err);
    if (!settings->from && (settings->inputs.count || settings->use))
        return cli_misuse(call, "--input and --use need --from", err);
    Paddock__V1__SetToolServerRequest request = PADDOCK__V1__SET_TOOL_SERVER_REQUEST__INIT;
    Paddock__V1__SetToolServerResponse *response;
    request.server = begin_server(call);
    request.hold = settings->hold;
    if ((settings->from && convert_file(call, &request.server, err) < 0) ||
        describe_server(call, request.server, err) < 0 ||
        client_command(call, "Waiting for the server to list its tools.",
                       &pd_method_set_tool_server, &request.base, &response, err) < 0)
        return -1;
    return report_server(call, response->server, err);
}

static int refresh_server(cli_call *call, pd_error *err)
{
    Paddock__V1__RefreshToolServerRequest request = PADDOCK__V1__REFRESH_TOOL_SERVER_REQUEST__INIT;
    Paddock__V1__RefreshToolServerResponse *response;
    request.tool_server = call->operands[0];
    if (client_command(call, "Waiting for the server to list its tools.",
                       &pd_method_refresh_tool_server, &request.base, &response, err) < 0)
        return -1;
    return report_server(call, response->server, err);
}

static const char *whereabouts(const tool_server *server, pd_arena *arena)
{
    if (server->transport_case == PADDOCK__V1__TOOL_SERVER__TRANSPORT_REMOTE)
        return server->remote->url;
    if (server->transport_case != PADDOCK__V1__TOOL_SERVER__TRANSPORT_PROCESS)
        return "-";
    pd_autobuffer pd_buffer line = {0};
    for (size_t i = 0; i < server->process->n_argv; i++) {
        pd_buffer_append_text(&line, i ? " " : "");
        cli_shell_quote(&line, server->process->argv[i]);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&line));
}

static int list_servers(cli_call *call, pd_error *err)
{
    Paddock__V1__ListToolServersRequest request = PADDOCK__V1__LIST_TOOL_SERVERS_REQUEST__INIT;
    cli_autoclient client api = {0};
    tool_server **servers;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_tool_servers, &request.base, call->arena, &servers,
                    &count, err) < 0)
        return -1;
    if (call->json) {
        print_messages_json("servers", servers, count);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 6};
    CLI_ROW(&table, "NAME", "TOOLS", "HELD", "MCP", "LISTED", "SERVER");
    for (tool_server **each = servers; each < servers + count; each++)
        CLI_ROW(
            &table, (*each)->name, pd_arena_format(call->arena, "%u", (*each)->accepted_tool_count),
            pd_arena_format(call->arena, "%u", (*each)->held_tool_count), (*each)->protocol_version,
            format_time(call->arena, (*each)->refresh_time), whereabouts(*each, call->arena));
    cli_table_print(&table, stdout);
    return 0;
}

int show_server(cli_call *call, pd_error *err)
{
    Paddock__V1__GetToolServerRequest request = PADDOCK__V1__GET_TOOL_SERVER_REQUEST__INIT;
    Paddock__V1__GetToolServerResponse *response;
    request.tool_server = call->operands[0];
    if (client_command(call, NULL, &pd_method_get_tool_server, &request.base, &response, err) < 0)
        return -1;
    if (!call->json && response->server) {
        pd_auto(json_t) json_t *settings = message_json(&response->server->base);
        print_indented("", settings);
    }
    return 0;
}

static int delete_one(const cli_call *call, client *api, const char *name, pd_error *err)
{
    Paddock__V1__DeleteToolServerRequest request = PADDOCK__V1__DELETE_TOOL_SERVER_REQUEST__INIT;
    request.tool_server = (char *)name;
    return client_call(api, &pd_method_delete_tool_server, &request.base, call->arena, NULL, err);
}

static int delete_servers(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command tool_set_server_command = {
    .name = "tool set-server",
    .summary = "Register an MCP server, or replace its settings",
    .details =
        "A command speaks MCP on stdin and stdout, and runs in a sandbox of its own. Sandboxes\n"
        "get the tools that their policies allow, as with --tool NAME.",
    .operands = "NAME [-- COMMAND...]",
    .example =
        "paddock tool set-server docs --url https://example.com/mcp -H 'Authorization=Bearer "
        "${secrets.DOCS}'",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {{add_options}},
    .settings_size = sizeof(add_settings),
    .run = add_server,
};

const cli_command tool_list_servers_command = {
    .name = "tool list-servers",
    .summary = "List the registered MCP servers",
    .example = "paddock tool list-servers",
    .run = list_servers,
};

const cli_command tool_refresh_command = {
    .name = "tool refresh",
    .summary = "Have a server list its tools now, and hold those that are new or changed",
    .operands = "SERVER",
    .example = "paddock tool refresh git",
    .min_operands = 1,
    .max_operands = 1,
    .run = refresh_server,
};

const cli_command tool_delete_server_command = {
    .name = "tool delete-server",
    .summary = "Remove servers, with their tools and their sandboxes",
    .operands = "SERVER...",
    .example = "paddock tool delete-server git",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = delete_servers,
};
