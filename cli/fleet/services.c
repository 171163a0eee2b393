#include "cli/fleet/services.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/fleet/joined.h"
#include "cli/fleet/nats.h"
#include "cli/fleet/postgres.h"
#include "cli/fleet/public_tls.h"
#include "cli/fleet/secrets.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/vmm/vmm.h"

#define CONFIG_FILE "config.yaml"

const char *service_program(const fleet *f, const char *name, pd_error *err)
{
    pd_autofree char *path = pd_sibling_program(pd_arena_format(f->arena, "paddock-%s", name));
    if (access(path, X_OK) == 0)
        return pd_arena_strdup(f->arena, path);
    pd_error_set(err, PD_FAILED_PRECONDITION, "",
                 "%s is missing; build Paddock with 'sudo deploy/quickstart.sh'", path);
    return NULL;
}

const char **service_command(const member *m, const char *program, const char *const *more,
                             pd_error *err)
{
    const char *path = service_program(m->fleet, program, err);
    if (!path)
        return NULL;
    const char *overrides = fleet_path(m->fleet, "settings/%s.yaml", m->kind->name);
    bool overridden = access(overrides, F_OK) == 0;
    const char *argv[] = {
        path,      "--config", member_file(m, CONFIG_FILE), overridden ? "--config" : NULL,
        overrides, NULL};
    return join_words(m->fleet->arena, argv, more);
}

static void write_address(pd_buffer *config, const char *section, const fleet *f,
                          const member_kind *kind)
{
    pd_buffer_printf(config, "%s:\n  address: \"%s\"\n", section, replica_addresses(f, kind));
}

static const char *listen_address(const member *m)
{
    return pd_arena_format(m->fleet->arena, "%s:%d",
                           m->kind == &gateway_kind ? FLEET_ADDRESS : fleet_address(m->fleet),
                           m->port);
}

static int write_identity(const member *m, pd_buffer *config, pd_error *err)
{
    member first = member_of(m->fleet, m->kind, m->host);
    pd_buffer_printf(config, "user: %s\nlisten: \"%s\"\n", m->user, listen_address(&first));
    if (m->fleet->settings.joined_as)
        return joined_read_settings(m, config, err);
    pd_buffer_printf(config, "tls:\n  ca_file: \"%s\"\n  cert_file: \"%s\"\n  key_file: \"%s\"\n",
                     member_file(m, TLS_CA_FILE), member_file(m, TLS_CERT_FILE),
                     member_file(m, TLS_KEY_FILE));
    return secrets_certify(m, err);
}

/* Paths go between quotes as they are: `up` refuses those that would need an escape. */
static int finish(const member *m, pd_buffer *config, launch *how, pd_error *err)
{
    if (m->kind->database)
        pd_buffer_printf(config, "database:\n  url: \"%s\"\n", postgres_url(m));
    if (m->user && write_identity(m, config, err) < 0)
        return -1;
    const char *own[] = {"--listen", listen_address(m), NULL};
    /* It starts as root and becomes its user itself, who may have no way to the program's file. */
    *how = (launch){.argv = service_command(m, m->kind->name, m->replica ? own : NULL, err)};
    return how->argv ? member_write(m, CONFIG_FILE, pd_buffer_text(config), err) : -1;
}

static int share_grant_public_key(const member *m, pd_buffer *config, pd_error *err)
{
    pd_buffer_printf(config, "grant:\n  public_key_file: \"%s\"\n",
                     member_file(m, GRANT_PUBLIC_KEY_FILE));
    return secrets_share_grant_public_key(m, err);
}

static int prepare_broker(const member *m, launch *how, pd_error *err)
{
    const char *path = member_file(m, MASTER_KEY_FILE);
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config, "master_key_file: \"%s\"\nissuer:\n  url: \"%s\"\n", path,
                     fleet_url(m->fleet));
    /* A broker that has run may have wrapped keys. If its file is lost, it must say so. */
    bool is_new = access(member_file(m, CONFIG_FILE), F_OK) < 0 && access(path, F_OK) < 0;
    if (is_new && secrets_add_master_key(m, err) < 0)
        return -1;
    return share_grant_public_key(m, &config, err) < 0 ? -1 : finish(m, &config, how, err);
}

