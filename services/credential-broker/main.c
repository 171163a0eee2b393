#include "common/base/log.h"
#include "common/service/service.h"
#include "services/credential-broker/key_service.h"
#include "services/credential-broker/keys/vault.h"

enum { THREADS = 4, DATABASE_WAIT_MS = 5000, STATEMENT_TIMEOUT_MS = 15000 };

struct settings {
    const char *listen;
    const char *database_url;
    const char *master_key_file;
};

#define AT(member) offsetof(struct settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where other services reach it, as HOST:PORT.",
     .required = true},
    {"database.url", PD_OPTION_TEXT, AT(database_url),
     "A Postgres database in which it may make its tables.", .required = true},
    {"master_key_file", PD_OPTION_TEXT, AT(master_key_file),
     "Keys of 64 hex digits, one on each line. A rotation changes to the first.", .required = true},
    {0},
};

/* A wrong file stops the start, instead of failing the first resume. */
static int prepare(const struct key_service *keys, pd_error *err)
{
    auto_keyring struct keyring keyring;
    if (keyring_load(keys->master_key_file, &keyring, err) < 0 ||
        pd_db_migrate_once_up(keys->db, &broker_schema, err) < 0)
        return -1;
    return vault_check(keys->db, &keyring, err);
}

static int run(pd_service *service, const void *loaded, pd_error *err)
{
    const struct settings *settings = loaded;
    pd_auto(pd_db) pd_db *db = pd_db_new(
        &(pd_db_settings){settings->database_url, THREADS, DATABASE_WAIT_MS, STATEMENT_TIMEOUT_MS},
        err);
    struct key_service keys = {db, settings->master_key_file};
    if (!db || prepare(&keys, err) < 0)
        return -1;
    pd_auto(pd_rpc_server) pd_rpc_server *server = pd_rpc_server_new(service->rpc, THREADS);
    key_service_serve(&keys, server);
    if (pd_rpc_server_start(server, settings->listen, &service->tls, err) < 0)
        return -1;
    pd_log_info("listening on port %d", pd_rpc_server_port(server));
    pd_service_wait(service);
    return 0;
}

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "credential-broker",
        .summary = "Keeps each tenant's storage key, wrapped by a master key.",
        .options = options,
        .settings_size = sizeof(struct settings),
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
