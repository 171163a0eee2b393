/* The control plane's routes for sandboxes. */
#pragma once

#include "services/api-gateway/e2b/control/route.h"

extern const struct e2b_route e2b_sandbox_routes[];
