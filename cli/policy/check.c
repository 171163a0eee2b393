/* The command `policy check`. It sends nothing to the URL, and looks up no name. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/policy/effect.h"
#include "cli/policy/file.h"
#include "cli/policy/target.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/forms.h"
#include "common/policy/policy.h"

typedef struct check_settings {
    const char *method;
    const char *address;
    bool offline;
} check_settings;

static const cli_option check_options[] = {
    {"--method", "METHOD", CLI_TEXT, offsetof(check_settings, method),
     "The request's method (default: GET)", 'X'},
    {"--address", "ADDRESS", CLI_TEXT, offsetof(check_settings, address),
     "Judge as if the name resolved to this"},
    {"--offline", NULL, CLI_FLAG, offsetof(check_settings, offline),
     "Judge by the file alone, even if there is a fleet"},
    {0},
};

/* By pd_handling. */
static const char *const handling_names[] = {"relay", "check-name", "inspect"};
static const char *const handling_texts[] = {
    "relayed without inspection",
    "TLS only, unopened, with its server name checked",
    "HTTP only, with each request inspected",
};

static int read_address(const char *text, uint32_t *address, pd_error *err)
{
    pd_cidr cidr;
    if (pd_cidr_parse(text, &cidr, err) < 0)
        return -1;
    if (cidr.mask != UINT32_MAX || cidr.address == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give one address such as 192.0.2.7, not %s",
                       text);
    *address = cidr.address;
    return 0;
}

static int describe_request(const check_settings *settings, const target *t, pd_arena *arena,
                            pd_traffic *traffic, pd_error *err)
{
    /* Without a scheme, the port tells. */
    bool web = t->protocol ? t->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP
                           : t->path || settings->method || !pd_port_is_not_http(traffic->port);
    if (!web && settings->method)
        return pd_fail(err, PD_INVALID_ARGUMENT, "--method needs an http:// or https:// URL");
    if (!web)
        return 0;
    char *method = (char *)(settings->method ? settings->method : "GET");
    if (pd_form_method(&method, arena, err) < 0)
        return pd_wrap(err, "--method");
    traffic->method = method;
    traffic->path = t->path ? pd_arena_copy(arena, t->path, strcspn(t->path, "?#")) : "/";
    return 0;
}

static int describe_traffic(const char *url, const check_settings *settings, pd_arena *arena,
                            pd_traffic *traffic, bool *without_tls, pd_error *err)
{
    target t;
    if (parse_target(url, arena, &t, err) < 0)
        return -1;
    *without_tls = pd_text_equal(t.scheme_port, "80");
    const char *ports = t.ports ? t.ports : t.protocol ? t.scheme_port : "443";
    pd_port_range range;
    if (!ports || pd_port_range_parse(ports, &range, NULL) < 0 || range.first != range.last ||
        (t.host && *t.host == '*'))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "name one host and one port, as in tcp://db.example.com:5432");
    if (t.cidr && settings->address)
        return pd_fail(err, PD_INVALID_ARGUMENT, "--address needs a URL with a name");
    *traffic = (pd_traffic){.host = t.host,
                            .port = range.first,
                            .udp = t.protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_UDP};
    const char *address = t.cidr ? t.cidr : settings->address;
    if (address && read_address(address, &traffic->address, err) < 0)
        return -1;
    return describe_request(settings, &t, arena, traffic, err);
}

/* As the gateway does: first by the name, and then by its address too, if that is known. */
static pd_verdict judge(const pd_policy *policy, pd_traffic *traffic, pd_arena *arena)
{
    if (!traffic->host)
        return pd_policy_judge(policy, traffic, arena);
    pd_traffic unresolved = *traffic;
    unresolved.address = 0;
    pd_verdict verdict = pd_policy_judge(policy, &unresolved, arena);
    if (!traffic->address)
        traffic->address = pd_policy_static_host(policy, traffic->host);
    return verdict.allowed && traffic->address ? pd_policy_judge(policy, traffic, arena) : verdict;
}

static void print_verdict(const pd_verdict *verdict, const pd_traffic *traffic, bool with_fleet)
{
    cli_autotable cli_table table = {.columns = 2};
    const char *allowed = verdict->ask_seconds ? "allowed once it is approved" : "allowed";
    CLI_ROW(&table, "verdict", verdict->allowed ? allowed : "denied");
    CLI_ROW(&table, "rule", verdict->rule);
    if (verdict->allowed)
        CLI_ROW(&table, "handling", handling_texts[verdict->handling]);
    else
        CLI_ROW(&table, "why", verdict->detail);
    if (verdict->allowed && !traffic->address)
        CLI_ROW(&table, "not judged", "the name's address, which may be closed; see --address");
    if (!with_fleet)
        CLI_ROW(&table, "not judged", "ceilings and grants, which only a fleet knows");
    cli_table_print(&table, stdout);
}

static void print_verdict_json(const pd_verdict *verdict, bool with_fleet)
{
    cli_print_json(stdout,
                   json_pack("{s:b, s:b, s:o, s:s, s:o, s:b}", "allowed", verdict->allowed, "asks",
                             verdict->ask_seconds != 0, "rule", cli_json_text(verdict->rule),
                             "handling", verdict->allowed ? handling_names[verdict->handling] : "",
                             "detail", cli_json_text(verdict->detail), "withFleet", with_fleet));
}

static int run_check(cli_call *call, pd_error *err)
{
    const char *url = call->operands[1];
    pd_traffic traffic = {0};
    bool without_tls = false;
    if (url &&
        describe_traffic(url, call->settings, call->arena, &traffic, &without_tls, err) < 0) {
        call->exit_code = CLI_EXIT_USAGE;
        return -1;
    }
    policy_file file;
    if (read_policy_file(call->operands[0], FILE_OF_SANDBOX, call->arena, &file, err) < 0)
        return -1;
    if (!url) {
        if (call->json)
            cli_print_json(stdout, json_pack("{s:o}", "policy", message_json(&file.policy->base)));
        else
            print_policy(file.policy);
        return 0;
    }

    bool with_fleet;
    const check_settings *settings = call->settings;
    pd_auto(pd_policy) pd_policy *policy =
        policy_in_effect(call, file.policy, settings->offline, &with_fleet, err);
    if (!policy)
        return -1;
    pd_verdict verdict = judge(policy, &traffic, call->arena);
    if (verdict.allowed && verdict.handling == PD_HANDLE_CHECK_NAME && without_tls)
        verdict = (pd_verdict){.rule = verdict.rule, .detail = "`protocol: tls` allows only TLS"};
    if (call->json)
        print_verdict_json(&verdict, with_fleet);
    else
        print_verdict(&verdict, &traffic, with_fleet);
    call->exit_code = verdict.allowed ? 0 : EXIT_DENIED;
    return 0;
}

const cli_command policy_check_command = {
    .name = "policy check",
    .summary = "Explain a policy file's verdict on a URL",
    .details =
        "The URL may be tcp://HOST:PORT or udp://ADDRESS:PORT; nothing is sent to it. If there\n"
        "is a fleet, its rule sets, ceilings and grant count too. The exit code is 3 if it is\n"
        "denied. Without a URL, this checks the file and prints its normal form.",
    .operands = "FILE [URL]",
    .example = "paddock policy check policy.yaml https://api.example.com/v1/items --method POST",
    .min_operands = 1,
    .max_operands = 2,
    .groups = {{check_options}},
    .settings_size = sizeof(check_settings),
    .run = run_check,
};
