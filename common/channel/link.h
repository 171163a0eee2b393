/* The lower half of the guest channel: frames that arrive once and in order, across descriptors.
 *
 * Each side keeps what it has sent until the other acknowledges it, and sends it again on the next
 * descriptor. The receiver skips what it already has. */
#pragma once

#include "common/channel/frame.h"
#include "common/loop/loop.h"

typedef struct pd_link pd_link;

/* None of these may free the link. */
typedef struct pd_link_hooks {
    /* A call's frame, with its parts joined. Failing breaks the session. */
    int (*received)(void *user, const pd_frame *frame, pd_error *err);
    /* pd_link_has_room may have become true. */
    void (*drained)(void *user);
    /* The descriptor has ended. The session goes on. */
    void (*lost)(void *user, const pd_error *cause);
    /* The session is over. A guest's link waits for the next; a host's is of no more use. */
    void (*ended)(void *user, const pd_error *cause);
    void *user;
} pd_link_hooks;

pd_link *pd_link_new(pd_loop *loop, bool host, const pd_link_hooks *hooks);
void pd_link_free(pd_link *link);

/* Takes `fd`. With `continued`, its bytes follow on from those of the last one. */
int pd_link_attach(pd_link *link, int fd, bool continued, pd_error *err);
void pd_link_detach(pd_link *link);

/* Copies a call's frame, whose payload may be as large as PD_MAX_MESSAGE. It always works; all but
 * a bounded number of small frames must wait for room. */
void pd_link_send(pd_link *link, const pd_frame *frame);
bool pd_link_has_room(const pd_link *link);

/* Host only. For a clock that ticks while the guest ought to be awake: asks it for a sign of life
 * if it gave none since the last tick, and returns for how many ticks it has given none. */
unsigned pd_link_tick(pd_link *link);

/* Whether there is a descriptor on which the guest has yet to answer the greeting. */
bool pd_link_awaits_greeting(const pd_link *link);
