#include "cli/fleet/up.h"

#include <sys/stat.h>

#include "cli/client/hosts.h"
#include "cli/commands.h"
#include "cli/fleet/checks.h"
#include "cli/fleet/options.h"
#include "cli/fleet/ports.h"
#include "cli/fleet/postgres.h"
#include "cli/fleet/secrets.h"
#include "cli/fleet/status.h"
#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/message/time.h"

enum { HEARTBEAT_TIMEOUT_MS = 60000, BOOT_TIMEOUT_MS = 300000, HOSTS_POLL_MS = 100 };

static size_t count_running(const fleet *f)
{
    member_list members = fleet_members(f);
    size_t count = 0;
    for (size_t i = 0; i < members.count; i++)
        count += member_pid(&members.items[i]) != 0;
    return count;
}

bool fleet_was_started(const fleet *f)
{
    member_list members = fleet_members(f);
    for (size_t i = 0; i < members.count; i++)
        if (member_was_started(&members.items[i]))
            return true;
    return false;
}

int check_requirements(const fleet *f, pd_error *err)
{
    if (check_own_address(fleet_address(f), err) < 0)
        return -1;
    findings found;
    check_machine(f, &found);
    for (const finding *each = found.items; each < found.items + found.count; each++)
        if (each->verdict == VERDICT_FAILED)
            return pd_fail(err, PD_FAILED_PRECONDITION, "%s%s%s", each->detail,
                           *each->remedy ? "; " : "", each->remedy);

    member gateway = member_of(f, &gateway_kind, 0);
    if (!f->settings.joined_as && gateway.port && !member_port_users(&gateway) &&
        !port_is_free(gateway.port))
        return pd_fail(err, PD_UNAVAILABLE,
                       "port %d is in use; stop what listens there, or choose another with --port",
                       gateway.port);
    return 0;
}

/* Works out the settings to start with, and checks them without changing anything. */
static int plan(const fleet *remembered, const fleet_options *options, fleet *planned,
                pd_error *err)
{
    *planned = *remembered;
    if (fleet_apply_options(planned, options, err) < 0)
        return -1;
    const char *changed = changed_option(&remembered->settings, &planned->settings);
    if (changed && fleet_was_started(remembered))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the fleet in %s was started with another setting of %s; to change it, run "
                       "'paddock down' first",
                       planned->dir, changed);
    return check_requirements(planned, err);
}

int check_still_running(const fleet *f, pd_error *err)
{
    member_list members = fleet_members(f);
    for (const member *m = members.items; m < members.items + members.count; m++)
        if (!member_pid(m))
            return member_fail(m, "has ended", err);
    return cli_check_interrupt(err);
}

typedef struct readiness {
    int64_t since_us; /* an older heartbeat may be that of a worker that has died since */
    bool warm;        /* each host must have a VM in its pool, which shows that VMs boot */
} readiness;

static int check_hosts(const fleet *f, client *api, readiness wanted, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    host_list hosts;
    if (list_hosts(api, &arena, &hosts, err) < 0)
        return -1;
    for (int number = 1; number <= f->settings.hosts; number++) {
        member worker = member_of(f, &worker_kind, number);
        const Paddock__V1__Host *host = find_host(&hosts, worker.host_id);
        if (!host || !host->ready || pd_timestamp_us(host->heartbeat_time) < wanted.since_us)
            return member_fail(&worker, "has sent no heartbeat", err);
        if (!host->egress_connected)
            return member_fail(&worker, "has not reached its egress gateway", err);
        if (wanted.warm && host->pool_size && host->pooled_count == 0 && host->sandbox_count == 0)
            return member_fail(&worker, "has not filled its pool", err);
    }
    return 0;
}

