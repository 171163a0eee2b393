/* The routes of E2B's for which Paddock has nothing, with the name that the refusal gives each. */
#pragma once

#include "services/api-gateway/e2b/control/route.h"

extern const struct e2b_route e2b_missing_routes[];
