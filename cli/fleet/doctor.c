#include "cli/commands.h"
#include "cli/fleet/checks.h"
#include "cli/fleet/options.h"
#include "cli/frame/output.h"

static const char *const verdict_names[] = {
    [VERDICT_OK] = "ok",
    [VERDICT_WARNING] = "warning",
    [VERDICT_FAILED] = "failed",
};

static void print_json(const findings *found, bool fit)
{
    json_t *all = json_array();
    for (const finding *each = found->items; each < found->items + found->count; each++)
        json_array_append_new(all, json_pack("{s:s, s:s, s:o, s:o}", "check", each->check, "result",
                                             verdict_names[each->verdict], "detail",
                                             cli_json_text(each->detail), "remedy",
                                             cli_json_text(each->remedy)));
    cli_print_json(stdout, json_pack("{s:b, s:o}", "ok", fit, "findings", all));
}

static void print_text(const findings *found, bool fit)
{
    cli_autotable cli_table table = {.columns = 3};
    for (const finding *each = found->items; each < found->items + found->count; each++) {
        CLI_ROW(&table, verdict_names[each->verdict], each->check, each->detail);
        if (*each->remedy) {
            pd_autofree char *remedy = pd_format("-> %s", each->remedy);
            CLI_ROW(&table, "", "", remedy);
        }
    }
    cli_table_print(&table, stdout);
    puts(fit ? "\nThis machine can run a fleet."
             : "\nA fleet cannot run until the failures are fixed.");
}

static int run_doctor(cli_call *call, pd_error *err)
{
    fleet f;
    if (fleet_open(&f, call->state_dir, call->arena, err) < 0 ||
        fleet_apply_options(&f, call->settings, err) < 0)
        return -1;
    findings found;
    check_machine(&f, &found);
    bool fit = true;
    for (size_t i = 0; i < found.count; i++)
        fit &= found.items[i].verdict != VERDICT_FAILED;
    (call->json ? print_json : print_text)(&found, fit);
    call->exit_code = fit ? 0 : CLI_EXIT_FAILURE;
    return 0;
}

const cli_command doctor_command = {
    .name = "doctor",
    .summary = "Check that this machine can run a fleet, and say how to fix what is wrong",
    .details =
        "It changes nothing. The exit code is 1 if 'paddock up' with the same options would\n"
        "fail a check.",
    .example = "sudo paddock doctor --runtime firecracker",
    .groups = {{machine_options}},
    .settings_size = sizeof(fleet_options),
    .run = run_doctor,
};
