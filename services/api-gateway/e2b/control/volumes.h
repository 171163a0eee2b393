/* The control plane's routes for volumes. */
#pragma once

#include "services/api-gateway/e2b/control/route.h"

extern const struct e2b_route e2b_volume_routes[];
