/* The local fleet's NATS. A client is who its certificate says; a host may only publish, and only
 * under its own id. */
#pragma once

#include "cli/fleet/fleet.h"

/* The path of nats-server, or NULL. */
const char *nats_program(const fleet *f, pd_error *err);

const char *nats_url(const fleet *f);
