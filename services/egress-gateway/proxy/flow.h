/* UDP between one port of a guest and one outside, by address. */
#pragma once

#include "services/egress-gateway/proxy/guest.h"
#include "services/egress-gateway/proxy/packet.h"

/* One guest's. They are among its passages, and end with them. */
typedef struct flows {
    guest *from;
    int raw_fd;
    pd_map by_ends;
} flows;

/* Returns false if no flow has those ends. */
bool flows_continue(flows *all, datagram_ends ends, const void *data, size_t length);
/* Judges the datagram, and either opens a flow with it or refuses it. */
void flows_begin(flows *all, datagram_ends ends, const void *data, size_t length);
