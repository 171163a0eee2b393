#include "cli/fleet/status.h"

#include <errno.h>

#include "cli/client/hosts.h"
#include "cli/commands.h"
#include "cli/fleet/member.h"
#include "common/base/text.h"
#include "common/vmm/vmm.h"

/* What systemctl and init scripts answer for a service that is not running. */
enum { EXIT_NOT_RUNNING = 3 };

typedef struct fleet_status {
    const fleet *fleet;
    member_list members;
    size_t running;
    host_list hosts; /* those of the fleet's members, if the API told of them */
    pd_error api_error;
} fleet_status;

static void read_hosts(fleet_status *status)
{
    const fleet *f = status->fleet;
    cli_autoclient client api = {0};
    host_list all;
    if (client_open_local(&api, f, &status->api_error) < 0 ||
        list_hosts(&api, f->arena, &all, &status->api_error) < 0)
        return;
    status->hosts.items = pd_arena_array(f->arena, FLEET_MAX_HOSTS, sizeof(void *));
    for (int number = 1; number <= f->settings.hosts; number++) {
        Paddock__V1__Host *host = find_host(&all, member_of(f, &worker_kind, number).host_id);
        if (host)
            status->hosts.items[status->hosts.count++] = host;
    }
}

static fleet_status read_status(const fleet *f)
{
    fleet_status status = {.fleet = f, .members = fleet_members(f)};
    for (size_t i = 0; i < status.members.count; i++)
        status.running += member_pid(&status.members.items[i]) != 0;
    member gateway = member_of(f, &gateway_kind, 0);
    if (member_port_users(&gateway))
        read_hosts(&status);
    return status;
}

static bool is_healthy(const fleet_status *status)
{
    for (size_t i = 0; i < status->hosts.count; i++)
        if (!status->hosts.items[i]->ready || !status->hosts.items[i]->egress_connected)
            return false;
    /* Without root, the key cannot be read, which says nothing of the fleet. */
    pd_code api = status->api_error.code;
    return status->running == status->members.count &&
           (api == PD_OK || api == PD_PERMISSION_DENIED);
}

static const char *fleet_state(const fleet_status *status)
{
    return is_healthy(status) ? "running" : status->running ? "degraded" : "stopped";
}

static const char *member_state(const member *m, pid_t pid)
{
    return pid ? "running" : member_was_started(m) ? "crashed" : "stopped";
}

static void print_json(const fleet_status *status)
{
    json_t *services = json_array();
    for (size_t i = 0; i < status->members.count; i++) {
        const member *m = &status->members.items[i];
        pid_t pid = member_pid(m);
        json_array_append_new(services, json_pack("{s:s, s:s, s:i, s:i, s:s, s:o}", "name", m->name,
                                                  "state", member_state(m, pid), "pid", pid, "port",
                                                  m->port, "user", m->user ? m->user : "root",
                                                  "log", cli_json_text(member_log_path(m))));
    }
    json_t *hosts = json_array();
    for (size_t i = 0; i < status->hosts.count; i++)
        json_array_append_new(hosts, message_json(&status->hosts.items[i]->base));
    cli_print_json(stdout,
                   json_pack("{s:s, s:o, s:o, s:s, s:o, s:o, s:o}", "state", fleet_state(status),
                             "stateDir", cli_json_text(status->fleet->dir), "imagesDir",
                             cli_json_text(status->fleet->settings.images_dir), "url",
                             status->fleet->settings.joined_as ? "" : fleet_url(status->fleet),
                             "services", services, "hosts", hosts, "apiError",
                             cli_json_text(status->api_error.message)));
}

static void print_runtime(const fleet_status *status)
{
    if (status->hosts.count == 0)
        return;
    const Paddock__V1__Host *host = status->hosts.items[0];
    cli_line(stdout, "Runtime: %s (%s)", host->runtime, host->runtime_reason);
    if (pd_text_equal(host->runtime, pd_vmm_kind_name(PD_VMM_QEMU_EMULATED)))
        puts("Emulated guests are slow, and QEMU makes no security promise for them.");
}

static void print_members(const fleet_status *status)
{
    cli_autotable cli_table table = {.columns = 4};
    CLI_ROW(&table, "SERVICE", "STATE", "PID", "LOG");
    for (size_t i = 0; i < status->members.count; i++) {
        const member *m = &status->members.items[i];
        pid_t pid = member_pid(m);
        CLI_ROW(&table, m->name, member_state(m, pid),
                pid ? pd_arena_format(status->fleet->arena, "%d", pid) : "-", member_log_path(m));
    }
    cli_table_print(&table, stdout);
}

static void print_addresses(const char *url)
{
    cli_line(stdout, "API: %s", url);
    cli_line(stdout, "Console: %s/console/", url);
}

static void print_text(const fleet_status *status)
{
    cli_line(stdout, "The fleet in %s is %s.", status->fleet->dir, fleet_state(status));
    if (status->fleet->settings.joined_as)
        cli_line(stdout, "It is the host %s of another fleet.", status->fleet->settings.joined_as);
    else
        print_addresses(fleet_url(status->fleet));
    print_runtime(status);
    putchar('\n');
    print_members(status);
    if (status->hosts.count) {
        putchar('\n');
        print_hosts(&status->hosts);
    }
    if (status->api_error.code) {
        putchar('\n');
        cli_line(stdout, "Cannot list the hosts: %s", status->api_error.message);
    }
    if (status->running < status->members.count)
        puts("\n'sudo paddock up' starts what is not running.");
}

void print_started(const fleet *f, bool json)
{
    fleet_status status = read_status(f);
    if (json) {
        print_json(&status);
        return;
    }
    if (f->settings.joined_as) {
        cli_line(stdout, "The host %s is up at %s.", f->settings.joined_as, fleet_address(f));
        return;
    }
    cli_line(stdout, "Paddock is up at %s, with %d host%s.", fleet_url(f), f->settings.hosts,
             f->settings.hosts == 1 ? "" : "s");
    print_runtime(&status);
    pd_autobuffer pd_buffer command = {0};
    cli_shell_quote(&command, program_invocation_name);
    pd_buffer_append_text(&command, " env --state-dir ");
    cli_shell_quote(&command, f->dir);
    cli_line(stdout, "To connect: eval \"$(sudo %s)\"", pd_buffer_text(&command));
}

static int run_status(cli_call *call, pd_error *err)
{
    fleet f;
    if (fleet_open(&f, call->state_dir, call->arena, err) < 0 ||
        fleet_require_existing(&f, err) < 0)
        return -1;
    fleet_status status = read_status(&f);
    (call->json ? print_json : print_text)(&status);
    call->exit_code = is_healthy(&status) ? 0 : EXIT_NOT_RUNNING;
    return 0;
}

const cli_command status_command = {
    .name = "status",
    .summary = "Show the local fleet's services and hosts",
    .details = "The exit code is 0 if all of them run, and 3 if not.",
    .example = "sudo paddock status",
    .run = run_status,
};
