/* The commands `key mint` and `key show`. */
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/identity/scope.h"
#include "common/chain/chain.h"
#include "paddock/v1/identity.methods.h"

/* The first two of role_names. */
static const char *const agent_roles[] = {"read-only", "member", NULL};

typedef struct mint_settings {
    const char *name;
    cli_number role;
    cli_number lifetime;
    scope_spec scope;
} mint_settings;

static const cli_option mint_options[] = {
    {"--name", "TEXT", CLI_TEXT, offsetof(mint_settings, name), "The agent's, for its chain"},
    {"--role", "ROLE", CLI_CHOICE, offsetof(mint_settings, role),
     "read-only or member (default: the higher that you have)", .choices = agent_roles},
    {"--lifetime", "TIME", CLI_DURATION, offsetof(mint_settings, lifetime),
     "How long it lasts, at most as long as your own (default: 1h)", .min = 1},
    {0},
};

static int run_mint(cli_call *call, pd_error *err)
{
    const mint_settings *settings = call->settings;
    Paddock__V1__MintKeyRequest request = PADDOCK__V1__MINT_KEY_REQUEST__INIT;
    request.name = (char *)settings->name;
    request.lifetime = optional_duration(call->arena, settings->lifetime);
    if (settings->role.given)
        request.role = PADDOCK__V1__ROLE__ROLE_READ_ONLY + settings->role.value;
    Paddock__V1__MintKeyResponse *response = NULL;
    if (!(request.scope = describe_scope(&settings->scope, call->arena, err)) ||
        client_command(call, NULL, &pd_method_mint_key, &request.base, &response, err) < 0)
        return -1;
    if (response->key)
        cli_progress("Minted the key %s, which expires %s. Its secret is shown this once:",
                     response->key->id, format_time(call->arena, response->key->expire_time));
    if (!call->json)
        cli_line(stdout, "%s", response->secret);
    return 0;
}

static void print_key(const Paddock__V1__Tenant *tenant, const Paddock__V1__Key *key,
                      pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "id", key->id);
    CLI_ROW(&table, "tenant", tenant->name);
    CLI_ROW(&table, "role", format_enum(role_names, key->role));
    if (*key->owner)
        CLI_ROW(&table, "owner", key->owner);
    CLI_ROW(&table, "expires", format_time(arena, key->expire_time));
    CLI_ROW(&table, "chain", pd_chain_text(key->chain, arena));
    if (key->scope)
        show_scope(&table, key->scope, arena);
    cli_table_print(&table, stdout);
    for (size_t i = 0; key->scope && i < key->scope->n_ceilings; i++) {
        printf("\n# Ceiling %zu of the chain\n", i + 1);
        print_policy(key->scope->ceilings[i]);
    }
}

static int run_show(cli_call *call, pd_error *err)
{
    Paddock__V1__GetIdentityRequest request = PADDOCK__V1__GET_IDENTITY_REQUEST__INIT;
    Paddock__V1__GetIdentityResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_get_identity, &request.base, &response, err) < 0)
        return -1;
    if (!response->tenant || !response->key)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no key");
    if (!call->json)
        print_key(response->tenant, response->key, call->arena);
    return 0;
}

const cli_command key_mint_command = {
    .name = "key mint",
    .summary = "Make a narrower, shorter-lived key for an agent, and print its secret",
    .details =
        "The agent uses only the sandboxes that it makes, and changes nothing else. They get only\n"
        "the secrets, volumes, tool servers and audiences that are named here.",
    .example = "paddock key mint --name reviewer --lifetime 30m --scope-allow github.com "
               "--scope-secret GH",
    .groups = {{mint_options}, {scope_options, offsetof(mint_settings, scope)}},
    .settings_size = sizeof(mint_settings),
    .run = run_mint,
};

const cli_command key_show_command = {
    .name = "key show",
    .summary = "Describe the key that you hold: its tenant, role, chain and scope",
    .example = "paddock key show",
    .run = run_show,
};
