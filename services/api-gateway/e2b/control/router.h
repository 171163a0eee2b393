/* The routes of E2B's control plane. */
#pragma once

#include "services/api-gateway/e2b/call.h"

int e2b_serve_control_plane(struct e2b_call *call, pd_error *err);
