/* The commands `tenant` and `key`. */
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "common/chain/chain.h"
#include "paddock/v1/tenants.methods.h"

static const char *const switch_names[] = {"off", "on", NULL};

typedef struct tenant_settings {
    cli_number purge_on_delete;
} tenant_settings;

static const cli_option update_options[] = {
    {"--purge-on-delete", "on|off", CLI_CHOICE, offsetof(tenant_settings, purge_on_delete),
     "Whether deleting a sandbox always erases its history", .choices = switch_names},
    {0},
};

typedef struct key_settings {
    const char *tenant;
    const char *name;
    cli_number role;
    cli_number lifetime;
    const char *owner;
    bool all;
} key_settings;

static const cli_option tenant_option[] = {
    {"--tenant", "TENANT", CLI_TEXT, offsetof(key_settings, tenant),
     "Its name or id (default: your own)"},
    {0},
};

static const cli_option list_key_options[] = {
    {"--all", NULL, CLI_FLAG, offsetof(key_settings, all),
     "Also those of agents and of users who have signed in, each with its chain"},
    {0},
};

static const cli_option new_key_options[] = {
    {"--name", "TEXT", CLI_TEXT, offsetof(key_settings, name), "What the key is for"},
    {"--role", "ROLE", CLI_CHOICE, offsetof(key_settings, role),
     "read-only, member (the default), approver, admin or operator", .choices = role_names},
    {"--lifetime", "TIME", CLI_DURATION, offsetof(key_settings, lifetime),
     "How long it lasts, as in 12h or 90d (default: as long as your own)", .min = 1},
    {"--owner", "NAME", CLI_TEXT, offsetof(key_settings, owner),
     "Who owns the sandboxes and secrets that it makes (default: the tenant)"},
    {0},
};

static int create_tenant(cli_call *call, pd_error *err)
{
    Paddock__V1__CreateTenantRequest request = PADDOCK__V1__CREATE_TENANT_REQUEST__INIT;
    request.name = call->operands[0];
    if (client_command(call, NULL, &pd_method_create_tenant, &request.base, NULL, err) < 0)
        return -1;
    cli_progress("Created the tenant. Give it a key: paddock key create --tenant %s", request.name);
    return 0;
}

static int list_tenants(cli_call *call, pd_error *err)
{
    Paddock__V1__ListTenantsRequest request = PADDOCK__V1__LIST_TENANTS_REQUEST__INIT;
    cli_autoclient client api = {0};
    Paddock__V1__Tenant **tenants;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_tenants, &request.base, call->arena, &tenants, &count,
                    err) < 0)
        return -1;
    if (call->json) {
        print_messages_json("tenants", tenants, count);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 4};
    CLI_ROW(&table, "NAME", "ID", "CREATED", "PURGE ON DELETE");
    for (size_t i = 0; i < count; i++)
        CLI_ROW(&table, tenants[i]->name, tenants[i]->id,
                format_time(call->arena, tenants[i]->create_time),
                switch_names[tenants[i]->purge_on_delete != 0]);
    cli_table_print(&table, stdout);
    return 0;
}

static int update_tenant(cli_call *call, pd_error *err)
{
    const tenant_settings *settings = call->settings;
    if (!settings->purge_on_delete.given)
        return cli_misuse(call, "name the setting to change, as in --purge-on-delete on", err);
    Google__Protobuf__BoolValue purge = GOOGLE__PROTOBUF__BOOL_VALUE__INIT;
    purge.value = settings->purge_on_delete.value != 0;
    Paddock__V1__UpdateTenantRequest request = PADDOCK__V1__UPDATE_TENANT_REQUEST__INIT;
    request.tenant = call->operands[0];
    request.purge_on_delete = &purge;
    return client_command(call, NULL, &pd_method_update_tenant, &request.base, NULL, err);
}

static int delete_tenant(cli_call *call, pd_error *err)
{
    Paddock__V1__DeleteTenantRequest request = PADDOCK__V1__DELETE_TENANT_REQUEST__INIT;
    request.tenant = call->operands[0];
    return client_command(call, "Deleting the tenant's sandboxes and snapshots",
                          &pd_method_delete_tenant, &request.base, NULL, err);
}

