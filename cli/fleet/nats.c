#include "cli/fleet/nats.h"

#include <signal.h>

#include "cli/fleet/secrets.h"
#include "common/bus/bus.h"

#define CONFIG_FILE "nats.conf"

const char *nats_program(const fleet *f, pd_error *err)
{
    pd_autofree char *path = find_program("nats-server");
    if (path)
        return pd_arena_strdup(f->arena, path);
    pd_error_set(err, PD_FAILED_PRECONDITION, "",
                 "nats-server is not in PATH; install the package 'nats-server'");
    return NULL;
}

const char *nats_url(const fleet *f)
{
    return pd_arena_format(f->arena, "tls://%s:%d", fleet_address(f), f->settings.ports[PORT_NATS]);
}

static void write_publisher(pd_buffer *config, const char *user, const char *subjects)
{
    pd_buffer_printf(config,
                     "    {user: \"%s\", permissions: {\n"
                     "      publish: {allow: \"" PD_SUBJECT_HOST_PREFIX "%s\"}\n"
                     "      subscribe: {deny: \">\"}\n"
                     "    }}\n",
                     user, subjects);
}

static void write_users(const fleet *f, pd_buffer *config)
{
    pd_autofree char *scheduler = pd_identity_name(scheduler_kind.name, NULL);
    pd_buffer_printf(config, "authorization {\n  users: [\n    {user: \"%s\"}\n", scheduler);
    for (int host = 1; host <= f->settings.hosts; host++) {
        const char *id = member_of(f, &worker_kind, host).host_id;
        pd_autofree char *name = pd_identity_name(worker_kind.name, id);
        write_publisher(config, name, pd_arena_format(f->arena, "%s.>", id));
    }
    write_publisher(config, PD_BUS_JOINED_USER, "*" PD_SUBJECT_JOINED_SUFFIX);
    pd_buffer_append_text(config, "  ]\n}\n");
}

static int prepare(const member *m, launch *how, pd_error *err)
{
    const fleet *f = m->fleet;
    const char *store = fleet_path(f, "nats/store");
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_printf(&config,
                     "listen: \"%s:%d\"\n"
                     "jetstream {\n  store_dir: \"%s\"\n}\n"
                     "tls {\n  ca_file: \"%s\"\n  cert_file: \"%s\"\n  key_file: \"%s\"\n"
                     "  verify_and_map: true\n  timeout: 10\n}\n",
                     fleet_address(f), m->port, store, member_file(m, TLS_CA_FILE),
                     member_file(m, TLS_CERT_FILE), member_file(m, TLS_KEY_FILE));
    write_users(f, &config);

    account *owner = pd_arena_new(f->arena, account);
    const char *argv[] = {nats_program(f, err), "--config", member_file(m, CONFIG_FILE), NULL};
    if (!argv[0] || account_ensure(m->user, owner, err) < 0 ||
        make_owned_directory(store, *owner, 0700, err) < 0 || secrets_certify(m, err) < 0)
        return -1;
    *how = (launch){join_words(f->arena, argv, NULL), owner};
    return member_write(m, CONFIG_FILE, pd_buffer_text(&config), err);
}

const member_kind nats_kind = {
    .name = "nats",
    .user = "paddock-nats",
    .port_index = PORT_NATS,
    .stop_signal = SIGINT,
    .prepare = prepare,
    .is_ready = member_listens,
};
