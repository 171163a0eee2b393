/* `host list` and `host clear-cache`. */
#include "cli/commands.h"
#include "cli/client/hosts.h"

static int run_list(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    host_list hosts;
    if (client_open(&api, call, err) < 0 || list_hosts(&api, call->arena, &hosts, err) < 0)
        return -1;
    if (call->json)
        print_messages_json("hosts", hosts.items, hosts.count);
    else
        print_hosts(&hosts);
    return 0;
}

static int run_clear_cache(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 || clear_host_cache(&api, call->operands[0], err) < 0)
        return -1;
    if (call->json)
        cli_print_json(stdout, json_object());
    return 0;
}

const cli_command host_list_command = {
    .name = "host list",
    .summary = "List the machines that run sandboxes",
    .example = "paddock host list",
    .run = run_list,
};

const cli_command host_clear_cache_command = {
    .name = "host clear-cache",
    .summary = "Have a host drop its copies of the snapshots that it is not using",
    .operands = "HOST",
    .example = "paddock host clear-cache host-1",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_clear_cache,
};