static int prepare_store(const member *m, launch *how, pd_error *err)
{
    const char *folder = fleet_path(m->fleet, "store");
    pd_autobuffer pd_buffer config = {0};
    const char *delay = fleet_path(m->fleet, READ_DELAY_FILE);
    unlink(delay); /* a benchmark that was killed leaves it */
    pd_buffer_printf(&config, "storage:\n  folder: \"%s\"\nfaults:\n  read_delay_file: \"%s\"\n",
                     folder, delay);
    write_address(&config, "broker", m->fleet, &broker_kind);
    account owner;
    if (account_ensure(m->user, &owner, err) < 0 ||
        make_owned_directory(folder, owner, 0700, err) < 0 ||
        share_grant_public_key(m, &config, err) < 0)
        return -1;
    return finish(m, &config, how, err);
}

static int prepare_governor(const member *m, launch *how, pd_error *err)
{
    pd_autobuffer pd_buffer config = {0};
    const char *extra_cas = fleet_path(m->fleet, EXTRA_CAS_DIR);
    pd_buffer_printf(&config, "upstream:\n  extra_cas: \"%s\"\n", extra_cas);
    if (pd_directory_make(extra_cas, 0755, err) < 0)
        return -1;
    write_address(&config, "scheduler", m->fleet, &scheduler_kind);
    write_address(&config, "broker", m->fleet, &broker_kind);
    pd_buffer_printf(&config, "grant:\n  public_key_file: \"%s\"\naudit:\n  key_file: \"%s\"\n",
                     member_file(m, GRANT_PUBLIC_KEY_FILE), member_file(m, SECRET_AUDIT_KEY));
    return secrets_equip_governor(m, err) < 0 ? -1 : finish(m, &config, how, err);
}

static int prepare_scheduler(const member *m, launch *how, pd_error *err)
{
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config,
                     "nats:\n  url: \"%s\"\n"
                     "grant:\n  private_key_file: \"%s\"\n"
                     "access_token:\n  secret_file: \"%s\"\n"
                     "bootstrap:\n  key_file: \"%s\"\n",
                     nats_url(m->fleet), member_file(m, SECRET_GRANT_KEY),
                     member_file(m, SECRET_ACCESS_TOKEN), member_file(m, SECRET_OPERATOR_KEY));
    write_address(&config, "store", m->fleet, &store_kind);
    write_address(&config, "broker", m->fleet, &broker_kind);
    write_address(&config, "governor", m->fleet, &governor_kind);
    write_address(&config, "builder", m->fleet, &builder_kind);
    write_address(&config, "tools", m->fleet, &tools_kind);
    const char *extra_cas = fleet_path(m->fleet, EXTRA_CAS_DIR);
    pd_buffer_printf(&config, "upstream:\n  extra_cas: \"%s\"\n", extra_cas);
    if (pd_directory_make(extra_cas, 0755, err) < 0)
        return -1;
    pd_buffer_printf(&config, "join:\n  authority_file: \"%s\"\n  scheduler_address: \"%s\"\n",
                     member_file(m, SECRET_AUTHORITY), replica_addresses(m->fleet, m->kind));
    return secrets_equip_scheduler(m, err) < 0 ? -1 : finish(m, &config, how, err);
}

static int prepare_builder(const member *m, launch *how, pd_error *err)
{
    const char *scratch = fleet_path(m->fleet, "scratch");
    const char *extra_cas = fleet_path(m->fleet, EXTRA_CAS_DIR);
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config, "images:\n  scratch_dir: \"%s\"\nupstream:\n  extra_cas: \"%s\"\n",
                     scratch, extra_cas);
    write_address(&config, "scheduler", m->fleet, &scheduler_kind);
    write_address(&config, "store", m->fleet, &store_kind);
    account owner;
    if (account_ensure(m->user, &owner, err) < 0 ||
        make_owned_directory(scratch, owner, 0700, err) < 0 ||
        pd_directory_make(extra_cas, 0755, err) < 0)
        return -1;
    return finish(m, &config, how, err);
}

