/* Where a sandbox of the local fleet is on this machine. Only root can find that out. */
#pragma once

#include <sys/types.h>

#include "cli/fleet/fleet.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* Opens its network namespace, and finds the proxy that takes the connections made in there. */
int find_whereabouts(const fleet *f, const Paddock__V1__Sandbox *sandbox, int *network,
                     pid_t *proxy, pd_error *err);
