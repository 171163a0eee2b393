/* The routes for a volume's files. They take its token, and no API key. */
#pragma once

#include "services/api-gateway/e2b/control/route.h"

extern const struct e2b_route e2b_volume_content_routes[];
