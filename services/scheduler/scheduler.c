#include "services/scheduler/scheduler.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/monitor.methods.h"
#include "paddock/internal/v1/standby.methods.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/db/migrate.h"
#include "common/service/peers.h"
#include "services/scheduler/accounts/bailiff.h"
#include "services/scheduler/accounts/meter.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/events/watchers.h"
#include "services/scheduler/fleet/addresses.h"
#include "services/scheduler/fleet/census.h"
#include "services/scheduler/fleet/drainer.h"
#include "services/scheduler/fleet/inspector.h"
#include "services/scheduler/fleet/reconciler.h"
#include "services/scheduler/fleet/roster.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/history/janitor.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/policy/network.h"
#include "services/scheduler/store/keys.h"

#define DATABASE_WAIT_MS 5000
#define STATEMENT_TIMEOUT_MS 15000
#define CALL_TIMEOUT_MS 10000
#define PATIENT_TIMEOUT_MS (6 * US_PER_HOUR / US_PER_MS)
/* Threads start on demand. However slow the hosts are, this many are left for other calls. */
#define SPARE_THREADS 64

extern const pd_db_schema scheduler_schema;

static bool is_serving(void *scheduler)
{
    return !((struct scheduler *)scheduler)->stopping;
}

pd_rpc_options scheduler_patient_call(struct scheduler *scheduler)
{
    return (pd_rpc_options){
        .timeout_ms = PATIENT_TIMEOUT_MS, .still_wanted = is_serving, .user = scheduler};
}

/* It waits, since the connection to a service that has just started takes a moment. */
int scheduler_ask(struct scheduler *scheduler, pd_rpc_channel *service, const pd_method *method,
                  const ProtobufCMessage *request, pd_arena *arena, void *response, pd_error *err)
{
    pd_rpc_options options = scheduler_patient_call(scheduler);
    options.timeout_ms = CALL_TIMEOUT_MS;
    options.wait_for_ready = true;
    if (pd_rpc_call(service, method, &options, request, arena, response, err) == 0)
        return 0;
    if (err->code == PD_UNAVAILABLE || err->code == PD_DEADLINE_EXCEEDED ||
        err->code == PD_CANCELLED)
        return pd_fail(err, PD_UNAVAILABLE, "the %s does not answer; try again",
                       service == scheduler->governor ? "governor" : "snapshot store");
    return -1;
}

uint32_t scheduler_lease_ms(const struct scheduler *scheduler, int64_t heartbeat_time)
{
    if (scheduler->settings->no_fencing)
        return UINT32_MAX;
    return network_lease_ms(heartbeat_time, scheduler->settings->lease_ms, pd_wall_us());
}

static int open_database(struct scheduler *scheduler, const struct scheduler_settings *settings,
                         pd_error *err)
{
    char bootstrap_key[PD_API_KEY_SIZE];
    if (secret_load_api_key(settings->bootstrap_key_file, bootstrap_key, err) < 0)
        return pd_wrap(err, "bootstrap.key_file");
    scheduler->db = pd_db_new(&(pd_db_settings){.url = settings->database_url,
                                                .max_connections = settings->database_connections,
                                                .wait_ms = DATABASE_WAIT_MS,
                                                .timeout_ms = STATEMENT_TIMEOUT_MS},
                              err);
    if (!scheduler->db || pd_db_migrate_once_up(scheduler->db, &scheduler_schema, err) < 0)
        return -1;
    return keys_bootstrap(scheduler->db, bootstrap_key, err);
}

