/* The command `login`. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/frame/input.h"
#include "cli/identity/device_flow.h"
#include "common/base/text.h"
#include "common/chain/chain.h"
#include "common/token/token.h"
#include "paddock/v1/identity.methods.h"

typedef struct login_settings {
    device_flow flow;
    const char *token_file;
    const char *tenant;
    cli_number lifetime;
} login_settings;

#define AT(member) offsetof(login_settings, member)

static const cli_option login_options[] = {
    {"--issuer", "URL", CLI_TEXT, AT(flow.issuer), "The provider at which you sign in"},
    {"--client-id", "ID", CLI_TEXT, AT(flow.client_id), "What that calls Paddock"},
    {"--scopes", "TEXT", CLI_TEXT, AT(flow.scopes),
     "To ask it for (default: openid email profile)"},
    {"--token-file", "FILE", CLI_TEXT, AT(token_file),
     "In place of those: a token that you have, or - for stdin"},
    {"--tenant", "NAME", CLI_TEXT, AT(tenant), "If you belong to several (default: the first)"},
    {"--lifetime", "TIME", CLI_DURATION, AT(lifetime),
     "How long the key lasts (default: as long as the operator allows)", .min = 1},
    {0},
};

static const char *read_token(const char *path, pd_arena *arena, pd_error *err)
{
    const char *token = read_input_text(path, PD_MAX_TOKEN_LENGTH, arena, err);
    if (!token)
        return NULL;
    token += strspn(token, " \t\r\n");
    size_t length = 0;
    while (isgraph((unsigned char)token[length]))
        length++;
    if (!strchr(token, '.') || token[length + strspn(token + length, " \t\r\n")]) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "%s must hold one JWT, and nothing else", path);
        return NULL;
    }
    return pd_arena_copy(arena, token, length);
}

static const char *find_url(const cli_call *call, pd_error *err)
{
    const char *url = call->state_dir ? NULL : getenv("PADDOCK_URL");
    if (!pd_text_empty(url))
        return url;
    fleet f;
    if (fleet_open(&f, call->state_dir, call->arena, err) == 0 && fleet_require_api(&f, err) == 0)
        return fleet_url(&f);
    pd_error_prefix(err, "PADDOCK_URL is not set");
    return NULL;
}

static void print_exports(const Paddock__V1__SignInResponse *response, pd_arena *arena)
{
    const Paddock__V1__Key *key = response->key;
    if (key)
        cli_progress("Signed in as %s, with the role %s, until %s.",
                     pd_chain_text(key->chain, arena), format_enum(role_names, key->role),
                     format_time(arena, key->expire_time));
    pd_autobuffer pd_buffer secret = {0};
    cli_shell_quote(&secret, response->secret);
    cli_line(stdout, "export PADDOCK_API_KEY=%s", pd_buffer_text(&secret));
    cli_line(stdout, "export E2B_API_KEY=%s", pd_buffer_text(&secret));
}

static int sign_in(cli_call *call, const char *url, const char *token, pd_error *err)
{
    const login_settings *settings = call->settings;
    pd_arena *arena = call->arena;
    const char *ca_file = getenv("PADDOCK_CA_FILE");
    if (settings->tenant)
        token = pd_arena_format(arena, "%s/%s", settings->tenant, token);
    Paddock__V1__SignInRequest request = PADDOCK__V1__SIGN_IN_REQUEST__INIT;
    request.lifetime = optional_duration(arena, settings->lifetime);
    Paddock__V1__SignInResponse *response = NULL;
    cli_autoclient client api = {0};
    if (client_open_url(&api, url, token, pd_text_empty(ca_file) ? NULL : ca_file, arena, err) <
            0 ||
        client_call(&api, &pd_method_sign_in, &request.base, arena, &response, err) < 0)
        return -1;
    if (call->json)
        cli_print_json(stdout, message_json(&response->base));
    else
        print_exports(response, arena);
    return 0;
}

static int run_login(cli_call *call, pd_error *err)
{
    const login_settings *settings = call->settings;
    const device_flow *flow = &settings->flow;
    if (settings->token_file ? flow->issuer || flow->client_id || flow->scopes
                             : !flow->issuer || !flow->client_id)
        return cli_misuse(call, "give either --issuer and --client-id, or --token-file", err);
    const char *url = find_url(call, err);
    if (!url)
        return -1;
    const char *token = settings->token_file ? read_token(settings->token_file, call->arena, err)
                                             : device_flow_run(flow, call->arena, err);
    return token ? sign_in(call, url, token, err) : -1;
}

const cli_command login_command = {
    .name = "login",
    .summary = "Sign in with your OpenID Connect provider, and print a key's variables",
    .details =
        "It names a page to open in any browser. If the provider wants a client secret, put\n"
        "that in $PADDOCK_CLIENT_SECRET. A CI job gives the token that it has instead.",
    .example = "eval \"$(paddock login --issuer https://login.example.com --client-id paddock)\"",
    .groups = {{login_options}},
    .settings_size = sizeof(login_settings),
    .run = run_login,
};
