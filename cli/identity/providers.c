/* The command `provider`. */
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "cli/frame/input.h"
#include "cli/identity/provider_file.h"
#include "common/base/text.h"
#include "common/token/jwk.h"
#include "paddock/v1/identity.methods.h"

typedef struct provider_settings {
    const char *jwks_file;
} provider_settings;

static const cli_option set_options[] = {
    {"--jwks", "FILE", CLI_TEXT, offsetof(provider_settings, jwks_file),
     "Its public keys, if the scheduler cannot reach it (default: by discovery)"},
    {0},
};

static int read_provider(const cli_call *call, Paddock__V1__Provider **provider, pd_error *err)
{
    const provider_settings *settings = call->settings;
    const char *path = call->operands[1];
    pd_autobuffer pd_buffer text = {0};
    if (read_input(path, PD_MAX_JWKS_BYTES, &text, err) < 0)
        return -1;
    if (!(*provider = parse_provider_file(pd_buffer_text(&text), text.length, call->arena, err)))
        return pd_wrap(err, "%s", path);
    (*provider)->name = call->operands[0];
    if (!settings->jwks_file)
        return 0;
    char *jwks = read_input_text(settings->jwks_file, PD_MAX_JWKS_BYTES, call->arena, err);
    if (!jwks)
        return -1;
    (*provider)->jwks = jwks;
    return *jwks ? 0 : pd_fail(err, PD_INVALID_ARGUMENT, "%s is empty", settings->jwks_file);
}

static int run_set(cli_call *call, pd_error *err)
{
    Paddock__V1__SetProviderRequest request = PADDOCK__V1__SET_PROVIDER_REQUEST__INIT;
    if (read_provider(call, &request.provider, err) < 0)
        return -1;
    return client_command(call, "Reading the provider's keys", &pd_method_set_provider,
                          &request.base, NULL, err);
}

static const char *fixed_or_claim(const char *fixed, const char *claim, pd_arena *arena)
{
    return *claim ? pd_arena_format(arena, "<%s>", claim) : fixed;
}

static void print_provider(const Paddock__V1__Provider *provider, pd_arena *arena)
{
    cli_line(stdout, "%s: %s, for %s%s", provider->name, provider->issuer,
             format_list(arena, provider->audiences, provider->n_audiences),
             *provider->jwks ? ", with fixed keys" : "");
    if (provider->console)
        cli_line(stdout, "The console signs in as %s, with the scopes %s.",
                 provider->console->client_id, provider->console->scopes);
    cli_autotable cli_table table = {.columns = 5};
    CLI_ROW(&table, "TENANT", "ROLE", "OWNER", "LIFETIME", "CLAIMS");
    for (size_t i = 0; i < provider->n_rules; i++) {
        const Paddock__V1__SignInRule *rule = provider->rules[i];
        CLI_ROW(&table, fixed_or_claim(rule->tenant, rule->tenant_claim, arena),
                format_enum(role_names, rule->role),
                fixed_or_claim(rule->owner, rule->owner_claim, arena),
                format_duration(arena, pd_duration_ms(rule->max_lifetime)),
                format_map(arena, PD_STRING_MAP(rule, claims)));
    }
    cli_table_print(&table, stdout);
}

static int run_list(cli_call *call, pd_error *err)
{
    Paddock__V1__ListProvidersRequest request = PADDOCK__V1__LIST_PROVIDERS_REQUEST__INIT;
    Paddock__V1__ListProvidersResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_list_providers, &request.base, &response, err) < 0)
        return -1;
    for (size_t i = 0; !call->json && i < response->n_providers; i++) {
        fputs(i ? "\n" : "", stdout);
        print_provider(response->providers[i], call->arena);
    }
    return 0;
}

static int run_delete(cli_call *call, pd_error *err)
{
    Paddock__V1__DeleteProviderRequest request = PADDOCK__V1__DELETE_PROVIDER_REQUEST__INIT;
    request.name = call->operands[0];
    return client_command(call, NULL, &pd_method_delete_provider, &request.base, NULL, err);
}

const cli_command provider_set_command = {
    .name = "provider set",
    .summary = "Let an OpenID Connect provider's users sign in, as its file's rules say",
    .details =
        "The file, or - for stdin, has the issuer, its audiences and the rules, in YAML or JSON.\n"
        "A change revokes all keys that have come from the provider's tokens.",
    .operands = "NAME FILE",
    .example = "paddock provider set okta okta.yaml",
    .min_operands = 2,
    .max_operands = 2,
    .groups = {{set_options}},
    .settings_size = sizeof(provider_settings),
    .run = run_set,
};

const cli_command provider_list_command = {
    .name = "provider list",
    .summary = "List the providers, with their rules",
    .example = "paddock provider list",
    .run = run_list,
};

const cli_command provider_delete_command = {
    .name = "provider delete",
    .summary = "Delete a provider, and revoke all keys that have come from its tokens",
    .operands = "NAME",
    .example = "paddock provider delete okta",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_delete,
};
