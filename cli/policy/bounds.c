#include "cli/policy/bounds.h"

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/sandboxes.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/policy/append.h"
#include "cli/policy/options.h"
#include "cli/policy/target.h"
#include "common/base/text.h"
#include "common/policy/policy.h"
#include "paddock/v1/network.methods.h"

/* In the order of paddock.v1.CeilingKind, from CEILING_KIND_INSTALLATION on. */
static const char *const kind_names[] = {"installation", "operator", "tenant", NULL};

typedef struct bounds_settings {
    const char *tenant;
    cli_number kind;
    policy_spec policy;
    cli_list open;
    cli_pairs static_hosts;
    cli_number connections, connection_rate, bandwidth;
    bool add, clear;
} bounds_settings;

static const cli_option tenant_option[] = {
    {"--tenant", "TENANT", CLI_TEXT, offsetof(bounds_settings, tenant),
     "Its name or id (default: your own)"},
    {0},
};

static const cli_option kind_option[] = {
    {"--kind", "KIND", CLI_CHOICE, offsetof(bounds_settings, kind),
     "tenant (the default), operator, or installation for all tenants", .choices = kind_names},
    {0},
};

static const cli_option grant_options[] = {
    {"--open", "CIDR[:PORTS]", CLI_LIST, offsetof(bounds_settings, open),
     "Open a part of the closed ranges; may be repeated"},
    {"--static-host", "NAME=ADDR", CLI_PAIRS, offsetof(bounds_settings, static_hosts),
     "Give a name this address; may be repeated"},
    {"--connections", "N", CLI_NUMBER, offsetof(bounds_settings, connections),
     "Open connections of each sandbox", .max = UINT32_MAX},
    {"--connections-per-second", "N", CLI_NUMBER, offsetof(bounds_settings, connection_rate),
     "Its new connections and DNS queries a second", .max = UINT32_MAX},
    {"--bandwidth", "SIZE", CLI_MEBIBYTES, offsetof(bounds_settings, bandwidth),
     "Its traffic a second, each way, as in 50M", .max = UINT32_MAX},
    {"--add", NULL, CLI_FLAG, offsetof(bounds_settings, add), "Keep the rest of the present grant"},
    {"--clear", NULL, CLI_FLAG, offsetof(bounds_settings, clear), "Grant nothing"},
    {0},
};

static void print_grant(const Paddock__V1__NetworkGrant *grant, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 2};
    for (size_t i = 0; i < grant->n_open_ranges; i++) {
        const Paddock__V1__OpenRange *range = grant->open_ranges[i];
        const char *ports = format_list(arena, range->ports, range->n_ports);
        CLI_ROW(&table, "open",
                pd_arena_format(arena, "%s%s%s", range->cidr, *ports ? ":" : "", ports));
    }
    for (size_t i = 0; i < grant->n_static_hosts; i++)
        CLI_ROW(&table, "static host",
                pd_arena_format(arena, "%s=%s", grant->static_hosts[i]->key,
                                grant->static_hosts[i]->value));
    const Paddock__V1__EgressLimits *limits = grant->limits;
    if (limits && limits->connections)
        CLI_ROW(&table, "connections", pd_arena_format(arena, "%u", limits->connections));
    if (limits && limits->connections_per_second)
        CLI_ROW(&table, "connection rate",
                pd_arena_format(arena, "%u/s", limits->connections_per_second));
    if (limits && limits->bytes_per_second)
        CLI_ROW(&table, "bandwidth",
                pd_arena_format(arena, "%s/s", format_bytes(arena, limits->bytes_per_second)));
    puts(table.count ? "# The grant" : "# No grant");
    cli_table_print(&table, stdout);
}

void print_bounds(Paddock__V1__Ceiling *const *ceilings, size_t count,
                  const Paddock__V1__NetworkGrant *grant, pd_arena *arena)
{
    if (count == 0)
        puts("# No ceiling");
    for (size_t i = 0; i < count; i++) {
        printf("# The %s ceiling\n",
               ceilings[i]->kind == PADDOCK__V1__CEILING_KIND__CEILING_KIND_CHAIN
                   ? "chain's"
                   : format_enum(kind_names, ceilings[i]->kind));
        print_policy(ceilings[i]->policy);
        putchar('\n');
    }
    print_grant(grant ? grant : &(Paddock__V1__NetworkGrant){0}, arena);
}

