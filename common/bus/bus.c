/* A thread of our own makes one connection after another. libnats can reconnect too, but gives up
 * for good after a failed first handshake, or when a server has twice refused the user. */
#include "common/bus/bus.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/bus/connection.h"

#define REDIAL_MS 250
#define MAX_PENDING_MESSAGES 16384
#define MAX_PENDING_BYTES (32 * 1024 * 1024)

struct pd_bus {
    char *url;
    pd_tls_files tls;
    natsOptions *options;
    pthread_t keeper;
    pd_bus_connection connection;

    pd_monitor state;
    atomic_bool connected; /* the connection may be borrowed */
    bool ended;            /* libnats has closed it */
    bool closing;
    size_t borrowers;

    /* A lock of its own, because it is held while a handler finishes, which may use the bus. */
    pd_monitor listening;
    pd_list subscriptions;
};

struct pd_bus_subscription {
    pd_list link;
    pd_bus *bus;
    char *subjects;
    pd_bus_handler *handler;
    void *user;
    natsSubscription *handle; /* on the present connection */
    sem_t finished;           /* posted after the handle's last message */
};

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

static void on_finished(void *semaphore)
{
    sem_post(semaphore);
}

/* If it fails the connection has broken, and the next one gets another try. */
static void attach(pd_bus_subscription *subscription, natsConnection *nats)
{
    if (subscription->handle ||
        natsConnection_Subscribe(&subscription->handle, nats, subscription->subjects, on_message,
                                 subscription) != NATS_OK)
        return;
    natsSubscription_SetPendingLimits(subscription->handle, MAX_PENDING_MESSAGES,
                                      MAX_PENDING_BYTES);
    if (natsSubscription_SetOnCompleteCB(subscription->handle, on_finished,
                                         &subscription->finished) != NATS_OK)
        on_finished(&subscription->finished);
}

static void detach(pd_bus_subscription *subscription)
{
    if (!subscription->handle)
        return;
    natsSubscription_Unsubscribe(subscription->handle);
    while (sem_wait(&subscription->finished) < 0)
        pd_assert(errno == EINTR);
    natsSubscription_Destroy(pd_take(subscription->handle));
}

/* Without a connection, it detaches them. */
static void move_subscriptions(pd_bus *bus, natsConnection *nats)
{
    PD_LOCK(&bus->listening);
    PD_LIST_EACH (node, &bus->subscriptions) {
        pd_bus_subscription *subscription = PD_CONTAINER(node, pd_bus_subscription, link);
        if (nats)
            attach(subscription, nats);
        else
            detach(subscription);
    }
}

static void on_closed(natsConnection *connection, void *user)
{
    (void)connection;
    pd_bus *bus = user;
    PD_LOCK(&bus->state);
    bus->connected = false;
    bus->ended = true;
    pd_monitor_notify(&bus->state);
}

static int load_options(pd_bus *bus, pd_error *err)
{
    natsOptions *options = pd_bus_options_new(bus->url, &bus->tls, err);
    if (!options)
        return -1;
    pd_assert(natsOptions_SetClosedCB(options, on_closed, bus) == NATS_OK);
    natsOptions_Destroy(bus->options);
    bus->options = options;
    return 0;
}

static int dial(pd_bus *bus, pd_error *err)
{
    if (bus->tls.renews && load_options(bus, err) < 0)
        return -1;
    pd_bus_connection *connection = &bus->connection;
    natsStatus status = natsConnection_Connect(&connection->nats, bus->options);
    if (status != NATS_OK)
        return pd_bus_fail(err, status, "connect to", "the server");
    pd_assert(natsConnection_JetStream(&connection->jetstream, connection->nats, NULL) == NATS_OK);
    pd_log_info("connected to NATS");
    PD_LOCK(&bus->state);
    bus->connected = !bus->ended;
    return 0;
}

static void await_break(pd_bus *bus)
{
    PD_LOCK(&bus->state);
    while (!bus->ended && !bus->closing)
        pd_monitor_wait(&bus->state);
    if (!bus->closing)
        pd_log_warn("lost the connection to NATS");
}

static void await_disuse(pd_bus *bus)
{
    PD_LOCK(&bus->state);
    while (!bus->ended || bus->borrowers > 0)
        pd_monitor_wait(&bus->state);
    bus->ended = false;
}

static void use_up_connection(pd_bus *bus)
{
    move_subscriptions(bus, bus->connection.nats);
    await_break(bus);
    natsConnection_Close(bus->connection.nats);
    await_disuse(bus);
    move_subscriptions(bus, NULL);
    jsCtx_Destroy(pd_take(bus->connection.jetstream));
    natsConnection_Destroy(pd_take(bus->connection.nats));
}

