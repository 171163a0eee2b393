/* Puts a change of network policy in force on the hosts. */
#pragma once

#include "services/scheduler/scheduler.h"
#include "services/scheduler/store/hosts.h"

/* Has one host's gateway ask again, once, and waits until it has. */
int refresh_host(struct scheduler *scheduler, const struct host *host,
                 const struct concern *concern, pd_error *err);

/* Call it after the commit, with the tenant of the caller who waits. A sandbox that is placed after
 * this has looked for hosts gets the new policy from its gateway's first question. If a host does
 * not confirm, it fails with PD_UNAVAILABLE and reason POLICY_NOT_IN_FORCE. */
int refresh_egress(struct scheduler *scheduler, const char *caller_tenant_id,
                   const struct concern *concern, pd_error *err);
