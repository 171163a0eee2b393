#include "common/bus/bus.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/bus/connection.h"

#define RECONNECT_WAIT_MS 200
#define PING_INTERVAL_MS 5000
#define IO_TIMEOUT_MS 5000
#define MAX_SERVERS 16
#define MAX_PENDING_MESSAGES 16384
#define MAX_PENDING_BYTES (32 * 1024 * 1024)

struct pd_bus {
    natsConnection *connection;
    jsCtx *jetstream;
    /* Asking libnats would block for as long as one of its attempts to connect takes. */
    atomic_bool connected;
    atomic_bool closing;
    sem_t finished; /* posted by the last callback */
};

struct pd_bus_subscription {
    sem_t finished; /* posted after the last handler */
    natsSubscription *handle;
    pd_bus_handler *handler;
    void *user;
};

PD_DEFINE_CLEANUP(natsOptions, natsOptions_Destroy)

int pd_bus_fail(pd_error *err, natsStatus status, const char *action, const char *object)
{
    natsStatus last_status;
    const char *detail = nats_GetLastError(&last_status);
    if (!detail || last_status != status)
        detail = natsStatus_GetText(status);
    return pd_fail(err, PD_UNAVAILABLE, "NATS: cannot %s %s: %s", action, object, detail);
}

static void on_connected(natsConnection *connection, void *user)
{
    (void)connection;
    ((pd_bus *)user)->connected = true;
    pd_log_info("connected to NATS");
}

static void on_disconnected(natsConnection *connection, void *user)
{
    (void)connection;
    pd_bus *bus = user;
    if (atomic_exchange(&bus->connected, false) && !bus->closing)
        pd_log_warn("lost the connection to NATS; reconnecting");
}

static void on_finished(void *semaphore)
{
    sem_post(semaphore);
}

static void on_closed(natsConnection *connection, void *user)
{
    pd_bus *bus = user;
    bus->connected = false;
    if (!bus->closing) {
        const char *cause = "";
        natsConnection_GetLastError(connection, &cause);
        pd_log_error("NATS has refused this service for good; correct that and restart it: %s",
                     cause);
    }
    on_finished(&bus->finished);
}

static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *user)
{
    (void)connection;
    (void)subscription;
    (void)user;
    pd_log_warn("NATS: %s", natsStatus_GetText(status));
}

static natsStatus set_servers(natsOptions *options, const char *url)
{
    pd_autofree char *list = pd_strdup(url);
    const char *servers[MAX_SERVERS];
    int count = 0;
    for (char *rest = list, *server; (server = strtok_r(rest, ", ", &rest));) {
        if (count == MAX_SERVERS)
            return NATS_INVALID_ARG;
        servers[count++] = server;
    }
    return count ? natsOptions_SetServers(options, servers, count) : NATS_INVALID_ARG;
}

static int set_tls(natsOptions *options, const pd_tls_files *tls, pd_error *err)
{
    natsStatus status = natsOptions_LoadCATrustedCertificates(options, tls->ca_file);
    if (status != NATS_OK)
        return pd_bus_fail(err, status, "load", tls->ca_file);
    status = natsOptions_LoadCertificatesChain(options, tls->cert_file, tls->key_file);
    if (status != NATS_OK)
        return pd_bus_fail(err, status, "load", tls->cert_file);
    pd_assert(!natsOptions_SetSecure(options, true) &&
              !natsOptions_SetExpectedHostname(options, PD_BUS_SERVER_NAME));
    return 0;
}

static void set_behaviour(natsOptions *options, pd_bus *bus)
{
    bool failed = natsOptions_SetRetryOnFailedConnect(options, true, on_connected, bus) ||
                  natsOptions_SetMaxReconnect(options, -1) ||
                  natsOptions_SetReconnectWait(options, RECONNECT_WAIT_MS) ||
                  natsOptions_SetReconnectJitter(options, RECONNECT_WAIT_MS, RECONNECT_WAIT_MS) ||
                  natsOptions_SetPingInterval(options, PING_INTERVAL_MS) ||
                  natsOptions_SetWriteDeadline(options, IO_TIMEOUT_MS) ||
                  natsOptions_SetFailRequestsOnDisconnect(options, true) ||
                  natsOptions_SetReconnectedCB(options, on_connected, bus) ||
                  natsOptions_SetDisconnectedCB(options, on_disconnected, bus) ||
                  natsOptions_SetClosedCB(options, on_closed, bus) ||
                  natsOptions_SetErrorHandler(options, on_error, bus);
    pd_assert(!failed);
}

