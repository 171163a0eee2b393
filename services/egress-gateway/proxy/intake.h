/* The sockets on which a guest's connections and datagrams arrive. They are read only as fast as
 * the sandbox's limits allow, and a few at a time, so that other sandboxes get their turn. */
#pragma once

#include "services/egress-gateway/proxy/guest.h"

/* In the order of Attach. */
enum { INTAKE_LISTENER, INTAKE_DATAGRAMS, INTAKE_RAW, INTAKE_FD_COUNT };

typedef struct intake intake;

/* Takes the descriptors, and sets them to -1. It reads nothing yet. */
intake *intake_new(guest *from, int fds[INTAKE_FD_COUNT], pd_error *err);
/* After the guest's passages have been cut. Accepts NULL. */
void intake_free(intake *sockets);

/* Once the guest has a policy. */
void intake_open(intake *sockets);
