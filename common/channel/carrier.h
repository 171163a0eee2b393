/* The lower half of the guest channel: frames that arrive once and in order, across descriptors.
 *
 * Each side keeps what it has sent until the other acknowledges it, and sends it again on the next
 * descriptor. The receiver skips what it already has. */
#pragma once

#include "common/channel/frame.h"
#include "common/loop/loop.h"

typedef struct pd_carrier pd_carrier;

/* None of these may free the carrier. */
typedef struct pd_carrier_hooks {
    /* A call's frame, with its parts joined. Failing breaks the session. */
    int (*received)(void *user, const pd_frame *frame, pd_error *err);
    /* pd_carrier_has_room may have become true. */
    void (*drained)(void *user);
    /* The descriptor has ended. The session goes on. */
    void (*lost)(void *user, const pd_error *cause);
    /* The session is over. A guest's carrier waits for the next; a host's is of no more use. */
    void (*ended)(void *user, const pd_error *cause);
    void *user;
} pd_carrier_hooks;

pd_carrier *pd_carrier_new(pd_loop *loop, bool host, const pd_carrier_hooks *hooks);
void pd_carrier_free(pd_carrier *carrier);

/* Takes `fd`. With `continued`, its bytes follow on from those of the last one. */
int pd_carrier_attach(pd_carrier *carrier, int fd, bool continued, pd_error *err);
void pd_carrier_detach(pd_carrier *carrier);

/* Copies a call's frame, whose payload may be as large as PD_MAX_MESSAGE. It always works; all but
 * a bounded number of small frames must wait for room. */
void pd_carrier_send(pd_carrier *carrier, const pd_frame *frame);
bool pd_carrier_has_room(const pd_carrier *carrier);

/* Host only. For a clock that ticks while the guest ought to be awake: asks it for a sign of life
 * if it gave none since the last tick, and returns for how many ticks it has given none. */
unsigned pd_carrier_tick(pd_carrier *carrier);

/* Whether there is a descriptor on which the guest has yet to answer the greeting. */
bool pd_carrier_awaits_greeting(const pd_carrier *carrier);
