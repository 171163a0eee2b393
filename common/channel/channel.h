/* The guest channel: calls from a host to a guest's agent, multiplexed over one byte stream.
 * docs/guest-agent.md has the format.
 *
 * A channel outlives its descriptor. While it has none its calls wait, and with the next one they
 * go on with nothing lost or repeated. Each host-side channel is a new session, which ends the
 * calls of the one before it in the guest. Everything here belongs to the loop's thread. */
#pragma once

#include "common/message/method.h"
#include "common/stream/stream.h"

/* Calls in progress on one channel. */
#define PD_CHANNEL_MAX_CALLS 1024

typedef struct pd_channel pd_channel;

/* The callbacks never run from inside a call on the channel. `lost` and `failed` may free it. */
typedef struct pd_channel_options {
    /* The byte stream ended, and its descriptor is closed. Attach another, or free the channel. */
    void (*lost)(void *user, const pd_error *cause);

    /* Host only. The guest broke the protocol, fell silent or forgot the session. Every call has
     * ended with `cause` (PD_UNAVAILABLE), as will any later one: free the channel. */
    void (*failed)(void *user, const pd_error *cause);
    /* Host only. How long the guest may leave a new descriptor unanswered, or leave probes
     * unanswered while calls are open. A channel with no calls sends nothing, so its VM may be
     * stopped. 0: no limit. */
    int64_t silence_ms;
    /* Host only, or NULL. While this is true, silence is the host's fault, and is not counted. */
    bool (*excused)(void *user);

    /* Guest only. Takes the callee's end of a new call. `path` lasts only for the callback. */
    void (*called)(void *user, const char *path, pd_stream *stream);

    void *user;
} pd_channel_options;

/* Both copy `options`, in which `lost` and `failed` may be NULL, and start with no descriptor. */
pd_channel *pd_channel_new_host(pd_loop *loop, const pd_channel_options *options);
pd_channel *pd_channel_new_guest(pd_loop *loop, const pd_channel_options *options);

/* Closes the descriptor at once, and ends every call with `status`, or with PD_UNAVAILABLE if that
 * is NULL. No callback runs. Accepts a NULL channel. */
void pd_channel_free(pd_channel *channel, const pd_error *status);

/* Takes `fd`, even on failure, in place of any earlier one. It is a new connection to the peer. */
int pd_channel_attach(pd_channel *channel, int fd, pd_error *err);

/* Guest only. The same for a serial port that is back after `lost`: its bytes go on from where they
 * stopped. */
int pd_channel_reopen(pd_channel *channel, int fd, pd_error *err);

/* Closes the descriptor, if there is one, and keeps the calls. `lost` does not run. */
void pd_channel_detach(pd_channel *channel);

/* Host only. The caller's end of a new call, never NULL. There is no need to wait for a descriptor
 * or for the guest: calls go out in order, right behind the greeting, and the agent takes up their
 * first messages in that order.
 *
 * Responses are the guest's own bytes, and so hostile. A call that is not read holds at most
 * 512 KiB and one message, and holds up no other. */
pd_stream *pd_channel_call(pd_channel *channel, const pd_method *method);
/* The same for a call that nobody waits on. While only such are open, silence is no failure. */
pd_stream *pd_channel_call_aside(pd_channel *channel, const pd_method *method);
