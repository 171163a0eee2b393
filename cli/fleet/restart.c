/* `paddock restart`: the services of a running fleet, replaced in turn. */
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/fleet/member.h"
#include "cli/fleet/up.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "common/base/text.h"

static bool goes_by(const member *m, const char *name)
{
    return pd_text_equal(m->name, name) || pd_text_equal(m->kind->name, name);
}

static bool is_chosen(const member *m, char *const *names)
{
    for (char *const *name = names; *name; name++)
        if (goes_by(m, *name))
            return true;
    return !*names && m->kind != &postgres_kind;
}

static int check_names(const member_list *members, char *const *names, pd_error *err)
{
    for (; *names; names++) {
        size_t i = 0;
        while (i < members->count && !goes_by(&members->items[i], *names))
            i++;
        if (i == members->count)
            return pd_fail(err, PD_NOT_FOUND,
                           "the fleet has no service '%s'; 'paddock status' lists them", *names);
    }
    return 0;
}

/* Nothing is stopped unless it can be started again. */
static int check_restartable(const fleet *f, pd_error *err)
{
    if (fleet_require_existing(f, err) < 0)
        return -1;
    if (!fleet_was_started(f))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the fleet in %s is down; start it with 'paddock up'", f->dir);
    return check_requirements(f, err);
}

static int halt(fleet *f, const member *m, pd_error *err)
{
    pd_autoclose int lock = fleet_lock(f, err);
    if (lock < 0)
        return -1;
    cli_progress("Stopping %s", m->name);
    /* A helper with another VMM or other images serves only a worker that has started since. */
    member worker = member_of(f, &worker_kind, m->host);
    if (m->kind == &helper_kind && member_halt(&worker, err) < 0)
        return -1;
    return member_halt(m, err);
}

/* Its helper's restart has covered it. */
static bool is_covered(const member *m, char *const *names)
{
    member helper = member_of(m->fleet, &helper_kind, m->host);
    return m->kind == &worker_kind && is_chosen(&helper, names);
}

static int run_restart(cli_call *call, pd_error *err)
{
    fleet f, started;
    umask(022);
    cli_catch_interrupts();
    if (require_root("restart", err) < 0 || fleet_open(&f, call->state_dir, call->arena, err) < 0 ||
        check_restartable(&f, err) < 0)
        return -1;
    member_list members = fleet_members(&f);
    if (check_names(&members, call->operands, err) < 0)
        return -1;
    for (const member *m = members.items; m < members.items + members.count; m++) {
        if (!is_chosen(m, call->operands) || is_covered(m, call->operands))
            continue;
        if (cli_check_interrupt(err) < 0 || halt(&f, m, err) < 0 ||
            fleet_up(&f, &(fleet_options){0}, &started, err) < 0)
            return pd_wrap(err, "cannot restart %s", m->name);
    }
    if (call->json)
        cli_print_json(stdout, json_pack("{s:o}", "stateDir", cli_json_text(f.dir)));
    else
        cli_line(stdout, "The fleet in %s is running.", f.dir);
    return 0;
}

const cli_command restart_command = {
    .name = "restart",
    .summary = "Restart the local fleet's services in turn, while its sandboxes run on",
    .details =
        "Each starts from this program's folder, with its present settings, so this is how a\n"
        "fleet is upgraded. Without names it restarts all but Postgres. A host's helper takes\n"
        "its worker along.",
    .operands = "[SERVICE]...",
    .example = "sudo paddock restart scheduler host-worker",
    .max_operands = SIZE_MAX,
    .run = run_restart,
};
