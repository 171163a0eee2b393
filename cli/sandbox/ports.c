/* `sandbox ports`. */
#include "cli/client/sandboxes.h"
#include "cli/commands.h"
#include "common/message/message.h"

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
