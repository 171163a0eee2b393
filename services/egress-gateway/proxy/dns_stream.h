/* DNS over TCP, one query at a time. */
#pragma once

#include "services/egress-gateway/proxy/guest.h"

/* Takes `socket`. */
void dns_stream_start(guest *from, pd_socket *socket);
