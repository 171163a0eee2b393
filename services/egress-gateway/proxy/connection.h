/* A guest's TCP connection, from its first bytes until it is refused, relayed or handed on.
 *
 * None of the guest's bytes leave before they have been judged. If it stays silent, and any bytes
 * would be allowed, the server is connected and heard meanwhile, because it may speak first. */
#pragma once

#include "services/egress-gateway/proxy/guest.h"

/* Takes `socket`. */
void connection_start(guest *from, pd_socket *socket, endpoint destination);
