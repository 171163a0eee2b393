/* A connection to NATS, by mutual TLS. It connects in the background, and again whenever it breaks,
 * without end. Any thread may use it.
 *
 * Messages here reach whoever listens at that moment, at most once. journal.h keeps them. */
#pragma once

#include <stdbool.h>

#include "common/base/memory.h"
#include "common/rpc/identity.h"

/* What the server's certificate must name. */
#define PD_BUS_SERVER_NAME "nats." PD_IDENTITY_DOMAIN
/* A host's heartbeats go to PREFIX, its id, SUFFIX. */
#define PD_SUBJECT_HOST_PREFIX "paddock.host."
#define PD_SUBJECT_HEARTBEAT_SUFFIX ".heartbeat"
/* NATS learns of no host that joins. They all log in as this user, which their certificates name
 * too, and use this suffix; so each of their heartbeats carries its own proof. */
#define PD_BUS_JOINED_USER "host-worker." PD_IDENTITY_DOMAIN
#define PD_SUBJECT_JOINED_SUFFIX ".joined"

typedef struct pd_bus pd_bus;

/* `url` is tls://host:port, or several with commas between. It returns after the first attempt
 * to connect, but fails only for an empty URL or bad files. If `tls` renews, its paths must last.
 */
pd_bus *pd_bus_connect(const char *url, const pd_tls_files *tls, pd_error *err);

/* Free its subscriptions first. */
void pd_bus_free(pd_bus *bus);
PD_DEFINE_CLEANUP(pd_bus, pd_bus_free)

bool pd_bus_connected(const pd_bus *bus);
/* The same for a pd_dependency. */
int pd_bus_check(void *bus, pd_error *err);

/* Does not wait for the server, so an event loop may call it. While there is no connection it fails
 * with PD_UNAVAILABLE, because such a message would be stale by the time it was sent. */
int pd_bus_publish(pd_bus *bus, const char *subject, const void *data, size_t length,
                   pd_error *err);

/* Runs on the subscription's own thread, for one message at a time, and may block. */
typedef void pd_bus_handler(void *user, const char *subject, const void *data, size_t length);

typedef struct pd_bus_subscription pd_bus_subscription;

/* Listens to `subjects`, which may have wildcards, also across reconnects. */
pd_bus_subscription *pd_bus_subscribe(pd_bus *bus, const char *subjects, pd_bus_handler *handler,
                                      void *user);

/* Waits for a handler that is running. None runs afterwards. */
void pd_bus_subscription_free(pd_bus_subscription *subscription);
