/* What to do where the records and the hosts differ. */
#pragma once

#include "common/base/map.h"
#include "services/scheduler/policy/host.h"
#include "services/scheduler/policy/retention.h"

/* A host goes on listing a failed sandbox this long, so that a gateway which has its route cached
 * hears why it failed, and not that it is missing. */
#define FAILURE_LINGER (10 * US_PER_SECOND)

/* Idle for this long, a sandbox takes a last rolling snapshot without waiting for its turn. */
#define SETTLED_IDLE_MS 30000

typedef Paddock__Internal__V1__HostedSandbox hosted_vm;

enum remedy {
    REMEDY_NONE,
    REMEDY_FAIL,     /* record that it has failed */
    REMEDY_RECOVER,  /* its VM has gone with a reboot, or the like */
    REMEDY_STOP,     /* stop the VM */
    REMEDY_RELEASE,  /* let a held VM run */
    REMEDY_PAUSE,    /* it has been idle long enough */
    REMEDY_SNAPSHOT, /* a rolling one is due */
};

struct circumstances {
    const char *host_id;
    const struct retention *retention; /* the installation's */
    int64_t now;
    int64_t history_now;
    pd_map waiting; /* the ids of sandboxes that are known to wait for an approval */
};

/* For one sandbox on one host. `record` or `vm` is NULL where that side lacks it. Sets `cause` for
 * REMEDY_FAIL and REMEDY_RECOVER. It may read only what sandboxes_outline_on_host fills in.
 *
 * The two sides are never read at one instant. REMEDY_STOP holds if the record was read after the
 * host's inventory; the others hold if it was read before, and has not changed since. */
enum remedy reconcile_decide(const struct circumstances *given, const struct sandbox *record,
                             const hosted_vm *vm, const char **cause);

/* Since when this scheduler could have heard and recorded every heartbeat. It starts out zeroed. */
struct vigil {
    int64_t since;
    int64_t last_check;
};

/* Call it often. A long pause between calls counts as an outage too. */
void vigil_update(struct vigil *vigil, bool listening, int64_t now);

/* Whether the hosts' silence is more likely the control plane's own fault than theirs: none is
 * heard, or most are not. It then counts as an outage. */
bool reconcile_suspects_outage(struct host_list hosts, int64_t lease, int64_t now);

/* Whether the host has been silent for a whole lease, during all of which the scheduler listened.
 */
bool reconcile_lease_expired(const struct host *host, const struct vigil *vigil, int64_t lease,
                             int64_t now);
