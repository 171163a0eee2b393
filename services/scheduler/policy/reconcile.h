/* What to do where the records and the hosts differ. */
#pragma once

#include "services/scheduler/policy/host.h"

/* A create gets this long to record its own success. */
#define START_GRACE (5 * US_PER_SECOND)
/* After this, a start that the host has not heard of is given up. The scheduler cannot repeat it by
 * itself, because it does not store the sandbox's environment. */
#define START_ABANDONED (30 * US_PER_SECOND)
/* After this, any start is given up. The first use of a shape boots a VM, perhaps in emulation. */
#define START_TIMEOUT (600 * US_PER_SECOND)

/* A host goes on listing a failed sandbox this long, so that a gateway which has its route cached
 * hears why it failed, and not that it is missing. */
#define FAILURE_LINGER (10 * US_PER_SECOND)

typedef Paddock__Internal__V1__HostedSandbox hosted_vm;

enum remedy {
    REMEDY_NONE,
    REMEDY_START, /* record that it runs */
    REMEDY_FAIL,  /* record that it has failed */
    REMEDY_STOP,  /* stop the VM */
};

/* For one sandbox on the host `host_id`. `record` or `vm` is NULL where that side lacks it. Sets
 * `cause` for REMEDY_FAIL.
 *
 * The two sides are never read at one instant. REMEDY_FAIL and REMEDY_START hold if the record was
 * read before the host's inventory; REMEDY_STOP holds if it was read after. */
enum remedy reconcile_decide(const char *host_id, const struct sandbox *record, const hosted_vm *vm,
                             int64_t now, const char **cause);

/* Since when this scheduler could have heard and recorded every heartbeat. It starts out zeroed. */
struct vigil {
    int64_t since;
    int64_t last_check;
};

/* Call it often. A long pause between calls counts as an outage too. */
void vigil_update(struct vigil *vigil, bool listening, int64_t now);

/* Whether the host has been silent for a whole lease, during all of which the scheduler listened.
 */
bool reconcile_lease_expired(const struct host *host, const struct vigil *vigil, int64_t lease,
                             int64_t now);
