/* The routes that make and follow builds of templates. */
#pragma once

#include "services/api-gateway/e2b/control/route.h"

extern const struct e2b_route e2b_build_routes[];