static int prepare_tools(const member *m, launch *how, pd_error *err)
{
    const char *extra_cas = fleet_path(m->fleet, EXTRA_CAS_DIR);
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config, "upstream:\n  extra_cas: \"%s\"\n", extra_cas);
    write_address(&config, "scheduler", m->fleet, &scheduler_kind);
    write_address(&config, "broker", m->fleet, &broker_kind);
    write_address(&config, "governor", m->fleet, &governor_kind);
    return pd_directory_make(extra_cas, 0755, err) < 0 ? -1 : finish(m, &config, how, err);
}

static int prepare_gateway(const member *m, launch *how, pd_error *err)
{
    const char *spool = fleet_path(m->fleet, "audit-spool");
    account owner;
    if (account_ensure(m->user, &owner, err) < 0 ||
        make_owned_directory(spool, owner, 0700, err) < 0)
        return -1;
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config, "audit:\n  spool_dir: \"%s\"\n", spool);
    write_address(&config, "scheduler", m->fleet, &scheduler_kind);
    write_address(&config, "builder", m->fleet, &builder_kind);
    write_address(&config, "store", m->fleet, &store_kind);
    write_address(&config, "broker", m->fleet, &broker_kind);
    write_address(&config, "governor", m->fleet, &governor_kind);
    write_address(&config, "tools", m->fleet, &tools_kind);
    return public_tls_prepare(m, &config, err) < 0 ? -1 : finish(m, &config, how, err);
}

static int prepare_helper(const member *m, launch *how, pd_error *err)
{
    const fleet_settings *settings = &m->fleet->settings;
    const char *worker_user = member_of(m->fleet, &worker_kind, m->host).user;
    const char *pager_user = pd_arena_format(m->fleet->arena, "paddock-pager-%d", m->host);
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config,
                     "host_dir: \"%s\"\nimages_dir: \"%s\"\nworker_user: %s\npager_user: %s\n"
                     "runtime:\n  kind: %s\n  allow_emulation: %s\n",
                     member_host_dir(m), settings->images_dir, worker_user, pager_user,
                     pd_vmm_wish_names[settings->runtime],
                     settings->allow_emulation ? "true" : "false");
    if (settings->firecracker)
        pd_buffer_printf(&config, "  firecracker: \"%s\"\n", settings->firecracker);
    if (account_ensure(worker_user, &(account){0}, err) < 0 ||
        account_ensure(pager_user, &(account){0}, err) < 0)
        return -1;
    return finish(m, &config, how, err);
}

static bool helper_answers(const member *m)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    pd_text_format(address.sun_path, sizeof address.sun_path, "%s/helper.sock", member_host_dir(m));
    pd_autoclose int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

static int tear_down_host(const member *m, pd_error *err)
{
    if (access(member_host_dir(m), F_OK) < 0)
        return 0;
    /* Only our own file: a mistake in the operator's must not keep a host from being stopped. */
    const char *argv[] = {service_program(m->fleet, m->kind->name, err), "teardown", "--config",
                          member_file(m, CONFIG_FILE), NULL};
    return argv[0] ? process_run(&(launch){.argv = argv}, NULL, err) : -1;
}

static void write_host_peers(pd_buffer *config, const fleet *f)
{
    write_address(config, "scheduler", f, &scheduler_kind);
    write_address(config, "broker", f, &broker_kind);
    write_address(config, "governor", f, &governor_kind);
}

static int prepare_egress(const member *m, launch *how, pd_error *err)
{
    const fleet *f = m->fleet;
    const char *extra_cas = fleet_path(f, EXTRA_CAS_DIR);
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config, "host_dir: \"%s\"\nworker_user: %s\nupstream:\n  extra_cas: \"%s\"\n",
                     member_host_dir(m), member_of(f, &worker_kind, m->host).user, extra_cas);
    if (!f->settings.joined_as) {
        write_host_peers(&config, f);
        write_address(&config, "tools", f, &tools_kind);
    }
    return pd_directory_make(extra_cas, 0755, err) < 0 ? -1 : finish(m, &config, how, err);
}

