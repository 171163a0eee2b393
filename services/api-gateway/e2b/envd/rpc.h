/* Relays envd's Connect calls, as translation.h describes them. */
#pragma once

#include "services/api-gateway/e2b/call.h"
#include "services/api-gateway/e2b/envd/translation.h"

/* NULL if envd has no call at `path`. */
const struct e2b_rpc *e2b_rpc_find(const char *path);

int e2b_rpc_serve(struct e2b_call *call, const struct e2b_rpc *rpc, pd_error *err);

/* Makes `call` one of envd's Connect calls: sets its dialect, and reads its user. */
int e2b_rpc_begin(struct e2b_call *call, pd_error *err);
