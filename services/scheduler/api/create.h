/* CreateSandbox, in three steps:
 *
 *  1. One transaction places the sandbox, and records it as starting with its idempotency key.
 *  2. Its host starts the VM. Asking again joins the first start.
 *  3. One transaction records it as running.
 *
 * Whenever this is cut short, a retry with the same key finds the record and goes on at step 2.
 * Without a retry, the reconciler takes step 3 or fails the sandbox. */
#pragma once

#include "paddock/v1/sandboxes.rpc.h"

int create_sandbox(pd_rpc_context *context, const Paddock__V1__CreateSandboxRequest *request,
                   Paddock__V1__CreateSandboxResponse *response, pd_error *err);
