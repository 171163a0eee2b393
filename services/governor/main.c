#include "common/base/log.h"
#include "common/service/peers.h"
#include "common/service/service.h"
#include "services/governor/approvals/service.h"
#include "services/governor/audit/chores.h"
#include "services/governor/audit/service.h"
#include "services/governor/budgets/service.h"
#include "services/governor/effects/service.h"
#include "services/governor/egress/service.h"
#include "services/governor/monitoring/chores.h"
#include "services/governor/schema.h"

enum {
    THREADS = 8,
    CHORES = 5 + APPROVAL_THREADS,
    DATABASE_WAIT_MS = 5000,
    STATEMENT_TIMEOUT_MS = 15000
};

struct settings {
    const char *listen;
    const char *database_url;
    const char *grant_public_key_file;
    const char *audit_key_file;
    struct audit_upkeep audit;
    const char *scheduler_address;
    const char *broker_address;
    struct monitor_retention monitoring;
    int64_t monitoring_trim_ms;
    struct desk approvals;
    pd_web_settings web;
};

#define AT(member) offsetof(struct settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where other services reach it, as HOST:PORT.",
     .required = true},
    {"database.url", PD_OPTION_TEXT, AT(database_url),
     "A Postgres database in which it may make its tables.", .required = true},
    {"scheduler.address", PD_OPTION_TEXT, AT(scheduler_address), "The scheduler, as HOST:PORT.",
     .required = true},
    {"broker.address", PD_OPTION_TEXT, AT(broker_address), "The credential broker, as HOST:PORT.",
     .required = true},
    {"grant.public_key_file", PD_OPTION_TEXT, AT(grant_public_key_file),
     "The public half of the key that the scheduler signs grants with.", .required = true},
    {"audit.key_file", PD_OPTION_TEXT, AT(audit_key_file),
     "P-256 keys, as PEM. The first signs audit logs, and the others did before.",
     .required = true},
    {"audit.max_age", PD_OPTION_DURATION, AT(audit.keep.all.max_age_ms),
     "How long a record of an audit log is kept.", "90d", .min = 1000,
     .max = UINT64_C(3650) * 24 * 3600 * 1000},
    {"audit.max_records", PD_OPTION_NUMBER, AT(audit.keep.all.max_count),
     "How many are kept for each tenant, besides egress. The oldest go first.", "10000000",
     .min = 1, .max = UINT64_C(1) << 40},
    {"egress_log.max_age", PD_OPTION_DURATION, AT(audit.keep.egress.max_age_ms),
     "How long a record of egress is kept, if that is shorter.", "30d", .min = 1000,
     .max = UINT64_C(3650) * 24 * 3600 * 1000},
    {"egress_log.max_entries", PD_OPTION_NUMBER, AT(audit.keep.egress.max_count),
     "How many of those are kept for each tenant. The oldest go first.", "1000000", .min = 1,
     .max = UINT64_C(1) << 40},
    {"audit.trim_interval", PD_OPTION_DURATION, AT(audit.trim_interval_ms),
     "How often those four are applied.", "1m", .min = 100},
    {"audit.checkpoint_interval", PD_OPTION_DURATION, AT(audit.checkpoint_interval_ms),
     "How often a log that has grown gets a signed checkpoint.", "1m", .min = 100},
    {"audit.patience", PD_OPTION_DURATION, AT(audit.patience_ms),
     "How long a call may take before it is recorded as begun.", "10s", .min = 1000},
    {"monitoring.max_age", PD_OPTION_DURATION, AT(monitoring.max_age_ms),
     "How long a sandbox's log entries and samples are kept.", "7d", .min = 1000,
     .max = UINT64_C(3650) * 24 * 3600 * 1000},
    {"monitoring.max_entries", PD_OPTION_NUMBER, AT(monitoring.max_entries),
     "How many log entries are kept for each sandbox. The oldest go first.", "10000", .min = 1,
     .max = UINT32_MAX},
    {"monitoring.max_samples", PD_OPTION_NUMBER, AT(monitoring.max_samples),
     "How many samples are kept for each sandbox.", "17280", .min = 1, .max = UINT32_MAX},
    {"monitoring.max_deleted_sandboxes", PD_OPTION_NUMBER, AT(monitoring.max_deleted_sandboxes),
     "How many of each tenant's deleted sandboxes keep theirs.", "10000", .min = 1,
     .max = UINT32_MAX},
    {"monitoring.trim_interval", PD_OPTION_DURATION, AT(monitoring_trim_ms),
     "How often the age and that number are applied.", "1m", .min = 100},
    {"approvals.holder_timeout", PD_OPTION_DURATION, AT(approvals.holder_timeout_ms),
     "How long the gateway that holds a request may be silent before its approval ends.", "30s",
     .min = 5000, .max = UINT64_C(3600) * 1000},
    {"approvals.max_age", PD_OPTION_DURATION, AT(approvals.max_age_ms),
     "How long an approval is kept, with its headers and body.", "7d", .min = 60000,
     .max = UINT64_C(3650) * 24 * 3600 * 1000},
    {"approvals.max_entries", PD_OPTION_NUMBER, AT(approvals.max_entries),
     "How many that have ended are kept for each tenant. The oldest go first.", "10000", .min = 1,
     .max = UINT32_MAX},
    PD_WEB_OPTIONS(AT(web)),
    {0},
};

