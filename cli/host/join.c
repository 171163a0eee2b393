/* `paddock host join`. All that can be checked is, before the token is spent. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/fleet/checks.h"
#include "cli/fleet/joined.h"
#include "cli/fleet/up.h"
#include "cli/frame/input.h"
#include "cli/frame/interrupt.h"
#include "cli/host/newcomer.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "paddock/internal/v1/enrolment.methods.h"

enum { DEFAULT_PORT = 8718, WELCOME_TIMEOUT_MS = 60000, POLL_MS = 100 };

typedef struct join_settings {
    fleet_options fleet; /* first, since the offsets of machine_options are its own */
    const char *name;
    cli_number port;
    bool no_start;
    const char *worker_user;
    const char *egress_user;
} join_settings;

#define AT(member) offsetof(join_settings, member)

static const cli_option join_options[] = {
    {"--name", "NAME", CLI_TEXT, AT(name), "The host's id (default: from the machine's name)"},
    {"--address", "IP", CLI_TEXT, AT(fleet.address),
     "Where the fleet reaches it (default: its address towards the scheduler)"},
    {"--port", "PORT", CLI_NUMBER, AT(port), "It listens on this and the next (default: 8718)",
     .min = 1, .max = UINT16_MAX - 1},
    {"--pool-size", "N", CLI_NUMBER, AT(fleet.pool_size), "Warm VMs that it keeps (default: 2)",
     .max = MAX_POOL_SIZE},
    {"--no-start", NULL, CLI_FLAG, AT(no_start),
     "Only write join/ in the state folder, for services that something else starts"},
    {"--worker-user", "USER", CLI_TEXT, AT(worker_user), "With --no-start: the worker's account"},
    {"--egress-user", "USER", CLI_TEXT, AT(egress_user),
     "With --no-start: the egress-gateway's account"},
    {0},
};

static int read_invitation(cli_call *call, pd_invitation **invitation, pd_error *err)
{
    const char *token = call->operand_count ? call->operands[0] : getenv("PADDOCK_JOIN_TOKEN");
    if (pd_text_empty(token))
        return cli_misuse(call, "give the token that 'paddock host create-token' has made", err);
    if (pd_text_equal(token, "-"))
        token = read_input_text("-", PD_MAX_INVITATION_SIZE, call->arena, err);
    return token ? pd_invitation_decode(token, invitation, call->arena, err) : -1;
}

static int plan_host(fleet *f, const join_settings *settings, const pd_invitation *invitation,
                     pd_error *err)
{
    char machine[HOST_NAME_MAX + 1] = "";
    gethostname(machine, sizeof machine);
    fleet_settings *s = &f->settings;
    s->joined_as = settings->name ? settings->name : newcomer_name(machine, f->arena);
    s->ports[PORT_WORKER] = settings->port.given ? (int)settings->port.value : DEFAULT_PORT;
    s->ports[PORT_EGRESS] = s->ports[PORT_WORKER] + 1;
    if (fleet_apply_options(f, &settings->fleet, err) < 0)
        return -1;
    if (!s->address &&
        !(s->address = newcomer_address(invitation->scheduler_address, f->arena, err)))
        return -1;
    if (!settings->no_start)
        return check_requirements(f, err);
    return path_is_plain(f->dir)
               ? 0
               : pd_fail(err, PD_INVALID_ARGUMENT, "the services cannot use the path %s", f->dir);
}

/* gRPC takes its files by path, and the token's key should reach no disk. */
static const char *in_memory(int *fd, const char *text, pd_arena *arena, pd_error *err)
{
    *fd = memfd_create("invitation", MFD_CLOEXEC);
    if (*fd < 0)
        pd_error_set_errno(err, errno, "cannot make a file in memory");
    else if (pd_write_all(*fd, text, strlen(text), err) == 0)
        return pd_arena_format(arena, "/proc/self/fd/%d", *fd);
    return NULL;
}

static int open_as_invited(client *scheduler, const pd_invitation *invitation, pd_arena *arena,
                           pd_error *err)
{
    int64_t expiry;
    if (pd_pki_expiry(invitation->certificate, &expiry, err) < 0)
        return pd_wrap(err, "the join token is damaged");
    if (expiry <= pd_wall_ms() / 1000)
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the join token has expired; 'paddock host create-token' makes another");
    pd_autoclose int ca = -1, own = -1;
    const char *both = pd_arena_format(arena, "%s%s", invitation->certificate, invitation->key);
    pd_tls_files tls = {0};
    if (!(tls.ca_file = in_memory(&ca, invitation->authorities, arena, err)) ||
        !(tls.cert_file = tls.key_file = in_memory(&own, both, arena, err)))
        return -1;
    return client_open_scheduler(scheduler, invitation->scheduler_address, &tls, err);
}

static int make_key(const char **private_key, char **public_key, pd_arena *arena, pd_error *err)
{
    pd_autocredential pd_credential made = {.key = pd_pki_new_key(err)};
    pd_autofree char *half = made.key ? pd_pki_public_key(made.key, err) : NULL;
    if (!half)
        return -1;
    *private_key = pd_arena_strdup(arena, made.key);
    *public_key = pd_arena_strdup(arena, half);
    return 0;
}

static int ask_to_join(const fleet *f, admission *got, pd_error *err)
{
    Paddock__Internal__V1__JoinFleetRequest request =
        PADDOCK__INTERNAL__V1__JOIN_FLEET_REQUEST__INIT;
    request.host_id = (char *)f->settings.joined_as;
    cli_autoclient client scheduler = {0};
    if (make_key(&got->worker_key, &request.worker_public_key, f->arena, err) < 0 ||
        make_key(&got->egress_key, &request.egress_public_key, f->arena, err) < 0 ||
        open_as_invited(&scheduler, got->invitation, f->arena, err) < 0)
        return -1;
    return client_call(&scheduler, &pd_method_join_fleet, &request.base, f->arena, &got->answer,
                       err);
}

