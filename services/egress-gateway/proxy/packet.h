/* IPv4 packets to a guest, from any address, on the raw socket of its namespace. One that the
 * socket has no room for is lost, as any datagram may be. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "services/egress-gateway/base/address.h"

#define MAX_DATAGRAM 65507
/* The headers, which count against bandwidth so that empty datagrams are not free. */
#define DATAGRAM_OVERHEAD 28

/* The two ends of a guest's datagram. */
typedef struct datagram_ends {
    endpoint guest;
    endpoint remote;
} datagram_ends;

/* A datagram from the remote end, in fragments if need be. */
void packet_send_reply(int raw_fd, datagram_ends ends, const void *data, size_t length);

/* "Port unreachable", so that the guest's program fails at once. */
void packet_send_refusal(int raw_fd, datagram_ends ends);
