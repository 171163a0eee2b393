#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/fleet/public_tls.h"

static int run_env(cli_call *call, pd_error *err)
{
    fleet f;
    if (fleet_open(&f, call->state_dir, call->arena, err) < 0 || fleet_require_api(&f, err) < 0)
        return -1;
    const char *key = local_operator_key(&f, err);
    if (!key)
        return -1;
    const char *url = fleet_url(&f);
    /* An E2B SDK turns to E2B's cloud for each address that is not set. */
    const cli_pair variables[] = {
        {"PADDOCK_URL", url},
        {"PADDOCK_API_KEY", key},
        {"PADDOCK_DOMAIN", public_domain(&f)},
        {"PADDOCK_CA_FILE", public_ca_path(&f)},
        {"E2B_API_URL", url},
        {"E2B_SANDBOX_URL", url},
        {"E2B_VOLUME_API_URL", url},
        {"E2B_DOMAIN", public_domain(&f)},
        {"E2B_API_KEY", key},
    };

    pd_auto(json_t) json_t *object = json_object();
    pd_autobuffer pd_buffer script = {0};
    for (size_t i = 0; i < PD_COUNT(variables); i++) {
        json_object_set_new(object, variables[i].key, cli_json_text(variables[i].value));
        pd_buffer_printf(&script, "export %s=", variables[i].key);
        cli_shell_quote(&script, variables[i].value);
        pd_buffer_append_text(&script, "\n");
    }
    if (call->json)
        cli_print_json(stdout, pd_take(object));
    else
        printf("%sunset E2B_DEBUG E2B_ACCESS_TOKEN\n", pd_buffer_text(&script));
    return 0;
}

const cli_command env_command = {
    .name = "env",
    .summary = "Print the variables that point the CLI and the SDKs at the local fleet",
    .details =
        "The key is the operator's, which may do anything. 'paddock key create' makes lesser\n"
        "ones. Sandboxes' ports are at https://PORT-ID.$PADDOCK_DOMAIN, under a certificate from\n"
        "the authority in $PADDOCK_CA_FILE.",
    .example = "eval \"$(sudo paddock env)\"",
    .run = run_env,
};