static int open_connection(pd_bus *bus, const char *url, const pd_tls_files *tls, pd_error *err)
{
    pd_auto(natsOptions) natsOptions *options = NULL;
    pd_assert(natsOptions_Create(&options) == NATS_OK);
    if (set_tls(options, tls, err) < 0)
        return -1;
    set_behaviour(options, bus);

    natsStatus status = set_servers(options, url);
    if (status == NATS_OK)
        status = natsConnection_Connect(&bus->connection, options);
    if (status == NATS_OK)
        on_connected(bus->connection, bus);
    else if (status == NATS_NOT_YET_CONNECTED)
        pd_log_warn("NATS at %s is down or refuses this certificate; trying on", url);
    else
        return pd_bus_fail(err, status, "use the URL", url);

    jsOptions settings;
    jsOptions_Init(&settings);
    settings.Wait = IO_TIMEOUT_MS;
    pd_assert(natsConnection_JetStream(&bus->jetstream, bus->connection, &settings) == NATS_OK);
    return 0;
}

pd_bus *pd_bus_connect(const char *url, const pd_tls_files *tls, pd_error *err)
{
    pd_auto(pd_bus) pd_bus *bus = pd_new(pd_bus);
    sem_init(&bus->finished, 0, 0);
    return open_connection(bus, url, tls, err) < 0 ? NULL : pd_take(bus);
}

static void await_finished(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        pd_assert(errno == EINTR);
}

void pd_bus_free(pd_bus *bus)
{
    if (!bus)
        return;
    bus->closing = true;
    if (bus->connection) {
        natsConnection_Close(bus->connection);
        await_finished(&bus->finished);
    }
    jsCtx_Destroy(bus->jetstream);
    natsConnection_Destroy(bus->connection);
    sem_destroy(&bus->finished);
    free(bus);
}

bool pd_bus_connected(const pd_bus *bus)
{
    return bus->connected;
}

static int require_connection(const pd_bus *bus, pd_error *err)
{
    return bus->connected ? 0 : pd_fail(err, PD_UNAVAILABLE, "NATS is unreachable; try again");
}

jsCtx *pd_bus_jetstream(pd_bus *bus, pd_error *err)
{
    return require_connection(bus, err) < 0 ? NULL : bus->jetstream;
}

int pd_bus_publish(pd_bus *bus, const char *subject, const void *data, size_t length, pd_error *err)
{
    if (require_connection(bus, err) < 0)
        return -1;
    natsStatus status = natsConnection_Publish(bus->connection, subject, data, (int)length);
    return status == NATS_OK ? 0 : pd_bus_fail(err, status, "publish on", subject);
}

static void on_message(natsConnection *connection, natsSubscription *handle, natsMsg *message,
                       void *user)
{
    (void)connection;
    (void)handle;
    pd_bus_subscription *subscription = user;
    subscription->handler(subscription->user, natsMsg_GetSubject(message), natsMsg_GetData(message),
                          (size_t)natsMsg_GetDataLength(message));
    natsMsg_Destroy(message);
}

pd_bus_subscription *pd_bus_subscribe(pd_bus *bus, const char *subjects, pd_bus_handler *handler,
                                      void *user, pd_error *err)
{
    pd_autofree pd_bus_subscription *subscription = pd_new(pd_bus_subscription);
    *subscription = (pd_bus_subscription){.handler = handler, .user = user};
    natsStatus status = natsConnection_Subscribe(&subscription->handle, bus->connection, subjects,
                                                 on_message, subscription);
    if (status != NATS_OK) {
        pd_bus_fail(err, status, "subscribe to", subjects);
        return NULL;
    }
    natsSubscription_SetPendingLimits(subscription->handle, MAX_PENDING_MESSAGES,
                                      MAX_PENDING_BYTES);
    sem_init(&subscription->finished, 0, 0);
    if (natsSubscription_SetOnCompleteCB(subscription->handle, on_finished,
                                         &subscription->finished) != NATS_OK)
        on_finished(&subscription->finished);
    return pd_take(subscription);
}

void pd_bus_subscription_free(pd_bus_subscription *subscription)
{
    if (!subscription)
        return;
    natsSubscription_Unsubscribe(subscription->handle);
    await_finished(&subscription->finished);
    natsSubscription_Destroy(subscription->handle);
    sem_destroy(&subscription->finished);
    free(subscription);
}
