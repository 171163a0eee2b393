/* The control plane's routes for sandboxes' metrics and logs. */
#pragma once

#include "services/api-gateway/e2b/control/route.h"

/* These come before the sandboxes' own, which would take /sandboxes/metrics for an id. */
extern const struct e2b_route e2b_monitoring_routes[];