static int fetch_bounds(const cli_call *call, Paddock__V1__GetTenantNetworkResponse **response,
                        pd_error *err)
{
    const bounds_settings *settings = call->settings;
    Paddock__V1__GetTenantNetworkRequest request = PADDOCK__V1__GET_TENANT_NETWORK_REQUEST__INIT;
    request.tenant = (char *)settings->tenant;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return -1;
    return client_call(&api, &pd_method_get_tenant_network, &request.base, call->arena, response,
                       err);
}

static int show_tenant(cli_call *call, pd_error *err)
{
    Paddock__V1__GetTenantNetworkResponse *bounds = NULL;
    if (fetch_bounds(call, &bounds, err) < 0)
        return -1;
    if (call->json)
        cli_print_json(stdout, message_json(&bounds->base));
    else
        print_bounds(bounds->ceilings, bounds->n_ceilings, bounds->grant, call->arena);
    return 0;
}

static int change_ceiling(cli_call *call, Paddock__V1__NetworkPolicy *policy, pd_error *err)
{
    const bounds_settings *settings = call->settings;
    Paddock__V1__Ceiling ceiling = PADDOCK__V1__CEILING__INIT;
    ceiling.policy = policy;
    ceiling.kind = settings->kind.given
                       ? PADDOCK__V1__CEILING_KIND__CEILING_KIND_INSTALLATION + settings->kind.value
                       : PADDOCK__V1__CEILING_KIND__CEILING_KIND_TENANT;
    if (settings->tenant && ceiling.kind == PADDOCK__V1__CEILING_KIND__CEILING_KIND_INSTALLATION)
        return cli_misuse(call,
                          "the installation's ceiling is over all tenants; for one, give "
                          "--kind operator",
                          err);
    Paddock__V1__SetCeilingRequest request = PADDOCK__V1__SET_CEILING_REQUEST__INIT;
    request.tenant = (char *)settings->tenant;
    request.ceiling = &ceiling;
    return client_command(call, WAITING_FOR_HOSTS, &pd_method_set_ceiling, &request.base, NULL,
                          err);
}

static int set_ceiling(cli_call *call, pd_error *err)
{
    bounds_settings *settings = call->settings;
    settings->policy.file = call->operands[0];
    if (!settings->policy.file && !settings->policy.allow.count)
        return cli_misuse(call, "give a policy file, or --allow", err);
    Paddock__V1__NetworkPolicy *policy =
        describe_policy(&settings->policy, FILE_OF_CEILING, NULL, call->arena, err);
    return policy ? change_ceiling(call, policy, err) : -1;
}

static int delete_ceiling(cli_call *call, pd_error *err)
{
    return change_ceiling(call, NULL, err);
}

static int add_open_range(Paddock__V1__NetworkGrant *grant, const char *text, pd_arena *arena,
                          pd_error *err)
{
    target t;
    if (parse_target(text, arena, &t, err) < 0)
        return -1;
    if (!t.cidr || t.protocol || t.path)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "give an address or a range, as in 10.1.0.0/16 or 10.1.2.3:5432");
    Paddock__V1__OpenRange *range = pd_message_new(arena, &paddock__v1__open_range__descriptor);
    range->cidr = t.cidr;
    if (t.ports)
        APPEND(range, ports, t.ports, arena);
    APPEND(grant, open_ranges, range, arena);
    return 0;
}

/* A name that is given again gets its new address. */
static int add_static_hosts(Paddock__V1__NetworkGrant *grant, cli_pairs hosts, pd_arena *arena,
                            pd_error *err)
{
    pd_string_map before = PD_STRING_MAP(grant, static_hosts);
    grant->n_static_hosts = 0;
    put_pairs(&grant->base, "static_hosts", hosts, arena);
    if (pd_network_grant_normalize(grant, arena, err) < 0)
        return -1;
    for (size_t i = 0; i < before.count; i++)
        if (!pd_string_map_get(PD_STRING_MAP(grant, static_hosts), before.pairs[i]->key))
            pd_message_put(&grant->base, "static_hosts", before.pairs[i]->key,
                           before.pairs[i]->value, arena);
    return 0;
}

