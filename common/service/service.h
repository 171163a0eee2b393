/* What every service's main does: settings, logging, dropping root, the loop, and signals. */
#pragma once

#include "common/config/config.h"
#include "common/loop/loop.h"
#include "common/rpc/identity.h"
#include "common/rpc/runtime.h"
#include "common/service/readiness.h"

typedef struct pd_service_hook {
    pd_callback *callback; /* may be NULL */
    void *user;
} pd_service_hook;

typedef struct pd_shutdown_settings {
    int64_t delay_ms;
    int64_t grace_ms;
} pd_shutdown_settings;

/* The keys `user`, `log.*`, `tls.*`, `monitor.listen` and `shutdown.*` belong to every service. */
typedef struct pd_service {
    pd_loop *loop;
    pd_rpc *rpc;
    pd_tls_files tls;
    pd_readiness *readiness;
    pd_shutdown_settings shutdown;
    bool monitored; /* whether it serves metrics */
    /* A service may set these just before pd_service_wait. They run on the loop while that lasts.
     */
    pd_service_hook sample;  /* brings metrics up to date for a scrape */
    pd_service_hook drain;   /* stops taking calls, other than those of its pd_rpc_servers */
    bool drain_ends_streams; /* each once its work is done, so old ones get their grace too */
} pd_service;

typedef struct pd_service_spec {
    const char *name;    /* "scheduler" */
    const char *summary; /* one sentence for --help */
    const pd_option *options;
    size_t settings_size; /* of the struct that `options` fills */
    /* May be NULL: a library's table, which fills a member of that struct. */
    const pd_option *member_options;
    size_t member_offset;
    /* It is never given a secret's value or a tenant's key, so its freed memory is not wiped. */
    bool skips_wiping;
    /* May be NULL. Runs before any thread starts and before root is given up for `user`, and may
     * leave what it opened in the settings' struct. */
    int (*prepare)(void *settings, const char *user, pd_error *err);
    /* Builds the service, calls pd_service_wait, and takes it down again. By then the process is
     * `user`. `settings` lasts until it returns. */
    int (*run)(pd_service *service, const void *settings, pd_error *err);
} pd_service_spec;

/* Returns the exit code: 0, 1 if `run` failed, 2 for bad settings. */
int pd_service_main(const pd_service_spec *spec, int argc, char **argv);

/* Runs the loop until SIGTERM or SIGINT, and then until open calls have ended or had their grace.
 */
void pd_service_wait(pd_service *service);

/* Where others reach a service that listens at `listen` and got `port`, unless `advertise` says so.
 * The caller frees it. */
char *pd_service_address(const char *listen, const char *advertise, int port);
