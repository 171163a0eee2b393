/* The scheduler's parts. A replica holds nothing that matters: Postgres is the truth.
 *
 *   accounts/    tenants' usage, and trees' compute time
 *   api/         the RPC handlers
 *   auth/        secrets and grants
 *   events/      from the outbox to NATS, and on to watchers
 *   fleet/       calls to hosts, heartbeats, the reconciler
 *   history/     expiring snapshots, and removing them from the store and the hosts
 *   operations/  starts, pauses and snapshots, step by step
 *   policy/      every decision, as pure functions
 *   sign_in/     providers' tokens, and the keys that verify them
 *   store/       the tables */
#pragma once

#include <stdatomic.h>

#include "common/bus/bus.h"
#include "common/db/db.h"
#include "common/loop/ticker.h"
#include "common/rpc/client.h"
#include "common/rpc/server.h"
#include "common/service/service.h"
#include "common/web/web.h"
#include "services/scheduler/auth/registrar.h"
#include "services/scheduler/auth/secret.h"
#include "services/scheduler/policy/retention.h"

/* However slow the template-builder is, it ties up no more threads than this. */
#define MAX_INQUIRIES 32

struct scheduler_settings {
    const char *listen;
    const char *database_url;
    uint64_t database_connections;
    const char *nats_url;
    const char *grant_key_file;
    const char *secret_file;
    const char *bootstrap_key_file;
    const char *store_address;
    const char *broker_address;
    const char *governor_address;
    const char *builder_address;
    const char *tools_address;
    const char *retention_tiers;
    uint64_t retention_max_mib;
    struct join_settings join;
    pd_web_settings web;
    const char *clock_offset_file;
    int64_t lease_ms;
    bool no_fencing;
};

/* Each part uses only those above it. */
struct scheduler {
    pd_loop *loop;
    atomic_bool stopping;
    const struct scheduler_settings *settings;
    struct retention retention;
    struct secret secret;
    struct grants *grants;
    pd_web *web;                 /* only for the providers that the operator has named */
    struct registrar *registrar; /* NULL if no host can join */
    pd_db *db;
    pd_bus *bus;
    pd_rpc_channel *snapshot_store;
    pd_rpc_channel *broker;
    pd_rpc_channel *governor;
    pd_rpc_channel *builder;
    pd_rpc_channel *tools; /* NULL in a fleet without a tool-gateway */
    atomic_uint inquiries; /* calls to it that are under way for creates */
    struct addresses *addresses;
    struct roster *roster;
    struct workers *workers;
    struct relay *relay;
    struct watchers *watchers;
    pd_ticker *janitor;
    pd_ticker *meter;
    struct background *background;
    struct inspector *inspector;
    struct reconciler *reconciler;
    pd_ticker *drainer;
    struct bailiff *bailiff;
    pd_rpc_server *server;
};

/* For pd_service_main. `settings` is a struct scheduler_settings. */
int scheduler_run(pd_service *service, const void *settings, pd_error *err);

/* For how long from now a gateway may count on a host that was last heard at that time. */
uint32_t scheduler_lease_ms(const struct scheduler *scheduler, int64_t heartbeat_time);

/* For a call to another service that may take hours, and ends early if the scheduler stops. */
pd_rpc_options scheduler_patient_call(struct scheduler *scheduler);

/* A short call to the governor or the store, whose absence it puts in words for users. */
int scheduler_ask(struct scheduler *scheduler, pd_rpc_channel *service, const pd_method *method,
                  const ProtobufCMessage *request, pd_arena *arena, void *response, pd_error *err);
