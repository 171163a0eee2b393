#include <malloc.h>
#include <sodium.h>
#include <string.h>

#include "common/base/log.h"
#include "common/db/migrate.h"
#include "common/service/peers.h"
#include "common/service/service.h"
#include "paddock/internal/v1/broker.rpc.h"
#include "services/snapshot-store/api/api.h"
#include "services/snapshot-store/upkeep/janitor.h"

enum { DATABASE_WAIT_MS = 15000, STATEMENT_TIMEOUT_MS = 60000, BROKER_TIMEOUT_MS = 10000 };
enum { UNARY_THREADS = 64 };

extern const pd_db_schema snapshot_store_schema;

struct settings {
    const char *listen;
    const char *database_url;
    uint64_t database_connections;
    const char *broker_address;
    const char *grant_key_file;
    uint64_t cache_mib;
    int64_t collect_interval_ms;
    int64_t base_lifetime_ms;
    const char *read_delay_file;
    struct volume_limits volumes;
    pd_blob_settings storage;
};

#define AT(member) offsetof(struct settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where hosts and schedulers reach it, as HOST:PORT.",
     .required = true},
    {"database.url", PD_OPTION_TEXT, AT(database_url),
     "A Postgres database in which it may make its tables.", .required = true},
    {"database.connections", PD_OPTION_NUMBER, AT(database_connections),
     "The most connections that it opens to Postgres.", "16", .min = 2, .max = 1000},
    {"broker.address", PD_OPTION_TEXT, AT(broker_address), "The credential broker, as HOST:PORT.",
     .required = true},
    {"grant.public_key_file", PD_OPTION_TEXT, AT(grant_key_file),
     "The public half of the scheduler's key, in PEM form.", .required = true},
    {"manifest_cache.size", PD_OPTION_MEBIBYTES, AT(cache_mib),
     "Memory for manifests; each MiB covers about 200 MiB of snapshots.", "128M", .min = 1,
     .max = 65536},
    {"gc.interval", PD_OPTION_DURATION, AT(collect_interval_ms),
     "The pause between garbage collections.", "1h", .min = 100},
    {"gc.base_lifetime", PD_OPTION_DURATION, AT(base_lifetime_ms),
     "How long a host's base is kept after its last use.", "7d", .min = 600000},
    {"volumes.max_size", PD_OPTION_MEBIBYTES, AT(volumes.max_mib),
     "The largest size limit that a volume may be given, and the default.", "100G", .min = 1,
     .max = 1 << 30},
    {"volumes.max_files", PD_OPTION_NUMBER, AT(volumes.max_files),
     "The most files, directories and links in one volume.", "1000000", .min = 1,
     .max = 1000000000},
    {"volumes.max_per_tenant", PD_OPTION_NUMBER, AT(volumes.max_per_tenant),
     "The most volumes of one tenant.", "1000", .max = 1000000},
    {"faults.read_delay_file", PD_OPTION_TEXT, AT(read_delay_file),
     "For benchmarks: while this file holds a duration, every read waits that long."},
    {0},
};

static int ask_broker(void *broker, const char *tenant, bool create, uint8_t key[STORAGE_KEY_SIZE],
                      pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__GetStorageKeyRequest request =
        PADDOCK__INTERNAL__V1__GET_STORAGE_KEY_REQUEST__INIT;
    request.tenant_id = (char *)tenant;
    request.create = create;
    Paddock__Internal__V1__GetStorageKeyResponse *response;
    const pd_rpc_options patient = {.timeout_ms = BROKER_TIMEOUT_MS, .wait_for_ready = true};
    if (pd_call_get_storage_key(broker, &patient, &request, &arena, &response, err) < 0)
        return -1;
    if (response->key.len != STORAGE_KEY_SIZE)
        return pd_fail(err, PD_INTERNAL, "the key has %zu bytes", response->key.len);
    memcpy(key, response->key.data, STORAGE_KEY_SIZE);
    sodium_memzero(response->key.data, STORAGE_KEY_SIZE);
    return 0;
}

static int serve(pd_service *service, const struct settings *settings, struct store *store,
                 const pd_token_key *grant_key, pd_error *err)
{
    pd_rpc_server *server = pd_rpc_server_new(service->rpc, UNARY_THREADS);
    struct api *api = api_new(
        service->loop, server, store,
        &(struct api_settings){grant_key, settings->base_lifetime_ms, settings->read_delay_file});
    struct janitor *janitor = janitor_start(service->loop, store, settings->collect_interval_ms,
                                            settings->base_lifetime_ms);
    int result = pd_rpc_server_start(server, settings->listen, &service->tls, err);
    if (result == 0) {
        pd_log_info("listening on port %d", pd_rpc_server_port(server));
        pd_readiness_depend(service->readiness,
                            (pd_dependency){"postgres", pd_db_check, store->db, .vital = true});
        pd_service_wait(service);
    }
    store->stopping = true;
    janitor_stop(janitor);
    pd_rpc_server_free(server);
    api_free(api);
    return result;
}

static int run(pd_service *service, const void *given, pd_error *err)
{
    const struct settings *settings = given;
    /* Buffers of a few MiB come and go all the time, and fresh pages for each would cost more than
     * encrypting them. */
    mallopt(M_MMAP_THRESHOLD, 16 * PD_MIB);
    mallopt(M_TRIM_THRESHOLD, 32 * PD_MIB);

    pd_auto(pd_token_key) pd_token_key *grant_key =
        pd_token_key_load_public(settings->grant_key_file, err);
    if (!grant_key)
        return pd_wrap(err, "grant.public_key_file");
    pd_auto(pd_blobs) pd_blobs *blobs = pd_blobs_open(&settings->storage, err);
    if (!blobs)
        return -1;
    pd_auto(pd_rpc_channel) pd_rpc_channel *broker =
        pd_service_connect(service, "credential-broker", settings->broker_address, err);
    if (!broker)
        return pd_wrap(err, "broker.address");
    pd_auto(pd_db) pd_db *db =
        pd_db_new(&(pd_db_settings){settings->database_url, settings->database_connections,
                                    DATABASE_WAIT_MS, STATEMENT_TIMEOUT_MS},
                  err);
    if (!db || pd_db_migrate_once_up(db, &snapshot_store_schema, err) < 0)
        return -1;

    struct keyring *keyring = keyring_new(ask_broker, broker);
    struct store *store =
        store_open(service->loop, db, blobs, keyring, settings->cache_mib * PD_MIB, err);
    if (store)
        store->volume_limits = settings->volumes;
    int result = store ? serve(service, settings, store, grant_key, err) : -1;
    store_free(store);
    keyring_free(keyring);
    return result;
}

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "snapshot-store",
        .summary = "Keeps snapshots and volumes, encrypted and deduplicated, in a folder or in S3.",
        .options = options,
        .settings_size = sizeof(struct settings),
        .member_options = pd_blob_options,
        .member_offset = AT(storage),
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
