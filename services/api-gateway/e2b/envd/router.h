/* The routes of envd, the daemon that E2B has in each sandbox. */
#pragma once

#include "services/api-gateway/e2b/call.h"

/* `call->id` is the sandbox, or NULL for a signed URL that names none. */
int e2b_serve_envd(struct e2b_call *call, pd_error *err);
