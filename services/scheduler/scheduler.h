/* The scheduler's parts. A replica holds nothing that matters: Postgres is the truth.
 *
 *   api/     the RPC handlers          policy/  every decision, as pure functions
 *   store/   the tables                fleet/   calls to hosts, heartbeats, the reconciler
 *   auth/    secrets and grants        events/  from the outbox to NATS, and on to watchers */
#pragma once

#include <stdatomic.h>

#include "common/bus/bus.h"
#include "common/db/db.h"
#include "common/rpc/server.h"
#include "common/service/service.h"
#include "services/scheduler/auth/secret.h"

struct scheduler_settings {
    const char *listen;
    const char *database_url;
    uint64_t database_connections;
    const char *nats_url;
    const char *grant_key_file;
    const char *secret_file;
    const char *bootstrap_key_file;
    int64_t lease_ms;
};

/* Each part uses only those above it. */
struct scheduler {
    pd_loop *loop;
    atomic_bool stopping;
    struct secret secret;
    struct grants *grants;
    pd_db *db;
    pd_bus *bus;
    struct workers *workers;
    struct relay *relay;
    struct watchers *watchers;
    struct inspector *inspector;
    struct reconciler *reconciler;
    pd_rpc_server *server;
};

/* For pd_service_main. `settings` is a struct scheduler_settings. */
int scheduler_run(pd_service *service, const void *settings, pd_error *err);
