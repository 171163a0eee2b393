/* One sandbox, as all parts of its tenant's proxy see it. It outlasts its connections. */
#pragma once

#include "common/loop/loop.h"
#include "common/policy/policy.h"
#include "services/egress-gateway/base/slate.h"

typedef struct keyring keyring;
typedef struct dialer dialer;

typedef struct sandbox {
    pd_loop *loop;
    const char *id;
    /* It may be replaced on any turn of the loop: keep nothing that points into it. */
    const pd_policy *policy;
    keyring *secrets;
    dialer *dialer;                /* the tenant's */
    struct sandbox_meters *meters; /* meters.h */
    struct uplink *gateway;        /* uplink.h; the tenant's */
    struct purse *purse;           /* purse.h */
    struct logbook *logbook;       /* logbook.h */
} sandbox;

/* Adds to the egress log. It copies the entry and sets its sandbox; `time` and `count` default to
 * now and 1. Text may be hostile and of any length, but must hold no secret's value. */
void sandbox_log(sandbox *owner, const Paddock__V1__EgressLogEntry *entry);

/* Before any of some traffic leaves: notes it, so that it is logged with an unknown verdict if the
 * proxy dies. This replaces `*note`, which starts as 0. Drop that once the traffic is logged. */
void sandbox_note(sandbox *owner, const Paddock__V1__EgressLogEntry *entry, slate_note *note);
void sandbox_drop_note(sandbox *owner, slate_note *note);
