/* The command `issuer`. */
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "paddock/v1/identity.methods.h"

typedef struct issuer_settings {
    bool jwks;
    bool revoke;
} issuer_settings;

static const cli_option show_options[] = {
    {"--jwks", NULL, CLI_FLAG, offsetof(issuer_settings, jwks),
     "Print only its public keys, for a service that cannot fetch them"},
    {0},
};

static const cli_option rotate_options[] = {
    {"--revoke", NULL, CLI_FLAG, offsetof(issuer_settings, revoke),
     "Withdraw the old keys now, and not after 10 minutes"},
    {0},
};

static int print_issuer(const cli_call *call, const Paddock__V1__Issuer *issuer, pd_error *err)
{
    const issuer_settings *settings = call->settings;
    if (!issuer)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no issuer");
    if (call->json)
        return 0;
    if (settings->jwks) {
        cli_line(stdout, "%s", issuer->jwks);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "issuer", issuer->url);
    CLI_ROW(&table, "keys", issuer->jwks_url);
    CLI_ROW(&table, "trust domain", issuer->trust_domain);
    CLI_ROW(&table, "signing key", issuer->key_id);
    CLI_ROW(&table, "created", format_time(call->arena, issuer->key_create_time));
    cli_table_print(&table, stdout);
    return 0;
}

static int run_show(cli_call *call, pd_error *err)
{
    Paddock__V1__GetIssuerRequest request = PADDOCK__V1__GET_ISSUER_REQUEST__INIT;
    Paddock__V1__GetIssuerResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_get_issuer, &request.base, &response, err) < 0)
        return -1;
    return print_issuer(call, response->issuer, err);
}

static int run_rotate(cli_call *call, pd_error *err)
{
    const issuer_settings *settings = call->settings;
    Paddock__V1__RotateIssuerKeyRequest request = PADDOCK__V1__ROTATE_ISSUER_KEY_REQUEST__INIT;
    request.revoke = settings->revoke;
    Paddock__V1__RotateIssuerKeyResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_rotate_issuer_key, &request.base, &response, err) < 0)
        return -1;
    return print_issuer(call, response->issuer, err);
}

const cli_command issuer_show_command = {
    .name = "issuer show",
    .summary = "Show how an outside service verifies your sandboxes' identity tokens",
    .example = "paddock issuer show",
    .groups = {{show_options}},
    .settings_size = sizeof(issuer_settings),
    .run = run_show,
};

const cli_command issuer_rotate_command = {
    .name = "issuer rotate",
    .summary = "Sign your sandboxes' identity tokens with a new key",
    .example = "paddock issuer rotate",
    .groups = {{rotate_options}},
    .settings_size = sizeof(issuer_settings),
    .run = run_rotate,
};
