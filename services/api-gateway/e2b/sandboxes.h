/* The control plane's routes for sandboxes. */
#pragma once

#include "services/api-gateway/e2b/call.h"

e2b_body_step e2b_create;
e2b_body_step e2b_connect;
e2b_body_step e2b_refresh;
e2b_body_step e2b_set_timeout;
e2b_body_step e2b_update_network;
e2b_body_step e2b_pause;
e2b_body_step e2b_fork;

int e2b_get_info(struct e2b_call *call, pd_error *err);
int e2b_list_sandboxes(struct e2b_call *call, pd_error *err);
int e2b_kill(struct e2b_call *call, pd_error *err);