static int describe_grant(const bounds_settings *settings, Paddock__V1__NetworkGrant *grant,
                          pd_arena *arena, pd_error *err)
{
    for (size_t i = 0; i < settings->open.count; i++)
        if (add_open_range(grant, settings->open.items[i], arena, err) < 0)
            return pd_wrap(err, "--open");
    if (!grant->limits)
        grant->limits = pd_message_new(arena, &paddock__v1__egress_limits__descriptor);
    if (settings->connections.given)
        grant->limits->connections = (uint32_t)settings->connections.value;
    if (settings->connection_rate.given)
        grant->limits->connections_per_second = (uint32_t)settings->connection_rate.value;
    if (settings->bandwidth.given)
        grant->limits->bytes_per_second = settings->bandwidth.value * PD_MIB;
    return add_static_hosts(grant, settings->static_hosts, arena, err);
}

static int set_grant(cli_call *call, pd_error *err)
{
    const bounds_settings *settings = call->settings;
    bool grants = settings->open.count || settings->static_hosts.count ||
                  settings->connections.given || settings->connection_rate.given ||
                  settings->bandwidth.given;
    if (grants == settings->clear || (settings->clear && settings->add))
        return cli_misuse(
            call, "name what to grant, as in --open 10.1.0.0/16, or give --clear alone", err);
    Paddock__V1__GetTenantNetworkResponse *present = NULL;
    if (settings->add && fetch_bounds(call, &present, err) < 0)
        return -1;
    Paddock__V1__SetNetworkGrantRequest request = PADDOCK__V1__SET_NETWORK_GRANT_REQUEST__INIT;
    request.tenant = (char *)settings->tenant;
    request.grant = present && present->grant
                        ? present->grant
                        : pd_message_new(call->arena, &paddock__v1__network_grant__descriptor);
    if (describe_grant(settings, request.grant, call->arena, err) < 0)
        return -1;
    return client_command(call, WAITING_FOR_HOSTS, &pd_method_set_network_grant, &request.base,
                          NULL, err);
}

const cli_command policy_show_tenant_command = {
    .name = "policy show-tenant",
    .summary = "Show the ceilings and the grant that bound a tenant's sandboxes",
    .example = "paddock policy show-tenant --tenant acme",
    .groups = {{tenant_option}},
    .settings_size = sizeof(bounds_settings),
    .run = show_tenant,
};

const cli_command policy_set_ceiling_command = {
    .name = "policy set-ceiling",
    .summary = "Set a policy that the traffic of every sandbox below it must pass too",
    .details = "A tenant's admin sets the kind 'tenant', and only an operator the other two.",
    .operands = "[FILE]",
    .example = "paddock policy set-ceiling ceiling.yaml --kind operator --tenant acme",
    .max_operands = 1,
    .groups = {{allow_option, offsetof(bounds_settings, policy)}, {kind_option}, {tenant_option}},
    .settings_size = sizeof(bounds_settings),
    .run = set_ceiling,
};

const cli_command policy_delete_ceiling_command = {
    .name = "policy delete-ceiling",
    .summary = "Remove a ceiling",
    .example = "paddock policy delete-ceiling --kind operator --tenant acme",
    .groups = {{kind_option}, {tenant_option}},
    .settings_size = sizeof(bounds_settings),
    .run = delete_ceiling,
};

const cli_command policy_set_grant_command = {
    .name = "policy set-grant",
    .summary = "Open private ranges to a tenant, and set its static hosts and limits",
    .details =
        "It replaces the present grant, unless --add is given. A sandbox's policy must still\n"
        "allow the traffic. A limit of 0 means the host's default.",
    .example = "paddock policy set-grant --tenant acme --add --open 10.1.2.3:5432",
    .groups = {{grant_options}, {tenant_option}},
    .settings_size = sizeof(bounds_settings),
    .run = set_grant,
};
