#include <string.h>

#include "common/base/log.h"
#include "common/bus/connection.h"

#define PING_INTERVAL_MS 5000
#define IO_TIMEOUT_MS 5000
#define MAX_SERVERS 16

PD_DEFINE_CLEANUP(natsOptions, natsOptions_Destroy)

int pd_bus_fail(pd_error *err, natsStatus status, const char *action, const char *object)
{
    natsStatus last_status;
    const char *detail = nats_GetLastError(&last_status);
    if (!detail || last_status != status)
        detail = natsStatus_GetText(status);
    return pd_fail(err, PD_UNAVAILABLE, "NATS: cannot %s %s: %s", action, object, detail);
}

static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *user)
{
    (void)connection;
    (void)subscription;
    (void)user;
    pd_log_warn("NATS: %s", natsStatus_GetText(status));
}

static int set_servers(natsOptions *options, const char *url, pd_error *err)
{
    pd_autofree char *list = pd_strdup(url);
    const char *servers[MAX_SERVERS];
    int count = 0;
    char *rest = list;
    while (count < MAX_SERVERS && (servers[count] = strtok_r(rest, ", ", &rest)))
        count++;
    if (count == 0 || *rest || natsOptions_SetServers(options, servers, count) != NATS_OK)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the NATS URL must name 1 to %d servers, each as tls://HOST:PORT",
                       MAX_SERVERS);
    return 0;
}

static int load_certificates(natsOptions *options, const pd_tls_files *tls, pd_error *err)
{
    natsStatus status = natsOptions_LoadCATrustedCertificates(options, tls->ca_file);
    if (status != NATS_OK)
        return pd_bus_fail(err, status, "load", tls->ca_file);
    status = natsOptions_LoadCertificatesChain(options, tls->cert_file, tls->key_file);
    return status == NATS_OK ? 0 : pd_bus_fail(err, status, "load", tls->cert_file);
}

natsOptions *pd_bus_options_new(const char *url, const pd_tls_files *tls, pd_error *err)
{
    pd_auto(natsOptions) natsOptions *options = NULL;
    bool failed = natsOptions_Create(&options) || natsOptions_SetSecure(options, true) ||
                  natsOptions_SetExpectedHostname(options, PD_BUS_SERVER_NAME) ||
                  natsOptions_SetAllowReconnect(options, false) ||
                  natsOptions_SetTimeout(options, IO_TIMEOUT_MS) ||
                  natsOptions_SetWriteDeadline(options, IO_TIMEOUT_MS) ||
                  natsOptions_SetPingInterval(options, PING_INTERVAL_MS) ||
                  natsOptions_SetErrorHandler(options, on_error, NULL);
    pd_assert(!failed);
    if (set_servers(options, url, err) < 0 || load_certificates(options, tls, err) < 0)
        return NULL;
    return pd_take(options);
}