static int find_account(const fleet *f, const member_kind *kind, const char *name, account *found,
                        pd_error *err)
{
    return account_ensure(name ? name : member_of(f, kind, 1).user, found, err);
}

static int enrol(fleet *f, const join_settings *settings, const pd_invitation *invitation,
                 pd_error *err)
{
    admission got = {invitation};
    fleet planned = *f;
    if (plan_host(&planned, settings, invitation, err) < 0 ||
        find_account(f, &worker_kind, settings->worker_user, &got.worker, err) < 0 ||
        find_account(f, &egress_kind, settings->egress_user, &got.egress, err) < 0 ||
        pd_directory_make(f->dir, 0755, err) < 0)
        return -1;
    pd_autoclose int lock = fleet_lock(f, err);
    if (lock < 0)
        return -1;
    if (f->exists)
        return pd_fail(err, PD_ABORTED, "another command has just set up %s", f->dir);
    if (!settings->no_start && fleet_make_folders(&planned, err) < 0)
        return -1;
    if (ask_to_join(&planned, &got, err) < 0 || joined_save(&planned, &got, err) < 0 ||
        fleet_save(&planned, err) < 0) {
        if (!settings->no_start)
            fleet_remove(&planned, NULL);
        return -1;
    }
    *f = planned;
    cli_progress("Joined the fleet as %s", f->settings.joined_as);
    return 0;
}

/* The scheduler has heard the worker, and the worker has met its egress-gateway. */
static int check_welcome(client *scheduler, const fleet *f, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__GetOwnHostRequest request =
        PADDOCK__INTERNAL__V1__GET_OWN_HOST_REQUEST__INIT;
    Paddock__Internal__V1__GetOwnHostResponse *own;
    member worker = member_of(f, &worker_kind, 1);
    if (client_call(scheduler, &pd_method_get_own_host, &request.base, &arena, &own, err) < 0)
        return err->code == PD_NOT_FOUND ? member_fail(&worker, "has sent no heartbeat", err) : -1;
    return own->host && own->host->egress_connected
               ? 0
               : member_fail(&worker, "has not reached its egress gateway", err);
}

static int await_welcome(const fleet *f, const char *scheduler_address, pd_error *err)
{
    cli_autoclient client scheduler = {0};
    pd_tls_files tls = joined_tls(f);
    if (client_open_scheduler(&scheduler, scheduler_address, &tls, err) < 0)
        return -1;
    int64_t deadline_ms = pd_monotonic_ms() + WELCOME_TIMEOUT_MS;
    while (check_welcome(&scheduler, f, err) < 0) {
        if (pd_monotonic_ms() > deadline_ms)
            return pd_wrap(err, "the host has joined and runs, but is not ready");
        if (check_still_running(f, err) < 0)
            return -1;
        pd_sleep_ms(POLL_MS);
    }
    return 0;
}

/* A folder that has joined needs no token, so that a start-up script can always run this. */
static int check_repeat(const fleet *f, const join_settings *settings, pd_error *err)
{
    const fleet_settings *s = &f->settings;
    if (!s->joined_as)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s holds a fleet of its own; give --state-dir another folder", f->dir);
    if ((settings->name && !pd_text_equal(settings->name, s->joined_as)) ||
        (settings->port.given && (int)settings->port.value != s->ports[PORT_WORKER]))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s holds the host %s, on port %d; give --state-dir another folder", f->dir,
                       s->joined_as, s->ports[PORT_WORKER]);
    cli_progress("%s has joined before, as %s; the token is not used", f->dir, s->joined_as);
    return 0;
}

static int run_join(cli_call *call, pd_error *err)
{
    const join_settings *settings = call->settings;
    fleet f, started;
    pd_invitation *invitation = NULL;
    if (!settings->no_start && (settings->worker_user || settings->egress_user))
        return cli_misuse(call, "--worker-user and --egress-user go with --no-start", err);
    umask(022);
    if (require_root("host join", err) < 0 || fleet_open(&f, call->state_dir, call->arena, err) < 0)
        return -1;
    if (f.exists ? check_repeat(&f, settings, err) < 0
                 : read_invitation(call, &invitation, err) < 0 ||
                       enrol(&f, settings, invitation, err) < 0)
        return -1;
    cli_catch_interrupts();
    if (!settings->no_start &&
        (fleet_up(&f, &settings->fleet, &started, err) < 0 ||
         (invitation && await_welcome(&started, invitation->scheduler_address, err) < 0)))
        return -1;
    if (call->json)
        cli_print_json(stdout, json_pack("{s:s}", "hostId", f.settings.joined_as));
    else
        cli_line(stdout, "%s", f.settings.joined_as);
    return 0;
}

const cli_command host_join_command = {
    .name = "host join",
    .summary = "Make this machine a host of the fleet that a token is from",
    .details =
        "It gets certificates, starts the host's services, waits until the fleet has heard from\n"
        "them, and prints the host's id. From then on 'up', 'status' and 'down' manage them.\n"
        "The token is read from stdin for '-', and from $PADDOCK_JOIN_TOKEN if it is left out.",
    .operands = "[TOKEN]",
    .example = "sudo paddock host join --name node-7 pdjoin1_eJyVVMmSo0gS",
    .max_operands = 1,
    .groups = {{join_options}, {machine_options}},
    .settings_size = sizeof(join_settings),
    .run = run_join,
};
