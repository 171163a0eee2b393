/* The control plane's routes for secrets. */
#pragma once

#include "services/api-gateway/e2b/call.h"

e2b_body_step e2b_create_secret;
e2b_body_step e2b_update_secret;

int e2b_get_secret(struct e2b_call *call, pd_error *err);
int e2b_list_secrets(struct e2b_call *call, pd_error *err);
int e2b_delete_secret(struct e2b_call *call, pd_error *err);
