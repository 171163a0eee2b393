/* The commands for join tokens. */
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "paddock/v1/hosts.methods.h"

typedef struct token_settings {
    cli_number uses;
    cli_number lifetime;
} token_settings;

static const cli_option token_options[] = {
    {"--uses", "N", CLI_NUMBER, offsetof(token_settings, uses),
     "How many hosts can join with it (default: 1)", .min = 1, .max = UINT32_MAX},
    {"--lifetime", "TIME", CLI_DURATION, offsetof(token_settings, lifetime),
     "How long it lasts (default: 1h)"},
    {0},
};

static int create_token(cli_call *call, pd_error *err)
{
    const token_settings *settings = call->settings;
    Paddock__V1__CreateJoinTokenRequest request = PADDOCK__V1__CREATE_JOIN_TOKEN_REQUEST__INIT;
    request.uses = (uint32_t)settings->uses.value;
    if (settings->lifetime.given)
        request.lifetime = pd_duration_new(call->arena, (int64_t)settings->lifetime.value);
    Paddock__V1__CreateJoinTokenResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_create_join_token, &request.base, &response, err) < 0)
        return -1;
    cli_progress("This is shown once. On the new machine, run: sudo paddock host join TOKEN");
    if (!call->json)
        cli_line(stdout, "%s", response->secret);
    return 0;
}

static int list_tokens(cli_call *call, pd_error *err)
{
    Paddock__V1__ListJoinTokensRequest request = PADDOCK__V1__LIST_JOIN_TOKENS_REQUEST__INIT;
    cli_autoclient client api = {0};
    Paddock__V1__JoinToken **tokens;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_join_tokens, &request.base, call->arena, &tokens, &count,
                    err) < 0)
        return -1;
    if (call->json) {
        print_messages_json("tokens", tokens, count);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 3};
    CLI_ROW(&table, "ID", "USES LEFT", "EXPIRES");
    for (size_t i = 0; i < count; i++)
        CLI_ROW(&table, tokens[i]->id, pd_arena_format(call->arena, "%u", tokens[i]->uses_left),
                format_time(call->arena, tokens[i]->expire_time));
    cli_table_print(&table, stdout);
    return 0;
}

static int revoke_token(cli_call *call, pd_error *err)
{
    Paddock__V1__RevokeJoinTokenRequest request = PADDOCK__V1__REVOKE_JOIN_TOKEN_REQUEST__INIT;
    request.token_id = call->operands[0];
    return client_command(call, NULL, &pd_method_revoke_join_token, &request.base, NULL, err);
}

const cli_command host_create_token_command = {
    .name = "host create-token",
    .summary = "Make a one-time token with which a machine joins the fleet",
    .example = "paddock host create-token --lifetime 10m",
    .groups = {{token_options}},
    .settings_size = sizeof(token_settings),
    .run = create_token,
};

const cli_command host_list_tokens_command = {
    .name = "host list-tokens",
    .summary = "List the join tokens that can still be used",
    .example = "paddock host list-tokens",
    .run = list_tokens,
};

const cli_command host_revoke_token_command = {
    .name = "host revoke-token",
    .summary = "Make a join token useless",
    .operands = "TOKEN_ID",
    .example = "paddock host revoke-token k3v9x2m4p7q1w8e5r6t0",
    .min_operands = 1,
    .max_operands = 1,
    .run = revoke_token,
};
