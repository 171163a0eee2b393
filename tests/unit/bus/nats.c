#include "tests/unit/bus/nats.h"

#include "common/base/text.h"
#include "common/pki/pki.h"

#define LISTENING "Listening for client connections on 127.0.0.1:"

static void *folder;
static pd_arena arena;
static pd_credential authority;
static pid_t server;
static long port = -1; /* the first start picks one */

static pd_validity today(void)
{
    return (pd_validity){time(NULL) - 60, time(NULL) + 3600};
}

static pd_tls_files certify(const char *name)
{
    pd_autocredential pd_credential leaf = {0};
    pd_error err;
    assert_ok(pd_pki_issue(&authority, (const char *[]){name, NULL}, today(), &leaf, &err), &err);
    return (pd_tls_files){
        scratch_write(folder, "ca.pem", authority.certificate, &arena),
        scratch_write(folder, pd_arena_format(&arena, "%s.pem", name), leaf.certificate, &arena),
        scratch_write(folder, pd_arena_format(&arena, "%s.key", name), leaf.key, &arena)};
}

static const char *read_log(void)
{
    pd_autobuffer pd_buffer log = {0};
    pd_file_read(AT_FDCWD, pd_arena_format(&arena, "%s/log", (char *)folder), PD_MIB, &log, NULL);
    return pd_arena_strdup(&arena, pd_buffer_text(&log));
}

int nats_count_logged(const char *text)
{
    int count = 0;
    for (const char *at = read_log(); (at = strstr(at, text)); at++)
        count++;
    return count;
}

void nats_start(const char *name)
{
    pd_tls_files tls = certify(name);
    pd_autofree char *config = pd_format(
        "host: 127.0.0.1\nport: %ld\njetstream {store_dir: store}\n"
        "tls {ca_file: '%s', cert_file: '%s', key_file: '%s', verify_and_map: true, timeout: 30}\n"
        "authorization {users: [{user: service}, {user: host, permissions: {publish: 'own.>'}}]}\n",
        port, tls.ca_file, tls.cert_file, tls.key_file);
    scratch_write(folder, "log", "", &arena);
    const char *argv[] = {"/usr/sbin/nats-server", "--config",
                          scratch_write(folder, "nats.conf", config, &arena), NULL};
    server = daemon_start(folder, argv, false);
    await_true(nats_count_logged("Server is ready"));
    const char *line = strstr(read_log(), LISTENING);
    assert_non_null(line);
    port = strtol(line + strlen(LISTENING), NULL, 10);
}

void nats_stop(void)
{
    daemon_stop(server, SIGKILL);
}

int nats_setup(void **state)
{
    (void)state;
    if (scratch_setup(&folder) < 0 || pd_pki_new_authority("test", today(), &authority, NULL) < 0)
        return -1;
    nats_start(PD_BUS_SERVER_NAME);
    return 0;
}

int nats_teardown(void **state)
{
    (void)state;
    nats_stop();
    pd_credential_done(&authority);
    pd_arena_done(&arena);
    return scratch_teardown(&folder);
}

pd_bus *nats_client(const char *user)
{
    pd_tls_files tls = certify(user);
    pd_bus *bus = pd_bus_connect(pd_arena_format(&arena, "tls://127.0.0.1:%ld", port), &tls, NULL);
    assert_non_null(bus);
    return bus;
}
