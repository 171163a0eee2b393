/* What the two services about hosts share. */
#pragma once

#include "paddock/v1/hosts.rpc.h"
#include "services/scheduler/policy/host.h"

/* Its public form, which borrows its text. */
Paddock__V1__Host *host_describe(const struct host *host, pd_arena *arena);

/* enrolment.c: HostService's calls on join tokens. */
int create_join_token(pd_rpc_context *context, const Paddock__V1__CreateJoinTokenRequest *request,
                      Paddock__V1__CreateJoinTokenResponse *response, pd_error *err);
int list_join_tokens(pd_rpc_context *context, const Paddock__V1__ListJoinTokensRequest *request,
                     Paddock__V1__ListJoinTokensResponse *response, pd_error *err);
int revoke_join_token(pd_rpc_context *context, const Paddock__V1__RevokeJoinTokenRequest *request,
                      Paddock__V1__RevokeJoinTokenResponse *response, pd_error *err);
