/* What the files of this folder share. */
#pragma once

#include <nats/nats.h>

#include "common/bus/bus.h"

/* One connection, from when it is made until it breaks. */
typedef struct pd_bus_connection {
    pd_bus *bus;
    natsConnection *nats;
    jsCtx *jetstream;
} pd_bus_connection;

/* The present connection, which lasts until it is given back; or NULL, with PD_UNAVAILABLE. */
pd_bus_connection *pd_bus_borrow(pd_bus *bus, pd_error *err);
void pd_bus_give_back(pd_bus_connection *connection);
PD_DEFINE_CLEANUP(pd_bus_connection, pd_bus_give_back)

/* Fills `err` with what libnats says of the last call on this thread, and returns -1. */
int pd_bus_fail(pd_error *err, natsStatus status, const char *action, const char *object);

/* Settings for connections that are made once: libnats neither retries nor reconnects. */
natsOptions *pd_bus_options_new(const char *url, const pd_tls_files *tls, pd_error *err);
