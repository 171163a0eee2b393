/* What a gateway is told of a key and of a sandbox, one at a time or all together. */
#pragma once

#include "paddock/internal/v1/directory.pb-c.h"
#include "paddock/v1/tenants.pb-c.h"
#include "services/scheduler/policy/sandbox.h"
#include "services/scheduler/scheduler.h"

/* The responses borrow from the records. */
void answers_describe_key(const Paddock__V1__Key *key,
                          Paddock__Internal__V1__ResolveKeyResponse *response);
/* PD_NOT_FOUND for one that is gone, or a build's. */
int answers_describe_sandbox(struct scheduler *scheduler, const struct sandbox *sandbox,
                             Paddock__Internal__V1__ResolveSandboxResponse *response,
                             pd_arena *arena, pd_error *err);

/* Adds StandbyService to the scheduler's server. */
void answers_serve_standby(struct scheduler *scheduler);
