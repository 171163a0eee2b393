/* The handlers that start and stop sandboxes' VMs. */
#pragma once

#include "paddock/internal/v1/directory.rpc.h"
#include "paddock/v1/sandboxes.rpc.h"
#include "services/scheduler/api/call.h"

int create_sandbox(pd_rpc_context *context, const Paddock__V1__CreateSandboxRequest *request,
                   Paddock__V1__CreateSandboxResponse *response, pd_error *err);
/* The same for a call that has begun, with a request and a response of those types. */
int create_sandbox_as(pd_rpc_context *context, const struct call *call, pd_error *err);
int fork_sandbox(pd_rpc_context *context, const Paddock__V1__ForkSandboxRequest *request,
                 Paddock__V1__ForkSandboxResponse *response, pd_error *err);
int pause_sandbox(pd_rpc_context *context, const Paddock__V1__PauseSandboxRequest *request,
                  Paddock__V1__PauseSandboxResponse *response, pd_error *err);
int resume_sandbox(pd_rpc_context *context, const Paddock__V1__ResumeSandboxRequest *request,
                   Paddock__V1__ResumeSandboxResponse *response, pd_error *err);
int connect_sandbox(pd_rpc_context *context, const Paddock__V1__ConnectSandboxRequest *request,
                    Paddock__V1__ConnectSandboxResponse *response, pd_error *err);
int wake_sandbox(pd_rpc_context *context, const Paddock__Internal__V1__WakeSandboxRequest *request,
                 Paddock__Internal__V1__WakeSandboxResponse *response, pd_error *err);
int rollback_sandbox(pd_rpc_context *context, const Paddock__V1__RollbackSandboxRequest *request,
                     Paddock__V1__RollbackSandboxResponse *response, pd_error *err);