/* False once the bus is closing. */
static bool pause_before_redial(pd_bus *bus)
{
    int64_t until_ms = pd_monotonic_ms() + REDIAL_MS;
    PD_LOCK(&bus->state);
    while (!bus->closing && pd_monotonic_ms() < until_ms)
        pd_monitor_wait_until(&bus->state, until_ms);
    return !bus->closing;
}

static void *keep_connected(void *user)
{
    pd_bus *bus = user;
    for (bool warned = true;;) {
        if (bus->connection.nats) {
            use_up_connection(bus);
            warned = false;
        }
        if (!pause_before_redial(bus))
            return NULL;
        pd_error err;
        if (dial(bus, &err) < 0 && !warned)
            pd_log_warn("%s; trying on", err.message);
        warned = true;
    }
}

pd_bus *pd_bus_connect(const char *url, const pd_tls_files *tls, pd_error *err)
{
    pd_bus *bus = pd_new(pd_bus);
    bus->url = pd_strdup(url);
    bus->tls = *tls;
    if (load_options(bus, err) < 0) {
        free(bus->url);
        free(bus);
        return NULL;
    }
    bus->connection.bus = bus;
    pd_monitor_init(&bus->state);
    pd_monitor_init(&bus->listening);
    pd_list_init(&bus->subscriptions);
    pd_error failure;
    if (dial(bus, &failure) < 0)
        pd_log_warn("%s; trying on", failure.message);
    pd_assert(pthread_create(&bus->keeper, NULL, keep_connected, bus) == 0);
    return bus;
}

static void request_close(pd_bus *bus)
{
    PD_LOCK(&bus->state);
    bus->closing = true;
    pd_monitor_notify(&bus->state);
}

void pd_bus_free(pd_bus *bus)
{
    if (!bus)
        return;
    request_close(bus);
    pthread_join(bus->keeper, NULL);
    natsOptions_Destroy(bus->options);
    pd_monitor_done(&bus->listening);
    pd_monitor_done(&bus->state);
    free(bus->url);
    free(bus);
}

bool pd_bus_connected(const pd_bus *bus)
{
    return bus->connected;
}

int pd_bus_check(void *bus, pd_error *err)
{
    pd_auto(pd_bus_connection) pd_bus_connection *connection = pd_bus_borrow(bus, err);
    return connection ? 0 : -1;
}

pd_bus_connection *pd_bus_borrow(pd_bus *bus, pd_error *err)
{
    PD_LOCK(&bus->state);
    if (!bus->connected) {
        pd_error_set(err, PD_UNAVAILABLE, "", "NATS is unreachable; try again");
        return NULL;
    }
    bus->borrowers++;
    return &bus->connection;
}

void pd_bus_give_back(pd_bus_connection *connection)
{
    pd_bus *bus = connection->bus;
    PD_LOCK(&bus->state);
    if (--bus->borrowers == 0 && bus->ended)
        pd_monitor_notify(&bus->state);
}

int pd_bus_publish(pd_bus *bus, const char *subject, const void *data, size_t length, pd_error *err)
{
    pd_auto(pd_bus_connection) pd_bus_connection *connection = pd_bus_borrow(bus, err);
    if (!connection)
        return -1;
    natsStatus status = natsConnection_Publish(connection->nats, subject, data, (int)length);
    return status == NATS_OK ? 0 : pd_bus_fail(err, status, "publish on", subject);
}

pd_bus_subscription *pd_bus_subscribe(pd_bus *bus, const char *subjects, pd_bus_handler *handler,
                                      void *user)
{
    pd_bus_subscription *subscription = pd_new(pd_bus_subscription);
    *subscription = (pd_bus_subscription){
        .bus = bus, .subjects = pd_strdup(subjects), .handler = handler, .user = user};
    sem_init(&subscription->finished, 0, 0);
    PD_LOCK(&bus->listening);
    pd_list_append(&bus->subscriptions, &subscription->link);
    pd_auto(pd_bus_connection) pd_bus_connection *connection = pd_bus_borrow(bus, NULL);
    if (connection)
        attach(subscription, connection->nats);
    return subscription;
}

void pd_bus_subscription_free(pd_bus_subscription *subscription)
{
    if (!subscription)
        return;
    PD_LOCK(&subscription->bus->listening);
    pd_list_remove(&subscription->link);
    detach(subscription);
    sem_destroy(&subscription->finished);
    free(subscription->subjects);
    free(subscription);
}
