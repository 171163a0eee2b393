#include <limits.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/loop/ticker.h"
#include "common/service/peers.h"
#include "services/tool-gateway/api/api.h"
#include "services/tool-gateway/catalogue/catalogue.h"
#include "services/tool-gateway/endpoint/endpoint.h"
#include "services/tool-gateway/links/errand.h"

/* A registration holds its thread while its server starts. */
enum { THREADS = 128, CONNECTIONS = 16, DATABASE_WAIT_MS = 5000, STATEMENT_TIMEOUT_MS = 60000 };
enum { TIDY_INTERVAL_MS = 60000, UNUSED_MS = 30 * 60000 };

struct settings {
    const char *listen;
    const char *database_url;
    const char *scheduler_address;
    const char *broker_address;
    const char *governor_address;
    pd_web_settings web;
};

#define AT(member) offsetof(struct settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where hosts and other services reach it, as HOST:PORT.",
     .required = true},
    {"database.url", PD_OPTION_TEXT, AT(database_url), "The Postgres database for its catalogue.",
     .required = true},
    {"scheduler.address", PD_OPTION_TEXT, AT(scheduler_address), "HOST:PORT.", .required = true},
    {"broker.address", PD_OPTION_TEXT, AT(broker_address), "HOST:PORT.", .required = true},
    {"governor.address", PD_OPTION_TEXT, AT(governor_address), "HOST:PORT.", .required = true},
    PD_WEB_OPTIONS(AT(web)),
    {0},
};

static int tidy(void *user, pd_error *err)
{
    struct gateway *gateway = user;
    shelf_sweep(gateway->catalogues, pd_monotonic_ms() - UNUSED_MS);
    shelf_sweep(gateway->links, pd_monotonic_ms() - UNUSED_MS);
    return tables_trim(gateway->db, err);
}

static int meet(const pd_service *service, const char *name, const char *address, struct peer *peer,
                pd_error *err)
{
    *peer = (struct peer){name, pd_service_connect(service, name, address, err)};
    return peer->channel ? 0 : -1;
}

static int serve(pd_service *service, struct gateway *gateway, const char *listen, pd_error *err)
{
    pd_auto(tally) tally *work = gateway->work = tally_new();
    pd_auto(shelf) shelf *catalogues = gateway->catalogues = catalogues_new();
    pd_auto(shelf) shelf *links = gateway->links = links_new();
    pd_ticker *janitor = pd_ticker_start("tidying", TIDY_INTERVAL_MS, tidy, gateway);
    pd_rpc_server *server = pd_rpc_server_new(service->rpc, THREADS);
    endpoint *door = endpoint_new(gateway, server);
    api_serve(gateway, server);
    int result = pd_rpc_server_start(server, listen, &service->tls, err);
    if (result == 0) {
        pd_log_info("listening on port %d", pd_rpc_server_port(server));
        pd_readiness_depend(service->readiness,
                            (pd_dependency){"postgres", pd_db_check, gateway->db, .vital = true});
        service->drain = (pd_service_hook){endpoint_drain, door};
        service->drain_ends_streams = true;
        pd_service_wait(service);
    }
    gateway->stopping = true;
    pd_rpc_server_free(server);
    endpoint_free(door);
    pd_ticker_stop(janitor);
    return result;
}

static int run(pd_service *service, const void *loaded, pd_error *err)
{
    const struct settings *settings = loaded;
    const pd_db_settings pool = {settings->database_url, CONNECTIONS, DATABASE_WAIT_MS,
                                 STATEMENT_TIMEOUT_MS};
    pd_auto(pd_web) pd_web *web = pd_web_new(&settings->web, err);
    pd_auto(pd_db) pd_db *db = web ? pd_db_new(&pool, err) : NULL;
    if (!db || pd_db_migrate_once_up(db, &tools_schema, err) < 0)
        return -1;
    pd_autoarena pd_arena arena = {0};
    char machine[HOST_NAME_MAX + 1] = "";
    gethostname(machine, HOST_NAME_MAX);
    struct gateway gateway = {
        service, digest_of(pd_arena_format(&arena, "%s %s", machine, settings->listen), &arena), db,
        web};
    int result = -1;
    if (meet(service, "scheduler", settings->scheduler_address, &gateway.scheduler, err) == 0 &&
        meet(service, "credential-broker", settings->broker_address, &gateway.broker, err) == 0 &&
        meet(service, "governor", settings->governor_address, &gateway.governor, err) == 0)
        result = serve(service, &gateway, settings->listen, err);
    pd_rpc_channel_free(gateway.scheduler.channel);
    pd_rpc_channel_free(gateway.broker.channel);
    pd_rpc_channel_free(gateway.governor.channel);
    return result;
}

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "tool-gateway",
        .summary = "Keeps tenants' MCP servers, and makes their sandboxes' calls of tools.",
        .options = options,
        .settings_size = sizeof(struct settings),
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
