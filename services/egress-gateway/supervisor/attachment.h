/* One activation of a sandbox whose sockets the worker has handed over. */
#pragma once

#include "common/local/descriptors.h"
#include "paddock/internal/v1/egress.pb-c.h"
#include "services/egress-gateway/supervisor/allowance.h"
#include "services/egress-gateway/supervisor/state.h"

typedef struct tenant tenant;

typedef struct attachment {
    char *id;
    uint32_t generation;
    pd_fds sockets; /* none once it has ended */

    /* The scheduler's last word. All is unset until its first answer. */
    tenant *owner;
    pd_arena arena; /* holds the next two */
    Paddock__V1__EffectivePolicy *policy;
    ProtobufCBinaryData digest;
    char *grant;
    int64_t renew_grant_unix_ms;
    int64_t lease_end_ms; /* on lease_clock_ms */

    /* The syncer's. */
    pd_list queued;
    pd_list asked;
    uint64_t round; /* no policy that it has or will get is from an earlier call */

    /* The tenant's. */
    pd_list pending; /* among those to tell the proxy of; later among those that have ended */
    bool proxy_has_sockets;
    bool proxy_has_policy;
    bool safe_has_grant;
    int64_t end_ms;
    allowance entries;
} attachment;

/* CLOCK_BOOTTIME, which also counts the time that the machine is suspended. */
int64_t lease_clock_ms(void);

/* Takes `sockets`. The supervisor must have no other of that id. */
attachment *attachment_new(supervisor *self, const char *id, uint32_t generation, pd_fds sockets);

/* Closes its sockets, which keep a VM's network namespace alive, and takes it out of the
 * supervisor. Its tenant frees it after a while; without one, it goes at once. */
void attachment_end(supervisor *self, attachment *ended);
void attachment_free(attachment *ended);

/* Keeps the lease, and the policy and the grant if the answer has them. */
void attachment_learn(attachment *sandbox,
                      const Paddock__Internal__V1__SyncEgressResponse__Sandbox *answer,
                      int64_t lease_end_ms);
