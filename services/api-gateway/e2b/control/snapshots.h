/* The control plane's routes for snapshots. A sandbox's history is not among them. */
#pragma once

#include "services/api-gateway/e2b/control/route.h"

extern const struct e2b_route e2b_snapshot_routes[];
