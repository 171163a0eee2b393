#include "cli/client/port_settings.h"

#include "cli/client/sandboxes.h"
#include "cli/commands.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/port/settings.h"

const cli_option ports_options[] = {
    {"--public-port", "PORT", CLI_LIST, offsetof(ports_spec, public_ports),
     "Open this port's URL without a token; may be repeated"},
    {"--all-ports-public", NULL, CLI_FLAG, offsetof(ports_spec, all_public),
     "Open every port's URL without a token, but the code interpreter's"},
    {"--tls-port", "PORT", CLI_LIST, offsetof(ports_spec, tls_ports),
     "The server on this port speaks TLS; may be repeated"},
    {"--host-header", "HOST", CLI_TEXT, offsetof(ports_spec, host_header),
     "What its servers get as Host, as in 'localhost:${PORT}'"},
    {0},
};

typedef struct change_spec {
    ports_spec ports;
    bool reset;
    bool revoke;
} change_spec;

static const cli_option change_options[] = {
    {"--reset", NULL, CLI_FLAG, offsetof(change_spec, reset),
     "First go back to the defaults, in which every port needs a token"},
    {"--revoke-tokens", NULL, CLI_FLAG, offsetof(change_spec, revoke),
     "Make all port tokens that were given so far useless"},
    {0},
};

static int add_ports(cli_list given, uint32_t **ports, size_t *count, pd_arena *arena,
                     pd_error *err)
{
    uint32_t *all = pd_arena_array(arena, *count + given.count, sizeof *all);
    for (size_t i = 0; i < *count; i++)
        all[i] = (*ports)[i];
    *ports = all;
    for (size_t i = 0; i < given.count; i++) {
        uint64_t port;
        if (pd_parse_unsigned(given.items[i], UINT16_MAX, &port, NULL) < 0 || port == 0)
            return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is no port; give a number from 1 to %d",
                           given.items[i], UINT16_MAX);
        size_t at = 0;
        while (at < *count && all[at] != port)
            at++;
        if (at == *count)
            all[(*count)++] = (uint32_t)port;
    }
    return 0;
}

int describe_ports(const ports_spec *spec, Paddock__V1__PortSettings *settings, pd_arena *arena,
                   pd_error *err)
{
    settings->all_public |= spec->all_public;
    if (spec->host_header)
        settings->host_header = (char *)spec->host_header;
    if (add_ports(spec->public_ports, &settings->public_ports, &settings->n_public_ports, arena,
                  err) < 0)
        return -1;
    return add_ports(spec->tls_ports, &settings->tls_ports, &settings->n_tls_ports, arena, err);
}

static const char *format_ports(const uint32_t *ports, size_t count, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        pd_buffer_printf(&text, "%s%u", i ? ", " : "", ports[i]);
    return count ? pd_arena_strdup(arena, pd_buffer_text(&text)) : "none";
}

static const char *all_ports(const Paddock__V1__PortSettings *settings)
{
    return pd_port_is_public(settings, PD_INTERPRETER_PORT) ? "all"
                                                            : "all but the code interpreter's";
}

void show_ports(cli_table *table, const Paddock__V1__PortSettings *settings, pd_arena *arena)
{
    CLI_ROW(table, "public ports",
            settings->all_public
                ? all_ports(settings)
                : format_ports(settings->public_ports, settings->n_public_ports, arena));
    if (settings->n_tls_ports)
        CLI_ROW(table, "TLS ports",
                format_ports(settings->tls_ports, settings->n_tls_ports, arena));
    if (*settings->host_header)
        CLI_ROW(table, "Host header", settings->host_header);
}

static bool changes(const change_spec *spec)
{
    const ports_spec *ports = &spec->ports;
    return spec->reset || spec->revoke || ports->all_public || ports->host_header ||
           ports->public_ports.count || ports->tls_ports.count;
}

static int change_ports(client *api, const change_spec *spec, Paddock__V1__Sandbox *sandbox,
                        pd_arena *arena, pd_error *err)
{
    uint32_t generation = sandbox->ports->token_generation + spec->revoke;
    if (spec->reset)
        paddock__v1__port_settings__init(sandbox->ports);
    sandbox->ports->token_generation = generation;
    Paddock__V1__SetPortSettingsRequest request = PADDOCK__V1__SET_PORT_SETTINGS_REQUEST__INIT;
    request.sandbox_id = sandbox->id;
    request.ports = sandbox->ports;
    if (describe_ports(&spec->ports, request.ports, arena, err) < 0)
        return -1;
    return client_call(api, &pd_method_set_port_settings, &request.base, arena, NULL, err);
}

static int run_ports(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    Paddock__V1__GetSandboxResponse *found;
    if (client_open(&api, call, err) < 0 ||
        !(found = get_sandbox(&api, call->operands[0], call->arena, err)))
        return -1;
    Paddock__V1__Sandbox *sandbox = found->sandbox;
    if (!sandbox->ports)
        sandbox->ports = pd_message_new(call->arena, &paddock__v1__port_settings__descriptor);
    if (changes(call->settings) &&
        change_ports(&api, call->settings, sandbox, call->arena, err) < 0)
        return -1;
    if (call->json) {
        cli_print_json(stdout, message_json(&sandbox->ports->base));
        return 0;
    }
    cli_autotable cli_table table = {.columns = 2};
    show_ports(&table, sandbox->ports, call->arena);
    cli_table_print(&table, stdout);
    return 0;
}

const cli_command sandbox_ports_command = {
    .name = "sandbox ports",
    .summary = "Show or change who may open a sandbox's port URLs",
    .operands = "SANDBOX",
    .example = "paddock sandbox ports \"$id\" --public-port 3000",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{ports_options, offsetof(change_spec, ports)}, {change_options}},
    .settings_size = sizeof(change_spec),
    .run = run_ports,
};
