/* Where the host-worker attaches and detaches sandboxes. They stay when the worker goes, as its VMs
 * do. */
#pragma once

#include "services/egress-gateway/supervisor/state.h"

typedef struct door door;

/* `address` is what the worker is told for its heartbeats. */
door *door_new(supervisor *owner, int listener, uid_t worker_uid, const char *address,
               pd_error *err);
/* Accepts NULL. */
void door_free(door *self);
