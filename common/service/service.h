/* What every service's main does: settings, logging, dropping root, the loop, and signals. */
#pragma once

#include "common/config/config.h"
#include "common/loop/loop.h"
#include "common/rpc/identity.h"
#include "common/rpc/runtime.h"

/* The keys `user`, `log.level`, `log.format`, `tls.ca_file`, `tls.cert_file` and `tls.key_file`
 * belong to every service. */
typedef struct pd_service {
    pd_loop *loop;
    pd_rpc *rpc;
    pd_tls_files tls;
} pd_service;

typedef struct pd_service_spec {
    const char *name;    /* "scheduler" */
    const char *summary; /* one sentence for --help */
    const pd_option *options;
    size_t settings_size; /* of the struct that `options` fills */
    /* May be NULL: a library's table, which fills a member of that struct. */
    const pd_option *member_options;
    size_t member_offset;
    /* May be NULL. Runs before any thread starts and before root is given up, and may leave what it
     * opened in the settings' struct. */
    int (*prepare)(void *settings, pd_error *err);
    /* Builds the service, calls pd_service_wait, and takes it down again. By then the process is
     * `user`. `settings` lasts until it returns. */
    int (*run)(pd_service *service, const void *settings, pd_error *err);
} pd_service_spec;

/* Returns the exit code: 0, 1 if `run` failed, 2 for bad settings. */
int pd_service_main(const pd_service_spec *spec, int argc, char **argv);

/* Runs the loop until SIGTERM or SIGINT. */
void pd_service_wait(pd_service *service);

/* Where others reach a service that listens at `listen` and got `port`, unless `advertise` says so.
 * The caller frees it. */
char *pd_service_address(const char *listen, const char *advertise, int port);
