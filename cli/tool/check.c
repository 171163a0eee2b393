/* The command `tool check`. It calls no tool. */
#include <string.h>

#include "cli/commands.h"
#include "cli/policy/effect.h"
#include "cli/policy/file.h"
#include "common/policy/tools.h"

typedef struct check_settings {
    bool offline;
} check_settings;

static const cli_option check_options[] = {
    {"--offline", NULL, CLI_FLAG, offsetof(check_settings, offline),
     "Judge by the file alone, even if there is a fleet"},
    {0},
};

static void print_verdict(const pd_tool_verdict *verdict, bool with_fleet)
{
    static const char *const texts[] = {"allowed", "allowed once it is approved", "denied"};
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "verdict", texts[verdict->action]);
    CLI_ROW(&table, "rule", verdict->rule);
    if (*verdict->detail)
        CLI_ROW(&table, "why", verdict->detail);
    if (!with_fleet)
        CLI_ROW(&table, "not judged", "ceilings, which only a fleet knows");
    cli_table_print(&table, stdout);
}

static void print_verdict_json(const pd_tool_verdict *verdict, bool with_fleet)
{
    cli_print_json(stdout,
                   json_pack("{s:b, s:b, s:o, s:o, s:b}", "allowed",
                             verdict->action != PD_TOOL_DENY, "asks",
                             verdict->action == PD_TOOL_ASK, "rule", cli_json_text(verdict->rule),
                             "detail", cli_json_text(verdict->detail), "withFleet", with_fleet));
}

static int run_check(cli_call *call, pd_error *err)
{
    char *tool = call->operands[1];
    if (pd_form_tool(&tool, call->arena, NULL) < 0 || strchr(tool, '*'))
        return cli_misuse(call, "name one tool, as in git/git_status", err);
    pd_auto(json_t) json_t *arguments =
        json_loads(call->operands[2] ? call->operands[2] : "{}", JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(arguments))
        return cli_misuse(call, "the arguments are one JSON object, with each name once", err);
    policy_file file;
    bool with_fleet, offline = ((const check_settings *)call->settings)->offline;
    if (read_policy_file(call->operands[0], FILE_OF_SANDBOX, call->arena, &file, err) < 0)
        return -1;
    pd_auto(pd_policy) pd_policy *policy =
        policy_in_effect(call, file.policy, offline, &with_fleet, err);
    if (!policy)
        return -1;
    pd_tool_verdict verdict = pd_policy_judge_tool(policy, tool, arguments, call->arena);
    (call->json ? print_verdict_json : print_verdict)(&verdict, with_fleet);
    call->exit_code = verdict.action == PD_TOOL_DENY ? EXIT_DENIED : 0;
    return 0;
}

const cli_command tool_check_command = {
    .name = "tool check",
    .summary = "Explain a policy file's verdict on a call of a tool",
    .details =
        "Nothing is called. If there is a fleet, its ceilings count too. The exit code is 3 if\n"
        "the call is denied.",
    .operands = "FILE SERVER/TOOL [ARGUMENTS]",
    .example = "paddock tool check policy.yaml git/git_log '{\"repo_path\": \"/etc\"}'",
    .min_operands = 2,
    .max_operands = 3,
    .groups = {{check_options}},
    .settings_size = sizeof(check_settings),
    .run = run_check,
};
