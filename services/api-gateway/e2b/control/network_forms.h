/* E2B's network settings as a native policy, and back. */
#pragma once

#include "common/json/json.h"
#include "paddock/v1/network.pb-c.h"

/* `network` is what e2b_read_ports has left of a create's, the body of an update, or NULL; it may
 * be changed. `closed` says that a create has allow_internet_access false. */
Paddock__V1__NetworkPolicy *e2b_read_network(json_t *network, bool closed, pd_arena *arena,
                                             pd_error *err);

/* Adds `allowInternetAccess` to a sandbox's info, and `network` if the policy has rules and E2B's
 * settings can say what they do. */
void e2b_describe_network(const Paddock__V1__NetworkPolicy *policy, json_t *info);
