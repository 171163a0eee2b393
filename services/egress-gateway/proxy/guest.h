/* An attached sandbox, as the parts that take its traffic see it. */
#pragma once

#include "services/egress-gateway/base/address.h"
#include "services/egress-gateway/base/cache.h"
#include "services/egress-gateway/base/resolver.h"
#include "services/egress-gateway/inspect/inspection.h"
#include "services/egress-gateway/proxy/authority.h"

/* What a tenant's sandboxes share. */
typedef struct commons {
    pd_loop *loop;
    uplink *gateway;
    slate *notes; /* or NULL */
    resolver *names;
    dialer *outside;
    authority *signer;
    inspector *inspector;
} commons;

typedef struct guest {
    sandbox self;
    const commons *shared;
    int64_t lease_end_ms; /* on CLOCK_BOOTTIME; 0 while its policy cannot be used */
    cache given_names;    /* by the addresses that they were answered with */
    pd_list passages;
} guest;

/* Anything that is open for a guest: a connection, a flow or a DNS query. */
typedef struct passage {
    pd_list link;
    /* The policy has changed, or the purse has run dry: stop what may not go on. It may end this
     * passage, and no other. */
    void (*review)(struct passage *open);
    /* Ends it. `cause` is for the log, and NULL if the sandbox itself is going. */
    void (*cut)(struct passage *open, const char *cause);
} passage;

/* `id` must outlast it. */
void guest_init(guest *from, const commons *shared, const char *id);
void guest_done(guest *from);

void guest_review(guest *from);
void guest_cut_all(guest *from, const char *cause);

/* 0 or less once nothing may pass. GUEST_LEASE_OVER then says why. */
int64_t guest_lease_left_ms(const guest *from);
#define GUEST_LEASE_OVER "the gateway has no current policy for the sandbox from the scheduler"

void guest_remember_name(guest *from, uint32_t address, const char *name);
/* The name that a lookup gave this address for, or that the policy has and it stands in for. It
 * lasts until the next of these two calls. Empty if there is none. */
const char *guest_recall_name(guest *from, uint32_t address);

typedef struct outcome {
    Paddock__V1__Protocol protocol;
    const char *host; /* or NULL */
    endpoint destination;
    uint32_t reached; /* or 0 */
    Paddock__V1__Verdict verdict;
    const char *rule;
    const char *detail;
    int64_t began_us; /* or 0 for now */
    uint64_t sent;
    uint64_t received;
} outcome;

/* As sandbox_log and sandbox_note. */
void guest_log(guest *from, const outcome *event);
void guest_note(guest *from, const outcome *event, slate_note *note);
