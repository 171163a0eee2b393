/* The handlers of WorkshopService. */
#pragma once

#include "paddock/internal/v1/workshop.rpc.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/policy/snapshot.h"

/* A call for the tenant that the request names. */
struct call workshop_call(pd_rpc_context *context, const void *request, void *response);

Paddock__Internal__V1__BuildSnapshot *workshop_describe(const struct snapshot *snapshot,
                                                        pd_arena *arena);

/* For a call whose request is RenewBuildSandbox's, and DeleteBuildSandbox's. The first returns the
 * sandbox's route, or NULL. */
Paddock__Internal__V1__Route *workshop_renew(struct call *call, pd_error *err);
int workshop_delete(struct call *call, pd_error *err);

int create_build_sandbox(pd_rpc_context *context,
                         const Paddock__Internal__V1__CreateBuildSandboxRequest *request,
                         Paddock__Internal__V1__CreateBuildSandboxResponse *response,
                         pd_error *err);
int renew_build_sandbox(pd_rpc_context *context,
                        const Paddock__Internal__V1__RenewBuildSandboxRequest *request,
                        Paddock__Internal__V1__RenewBuildSandboxResponse *response, pd_error *err);
int delete_build_sandbox(pd_rpc_context *context,
                         const Paddock__Internal__V1__DeleteBuildSandboxRequest *request,
                         Paddock__Internal__V1__DeleteBuildSandboxResponse *response,
                         pd_error *err);
int create_build_snapshot(pd_rpc_context *context,
                          const Paddock__Internal__V1__CreateBuildSnapshotRequest *request,
                          Paddock__Internal__V1__CreateBuildSnapshotResponse *response,
                          pd_error *err);