static pd_audit_keys *load_audit_keys(const char *path, pd_error *err)
{
    pd_auto(pd_audit_keys) pd_audit_keys *keys = pd_audit_keys_load(path, err);
    if (keys && pd_audit_keys_can_sign(keys))
        return pd_take(keys);
    if (keys)
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "the first key in %s is not private", path);
    pd_error_prefix(err, "audit.key_file, which 'paddock credentials' makes");
    return NULL;
}

static int run(pd_service *service, const void *loaded, pd_error *err)
{
    const struct settings *settings = loaded;
    pd_auto(pd_token_key) pd_token_key *grant_key =
        pd_token_key_load_public(settings->grant_public_key_file, err);
    pd_auto(pd_audit_keys) pd_audit_keys *audit_keys =
        grant_key ? load_audit_keys(settings->audit_key_file, err) : NULL;
    pd_auto(pd_rpc_channel) pd_rpc_channel *scheduler =
        audit_keys ? pd_service_connect(service, "scheduler", settings->scheduler_address, err)
                   : NULL;
    pd_auto(pd_rpc_channel) pd_rpc_channel *broker =
        scheduler ? pd_service_connect(service, "credential-broker", settings->broker_address, err)
                  : NULL;
    if (!broker)
        return -1;
    pd_auto(pd_db) pd_db *db = pd_db_new(&(pd_db_settings){settings->database_url, THREADS + CHORES,
                                                           DATABASE_WAIT_MS, STATEMENT_TIMEOUT_MS},
                                         err);
    if (!db || pd_db_migrate_once_up(db, &governor_schema, err) < 0)
        return -1;

    struct desk desk = settings->approvals;
    desk.db = db;
    desk.grant_key = grant_key;
    pd_auto(approval_service) approval_service *approvals =
        approval_service_start(&desk, &settings->web, scheduler, broker, err);
    if (!approvals)
        return -1;
    struct egress_service egress = {db, grant_key};
    pd_auto(audit_chores) audit_chores *upkeep =
        audit_chores_start(db, audit_keys, settings->audit);
    struct monitoring monitoring = {{db, settings->monitoring}, scheduler};
    pd_auto(monitoring_chores) monitoring_chores *chores =
        monitoring_chores_start(&monitoring, settings->monitoring_trim_ms);
    struct audit_service audit = {db, audit_keys, grant_key, &monitoring};
    struct spending_service spending = {db, grant_key};
    pd_auto(pd_rpc_server) pd_rpc_server *server = pd_rpc_server_new(service->rpc, THREADS);
    approval_service_serve(approvals, server);
    audit_serve_trail(&audit, server);
    audit_serve_queries(&audit, server);
    egress_service_serve(&egress, server);
    spending_service_serve(&spending, server);
    effect_service_serve(db, server);
    monitoring_serve_reports(&monitoring, server);
    monitoring_serve_queries(&monitoring, server);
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
        .name = "governor",
        .summary = "Keeps each tenant's audit log, approvals, budgets, logs and metrics.",
        .options = options,
        .settings_size = sizeof(struct settings),
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
