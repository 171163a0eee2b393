#include "cli/commands.h"
#include "cli/fleet/member.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"

static int run_down(cli_call *call, pd_error *err)
{
    fleet f;
    cli_catch_interrupts();
    if (require_root("down", err) < 0 || fleet_open(&f, call->state_dir, call->arena, err) < 0)
        return -1;
    if (f.exists) {
        pd_autoclose int lock = fleet_lock(&f, err);
        if (lock < 0 || fleet_stop(&f, err) < 0)
            return -1;
    }
    if (call->json)
        cli_print_json(
            stdout, json_pack("{s:o, s:b}", "stateDir", cli_json_text(f.dir), "exists", f.exists));
    else if (f.exists)
        cli_line(stdout, "The fleet is down. Its data stays in %s.", f.dir);
    else
        cli_line(stdout, "There is no fleet in %s, so nothing was stopped.", f.dir);
    return 0;
}

const cli_command down_command = {
    .name = "down",
    .summary = "Stop the local fleet and its sandboxes, and keep its data",
    .example = "sudo paddock down",
    .run = run_down,
};
