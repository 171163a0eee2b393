/* A guest's connection on its way to inspection, and then under it. TLS is ended here. */
#pragma once

#include "services/egress-gateway/proxy/guest.h"
#include "services/egress-gateway/proxy/route.h"

/* Takes `socket`, with the first bytes still in its input, and copies the rest. Inspection judges
 * each request itself: `rule` and `denial`, which may be NULL, are logged only if none arrives. */
void interception_start(guest *from, pd_socket *socket, const approach *seen, const char *rule,
                        const char *denial);
