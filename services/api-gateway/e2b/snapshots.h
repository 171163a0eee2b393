/* The control plane's routes for snapshots. A sandbox's history is not among them. */
#pragma once

#include "services/api-gateway/e2b/call.h"

e2b_body_step e2b_create_snapshot;

int e2b_list_snapshots(struct e2b_call *call, pd_error *err);
int e2b_delete_snapshot(struct e2b_call *call, pd_error *err);
