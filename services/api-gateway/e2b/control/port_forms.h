/* E2B's settings for the traffic that comes in to a sandbox as native port settings, and back. */
#pragma once

#include "common/json/json.h"
#include "paddock/v1/ports.pb-c.h"

/* Takes those settings out of `network`, which is a create's member of that name, or NULL. */
Paddock__V1__PortSettings *e2b_read_ports(json_t *network, pd_arena *arena, pd_error *err);

/* Adds them to the `network` of a sandbox's info. `ports` may be NULL, here and below. */
void e2b_describe_ports(const Paddock__V1__PortSettings *ports, json_t *info);

/* A port token for all ports, without an expiry. It stays the same until tokens are revoked. */
json_t *e2b_traffic_token(const Paddock__V1__PortSettings *ports, const char *access_token);
