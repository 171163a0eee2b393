/* The command `sandbox url`. */
#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/port/mapping.h"
#include "common/message/time.h"
#include "paddock/v1/ports.methods.h"

typedef struct url_settings {
    cli_number lifetime;
    bool all_ports;
    bool token;
} url_settings;

static const cli_option url_options[] = {
    {"--lifetime", "TIME", CLI_DURATION, offsetof(url_settings, lifetime),
     "How long the token holds, as in 2h (default: while the sandbox exists)", .min = 1},
    {"--all-ports", NULL, CLI_FLAG, offsetof(url_settings, all_ports),
     "Let the token open every port of the sandbox"},
    {"--token", NULL, CLI_FLAG, offsetof(url_settings, token),
     "Print only the token, for the header Paddock-Port-Token"},
    {0},
};

static int run_url(cli_call *call, pd_error *err)
{
    const url_settings *settings = call->settings;
    Paddock__V1__GetPortUrlRequest request = PADDOCK__V1__GET_PORT_URL_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.all_ports = settings->all_ports;
    if (settings->lifetime.given)
        request.lifetime = pd_duration_new(call->arena, (int64_t)settings->lifetime.value);
    if (parse_port(call->operands[1], &request.port, err) < 0) {
        call->exit_code = CLI_EXIT_USAGE;
        return -1;
    }
    Paddock__V1__GetPortUrlResponse *response;
    if (client_command(call, NULL, &pd_method_get_port_url, &request.base, &response, err) < 0)
        return -1;
    const char *link = response->public_ ? response->url : response->browser_url;
    if (!call->json)
        cli_line(stdout, "%s", settings->token ? response->token : link);
    return 0;
}

const cli_command sandbox_url_command = {
    .name = "sandbox url",
    .summary = "Print the URL of a web server in a sandbox",
    .details = "Unless the port is public, the URL holds a token that opens it to whoever has the\n"
               "link. 'paddock sandbox ports' makes ports public, and revokes tokens.",
    .operands = "SANDBOX PORT",
    .example = "paddock sandbox url \"$id\" 3000 --lifetime 8h",
    .min_operands = 2,
    .max_operands = 2,
    .groups = {{url_options}},
    .settings_size = sizeof(url_settings),
    .run = run_url,
};