static int start(struct scheduler *scheduler, pd_service *service,
                 const struct scheduler_settings *settings, pd_error *err)
{
    scheduler->retention.max_bytes = settings->retention_max_mib * PD_MIB;
    if (retention_parse_tiers(settings->retention_tiers, &scheduler->retention, err) < 0)
        return pd_wrap(err, "retention.tiers");
    if (secret_load(settings->secret_file, &scheduler->secret, err) < 0)
        return pd_wrap(err, "access_token.secret_file");
    if (!(scheduler->grants = grants_new(service->loop, settings->grant_key_file, err)))
        return pd_wrap(err, "grant.private_key_file");
    if (!(scheduler->web = pd_web_new(&settings->web, err)) ||
        registrar_open(settings, &service->tls, &scheduler->registrar, err) < 0 ||
        open_database(scheduler, settings, err) < 0 ||
        !(scheduler->bus = pd_bus_connect(settings->nats_url, &service->tls, err)))
        return -1;
    scheduler->snapshot_store =
        pd_service_connect(service, "snapshot-store", settings->store_address, err);
    scheduler->broker =
        pd_service_connect(service, "credential-broker", settings->broker_address, err);
    scheduler->governor = pd_service_connect(service, "governor", settings->governor_address, err);
    scheduler->builder =
        pd_service_connect(service, "template-builder", settings->builder_address, err);
    if (!scheduler->snapshot_store || !scheduler->broker || !scheduler->governor ||
        !scheduler->builder)
        return -1;
    if (settings->tools_address && !(scheduler->tools = pd_service_connect(
                                         service, "tool-gateway", settings->tools_address, err)))
        return -1;
    scheduler->addresses = addresses_start(scheduler);
    scheduler->roster = roster_new();
    scheduler->workers = workers_new(service->rpc, &service->tls);
    scheduler->relay = relay_start(scheduler->db, scheduler->bus);
    scheduler->watchers = watchers_new(scheduler);
    scheduler->janitor = janitor_start(scheduler);
    scheduler->meter = meter_start(scheduler);
    scheduler->background = background_new(scheduler);
    scheduler->inspector = inspector_start(scheduler);
    scheduler->reconciler = reconciler_start(scheduler, settings->lease_ms);
    scheduler->drainer = drainer_start(scheduler);
    scheduler->bailiff = bailiff_start(scheduler);
    scheduler->server =
        pd_rpc_server_new(service->rpc, MAX_WAITING_CALLS + MAX_INQUIRIES + SPARE_THREADS);
    api_serve_sandboxes(scheduler);
    api_serve_snapshots(scheduler);
    api_serve_tenants(scheduler);
    api_serve_identity(scheduler);
    api_serve_browser_sign_in(scheduler);
    api_serve_quotas(scheduler);
    api_serve_budgets(scheduler);
    api_serve_hosts(scheduler);
    api_serve_enrolment(scheduler);
    api_serve_network(scheduler);
    api_serve_directory(scheduler);
    api_serve_monitor_directory(scheduler);
    api_serve_egress_directory(scheduler);
    api_serve_workshop(scheduler);
    api_serve_toolshed(scheduler);
    static const pd_method *const routine[] = {&pd_method_list_answers, &pd_method_read_events,
                                               &pd_method_resolve_key, &pd_method_resolve_sandbox};
    for (size_t i = 0; i < PD_COUNT(routine); i++)
        pd_rpc_server_mark_routine(scheduler->server, routine[i]);
    return pd_rpc_server_start(scheduler->server, settings->listen, &service->tls, err);
}

static void stop(struct scheduler *scheduler)
{
    scheduler->stopping = true;
    pd_rpc_server_free(scheduler->server);
    bailiff_stop(scheduler->bailiff);
    pd_ticker_stop(scheduler->drainer);
    reconciler_stop(scheduler->reconciler);
    inspector_stop(scheduler->inspector);
    background_free(scheduler->background);
    pd_ticker_stop(scheduler->meter);
    pd_ticker_stop(scheduler->janitor);
    watchers_free(scheduler->watchers);
    relay_stop(scheduler->relay);
    workers_free(scheduler->workers);
    roster_free(scheduler->roster);
    addresses_stop(scheduler->addresses);
    pd_rpc_channel_free(scheduler->tools);
    pd_rpc_channel_free(scheduler->builder);
    pd_rpc_channel_free(scheduler->governor);
    pd_rpc_channel_free(scheduler->broker);
    pd_rpc_channel_free(scheduler->snapshot_store);
    pd_bus_free(scheduler->bus);
    pd_db_free(scheduler->db);
    registrar_free(scheduler->registrar);
    pd_web_free(scheduler->web);
    grants_free(scheduler->grants);
}

int scheduler_run(pd_service *service, const void *settings, pd_error *err)
{
    pd_cleanup(stop) struct scheduler scheduler = {.loop = service->loop, .settings = settings};
    if (start(&scheduler, service, settings, err) < 0)
        return -1;
    pd_log_info("listening on port %d", pd_rpc_server_port(scheduler.server));
    pd_readiness_depend(service->readiness,
                        (pd_dependency){"postgres", pd_db_check, scheduler.db, .vital = true});
    /* Without NATS it still answers for keys, routes and policies. */
    pd_readiness_depend(service->readiness, (pd_dependency){"nats", pd_bus_check, scheduler.bus});
    pd_ticker *census = service->monitored ? census_start(scheduler.db) : NULL;
    pd_service_wait(service);
    pd_ticker_stop(census);
    return 0;
}
