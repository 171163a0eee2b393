/* What the files of this folder share. */
#pragma once

#include <nats/nats.h>

#include "common/bus/bus.h"

/* NULL, with PD_UNAVAILABLE, while there is no connection. */
jsCtx *pd_bus_jetstream(pd_bus *bus, pd_error *err);

/* Fills `err` with what libnats says of the last call on this thread, and returns -1. */
int pd_bus_fail(pd_error *err, natsStatus status, const char *action, const char *object);