static int prepare_worker(const member *m, launch *how, pd_error *err)
{
    const fleet *f = m->fleet;
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config, "host_dir: \"%s\"\ntemplates_dir: \"%s\"\npool:\n  size: %d\n",
                     member_host_dir(m), fleet_templates_dir(f), f->settings.pool_size);
    if (f->settings.joined_as)
        return finish(m, &config, how, err);
    pd_buffer_printf(&config, "nats:\n  url: \"%s\"\n", nats_url(f));
    write_host_peers(&config, f);
    write_address(&config, "store", f, &store_kind);
    /* Each host would otherwise count on the whole machine's memory. */
    long machine_mib = sysconf(_SC_PHYS_PAGES) / ((long)PD_MIB / sysconf(_SC_PAGESIZE));
    if (f->settings.hosts > 1)
        pd_buffer_printf(&config, "capacity:\n  memory: %ldM\n", machine_mib / f->settings.hosts);

    return share_grant_public_key(m, &config, err) < 0 ? -1 : finish(m, &config, how, err);
}

const member_kind broker_kind = {
    .name = "credential-broker",
    .replicated = true,
    .user = "paddock-broker",
    .port_index = PORT_BROKER,
    .database = "broker",
    .stop_signal = SIGTERM,
    .prepare = prepare_broker,
    .is_ready = member_listens,
};

const member_kind store_kind = {
    .name = "snapshot-store",
    .replicated = true,
    .user = "paddock-store",
    .port_index = PORT_STORE,
    .database = "store",
    .stop_signal = SIGTERM,
    .prepare = prepare_store,
    .is_ready = member_listens,
};

const member_kind governor_kind = {
    .name = "governor",
    .replicated = true,
    .user = "paddock-governor",
    .port_index = PORT_GOVERNOR,
    .database = "governor",
    .stop_signal = SIGTERM,
    .prepare = prepare_governor,
    .is_ready = member_listens,
};

const member_kind scheduler_kind = {
    .name = "scheduler",
    .replicated = true,
    .user = "paddock-scheduler",
    .port_index = PORT_SCHEDULER,
    .database = "scheduler",
    .stop_signal = SIGTERM,
    .prepare = prepare_scheduler,
    .is_ready = member_listens,
};

const member_kind builder_kind = {
    .name = "template-builder",
    .replicated = true,
    .user = "paddock-builder",
    .port_index = PORT_BUILDER,
    .database = "builder",
    .stop_signal = SIGTERM,
    .prepare = prepare_builder,
    .is_ready = member_listens,
};

const member_kind tools_kind = {
    .name = "tool-gateway",
    .replicated = true,
    .user = "paddock-tools",
    .port_index = PORT_TOOLS,
    .database = "tools",
    .stop_signal = SIGTERM,
    .prepare = prepare_tools,
    .is_ready = member_listens,
};

const member_kind gateway_kind = {
    .name = "api-gateway",
    .replicated = true,
    .user = "paddock-gateway",
    .port_index = PORT_GATEWAY,
    .stop_signal = SIGTERM,
    .prepare = prepare_gateway,
    .is_ready = member_listens,
};

const member_kind helper_kind = {
    .name = "host-helper",
    .per_host = true,
    .port_index = NO_PORT,
    .stop_signal = SIGTERM,
    .prepare = prepare_helper,
    .is_ready = helper_answers,
    .tear_down = tear_down_host,
};

const member_kind egress_kind = {
    .name = "egress-gateway",
    .per_host = true,
    .user = "paddock-egress",
    .port_index = PORT_EGRESS,
    .stop_signal = SIGTERM,
    .prepare = prepare_egress,
    .is_ready = member_listens,
};

const member_kind worker_kind = {
    .name = "host-worker",
    .per_host = true,
    .user = "paddock-worker",
    .port_index = PORT_WORKER,
    .stop_signal = SIGTERM,
    .prepare = prepare_worker,
    .is_ready = member_listens,
};