static int await_hosts(const fleet *f, readiness wanted, pd_error *err)
{
    cli_autoclient client api = {0};
    if (client_open_local(&api, f, err) < 0)
        return -1;
    int64_t deadline = pd_monotonic_ms() + (wanted.warm ? BOOT_TIMEOUT_MS : HEARTBEAT_TIMEOUT_MS);
    while (check_hosts(f, &api, wanted, err) < 0) {
        if (pd_monotonic_ms() > deadline || err->code == PD_UNAUTHENTICATED)
            return pd_wrap(err, "the fleet did not become ready");
        if (check_still_running(f, err) < 0)
            return -1;
        pd_sleep_ms(HOSTS_POLL_MS);
    }
    return 0;
}

static int start(fleet *f, pd_error *err)
{
    bool all_stopped = count_running(f) == 0;
    if (pick_ports(&f->settings, all_stopped, err) < 0 || fleet_save(f, err) < 0 ||
        (!f->settings.joined_as && secrets_ensure(f, all_stopped, err) < 0))
        return -1;

    member postgres = member_of(f, &postgres_kind, 0);
    if (member_pid(&postgres) && postgres_lacks_database(f) && member_halt(&postgres, err) < 0)
        return -1;

    int64_t last_start_us = 0;
    member_list members = fleet_members(f);
    for (const member *m = members.items; m < members.items + members.count; m++) {
        if (member_pid(m))
            continue;
        if (m->port && !member_port_users(m) && !port_is_free(m->port))
            return pd_fail(err, PD_UNAVAILABLE,
                           "port %d of %s is in use; 'paddock down' and 'paddock up' pick another",
                           m->port, m->name);
        cli_progress("Starting %s", m->name);
        last_start_us = pd_wall_us();
        if (member_start(m, err) < 0)
            return -1;
    }
    /* A joined host must come up even while its fleet is away. */
    return f->settings.joined_as ? 0 : await_hosts(f, (readiness){.since_us = last_start_us}, err);
}

static int warm_up(const fleet *f, pd_error *err)
{
    if (f->settings.pool_size == 0 || f->settings.hosts == 0 || f->settings.joined_as)
        return 0;
    cli_progress("Warming the pool. The first time, this boots a VM and saves it.");
    return await_hosts(f, (readiness){.warm = true}, err);
}

/* Puts a fleet that was down, or did not exist, back as it was. */
static void undo(const fleet *failed, fleet *before)
{
    pd_error err;
    if (fleet_stop(failed, &err) < 0 ||
        (before->exists ? fleet_save(before, &err) : fleet_remove(failed, &err)) < 0)
        cli_progress("Could not clean up: %s", err.message);
}

int fleet_up(fleet *remembered, const fleet_options *options, fleet *planned, pd_error *err)
{
    /* The lock needs the folder, which a fleet that cannot start should not leave behind. */
    if (!remembered->exists && (plan(remembered, options, planned, err) < 0 ||
                                pd_directory_make(remembered->dir, 0755, err) < 0))
        return -1;
    pd_autoclose int lock = fleet_lock(remembered, err);
    if (lock < 0 || plan(remembered, options, planned, err) < 0 ||
        fleet_make_folders(planned, err) < 0)
        return -1;

    bool was_down = !fleet_was_started(remembered);
    if (start(planned, err) < 0 || (was_down && warm_up(planned, err) < 0)) {
        if (was_down)
            undo(planned, remembered);
        return -1;
    }
    return 0;
}

static int run_up(cli_call *call, pd_error *err)
{
    fleet remembered;
    fleet planned;
    umask(022);
    cli_catch_interrupts();
    if (require_root("up", err) < 0 ||
        fleet_open(&remembered, call->state_dir, call->arena, err) < 0 ||
        fleet_up(&remembered, call->settings, &planned, err) < 0)
        return -1;
    print_started(&planned, call->json);
    return 0;
}

const cli_command up_command = {
    .name = "up",
    .summary = "Start a fleet on this machine",
    .details = "Starts a private Postgres and NATS and all services, on loopback, and waits until\n"
               "sandboxes can be created. It remembers its options, and starts only what is not\n"
               "running.",
    .example = "sudo paddock up --hosts 2",
    .groups = {{size_options}, {machine_options}},
    .settings_size = sizeof(fleet_options),
    .run = run_up,
};
