/* Which host gets a new sandbox. Memory is never overcommitted; vCPUs are shared. */
#pragma once

#include "services/scheduler/policy/host.h"

/* Prefers a host with a warm VM if one could serve, then the host with the most free memory.
 *
 * A refusal tells how near any host came: PD_NOT_FOUND for the template, PD_INVALID_ARGUMENT for a
 * shape that can never fit, PD_UNAVAILABLE if no host that could is ready, and
 * PD_RESOURCE_EXHAUSTED if those are full. */
const struct host *placement_choose(struct host_list hosts, const struct sandbox *sandbox,
                                    bool skip_pool, int64_t now, pd_error *err);
