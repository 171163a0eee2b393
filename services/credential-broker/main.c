#include "common/base/log.h"
#include "common/service/service.h"
#include "services/credential-broker/broker.h"
#include "services/credential-broker/issuer/issuer.h"
#include "services/credential-broker/keys/vault.h"

enum { THREADS = 8, DATABASE_WAIT_MS = 5000, STATEMENT_TIMEOUT_MS = 15000 };
enum { MAX_REMEMBERED_GRANTS = 8192 };

struct settings {
    const char *listen;
    const char *database_url;
    const char *master_key_file;
    const char *grant_key_file;
    const char *issuer_url;
};

#define AT(member) offsetof(struct settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where other services reach it, as HOST:PORT.",
     .required = true},
    {"database.url", PD_OPTION_TEXT, AT(database_url),
     "A Postgres database in which it may make its tables.", .required = true},
    {"master_key_file", PD_OPTION_TEXT, AT(master_key_file),
     "Keys of 64 hex digits, one on each line. A rotation changes to the first.", .required = true},
    {"grant.public_key_file", PD_OPTION_TEXT, AT(grant_key_file),
     "The public half of the key with which the scheduler signs grants.", .required = true},
    {"issuer.url", PD_OPTION_TEXT, AT(issuer_url),
     "The API's URL as outside services know it. Without it, sandboxes get no identity tokens."},
    {0},
};

/* A wrong file stops the start, instead of failing the first resume. */
static int prepare(const struct broker *broker, pd_error *err)
{
    auto_keyring struct keyring keyring;
    if (keyring_load(broker->master_key_file, &keyring, err) < 0 ||
        pd_db_migrate_once_up(broker->db, &broker_schema, err) < 0)
        return -1;
    return vault_check(broker->db, &keyring, err);
}

static int run(pd_service *service, const void *loaded, pd_error *err)
{
    const struct settings *settings = loaded;
    pd_auto(pd_token_key) pd_token_key *grant_key =
        pd_token_key_load_public(settings->grant_key_file, err);
    if (!grant_key)
        return pd_wrap(err, "grant.public_key_file");
    pd_auto(pd_grant_cache) pd_grant_cache *verifier =
        pd_grant_cache_new(grant_key, MAX_REMEMBERED_GRANTS);
    pd_auto(issuer) issuer *signer = issuer_new(settings->issuer_url, err);
    if (!signer)
        return -1;
    pd_auto(pd_db) pd_db *db = pd_db_new(
        &(pd_db_settings){settings->database_url, THREADS, DATABASE_WAIT_MS, STATEMENT_TIMEOUT_MS},
        err);
    struct broker broker = {db, settings->master_key_file, verifier, signer};
    if (!db || prepare(&broker, err) < 0)
        return -1;
    pd_auto(pd_rpc_server) pd_rpc_server *server = pd_rpc_server_new(service->rpc, THREADS);
    broker_serve_keys(&broker, server);
    broker_serve_secrets(&broker, server);
    broker_serve_credentials(&broker, server);
    broker_serve_issuers(&broker, server);
    if (pd_rpc_server_start(server, settings->listen, &service->tls, err) < 0)
        return -1;
    pd_log_info("listening on port %d", pd_rpc_server_port(server));
    pd_readiness_depend(service->readiness,
                        (pd_dependency){"postgres", pd_db_check, db, .vital = true});
    pd_service_wait(service);
    return 0;
}

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "credential-broker",
        .summary = "Keeps tenants' keys and secrets, and the interception CA, under a master key.",
        .options = options,
        .settings_size = sizeof(struct settings),
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