static int create_key(cli_call *call, pd_error *err)
{
    const key_settings *settings = call->settings;
    Paddock__V1__CreateKeyRequest request = PADDOCK__V1__CREATE_KEY_REQUEST__INIT;
    request.tenant = (char *)settings->tenant;
    request.name = (char *)settings->name;
    request.owner = (char *)settings->owner;
    request.lifetime = optional_duration(call->arena, settings->lifetime);
    if (settings->role.given)
        request.role = PADDOCK__V1__ROLE__ROLE_READ_ONLY + settings->role.value;
    Paddock__V1__CreateKeyResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_create_key, &request.base, &response, err) < 0)
        return -1;
    cli_progress("Created the key %s. Its secret is shown this once:",
                 response->key ? response->key->id : "");
    if (!call->json)
        cli_line(stdout, "%s", response->secret);
    return 0;
}

static int list_keys(cli_call *call, pd_error *err)
{
    const key_settings *settings = call->settings;
    Paddock__V1__ListKeysRequest request = PADDOCK__V1__LIST_KEYS_REQUEST__INIT;
    request.tenant = (char *)settings->tenant;
    request.all = settings->all;
    cli_autoclient client api = {0};
    Paddock__V1__Key **keys;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_keys, &request.base, call->arena, &keys, &count, err) < 0)
        return -1;
    if (call->json) {
        print_messages_json("keys", keys, count);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 7};
    CLI_ROW(&table, "ID", "ROLE", "PREFIX", "CREATED", "EXPIRES", "OWNER",
            settings->all ? "CHAIN" : "NAME");
    for (size_t i = 0; i < count; i++)
        CLI_ROW(&table, keys[i]->id, format_enum(role_names, keys[i]->role), keys[i]->prefix,
                format_time(call->arena, keys[i]->create_time),
                format_time(call->arena, keys[i]->expire_time), keys[i]->owner,
                settings->all ? pd_chain_text(keys[i]->chain, call->arena) : keys[i]->name);
    cli_table_print(&table, stdout);
    return 0;
}

static int revoke_key(cli_call *call, pd_error *err)
{
    Paddock__V1__RevokeKeyRequest request = PADDOCK__V1__REVOKE_KEY_REQUEST__INIT;
    request.key_id = call->operands[0];
    return client_command(call, NULL, &pd_method_revoke_key, &request.base, NULL, err);
}

const cli_command tenant_create_command = {
    .name = "tenant create",
    .summary = "Create a tenant, which sees only its own sandboxes and keys",
    .operands = "NAME",
    .example = "paddock tenant create acme",
    .min_operands = 1,
    .max_operands = 1,
    .run = create_tenant,
};

const cli_command tenant_list_command = {
    .name = "tenant list",
    .summary = "List the tenants",
    .example = "paddock tenant list",
    .run = list_tenants,
};

const cli_command tenant_update_command = {
    .name = "tenant update",
    .summary = "Change the settings of a tenant, by default your own",
    .operands = "[TENANT]",
    .example = "paddock tenant update acme --purge-on-delete on",
    .max_operands = 1,
    .groups = {{update_options}},
    .settings_size = sizeof(tenant_settings),
    .run = update_tenant,
};

const cli_command tenant_delete_command = {
    .name = "tenant delete",
    .summary = "Delete a tenant with its keys, sandboxes and snapshots",
    .operands = "TENANT",
    .example = "paddock tenant delete acme",
    .min_operands = 1,
    .max_operands = 1,
    .run = delete_tenant,
};

const cli_command key_create_command = {
    .name = "key create",
    .summary = "Create an API key, and print its secret",
    .example = "paddock key create --tenant acme --name laptop --owner ada --lifetime 90d",
    .groups = {{tenant_option}, {new_key_options}},
    .settings_size = sizeof(key_settings),
    .run = create_key,
};

const cli_command key_list_command = {
    .name = "key list",
    .summary = "List a tenant's API keys",
    .example = "paddock key list --tenant acme",
    .groups = {{tenant_option}, {list_key_options}},
    .settings_size = sizeof(key_settings),
    .run = list_keys,
};

const cli_command key_revoke_command = {
    .name = "key revoke",
    .summary = "Revoke an API key, and all that were minted from it",
    .operands = "KEY_ID",
    .example = "paddock key revoke k3x9q0c7m1v5b8n2z4wd",
    .min_operands = 1,
    .max_operands = 1,
    .run = revoke_key,
};
