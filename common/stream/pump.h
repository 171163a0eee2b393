/* The stream pump: joins a call that came in to a call that goes out. */
#pragma once

#include "common/stream/stream.h"

typedef struct pd_pumping pd_pumping;

/* Every member may be NULL. */
typedef struct pd_pump_hooks {
    /* Each may change or replace the message, or fail, which ends both calls with that error. */
    int (*request)(void *user, pd_buffer *message, pd_error *err);
    int (*response)(void *user, pd_buffer *message, pd_error *err);
    /* `response` itself sends on `incoming` what takes the message's place: none, one or a few. */
    bool response_sends;
    /* Asked when the callee has closed with `status` and no response waits. By returning true it
     * takes `incoming` back and must watch it; the pump is then gone, and `finished` never runs. */
    bool (*take_back)(void *user, const pd_error *status);
    /* For a callee that ends and never closes. Both calls then succeed once the caller has ended
     * too, or before if this returns true. */
    bool (*end_closes)(void *user);
    /* Runs once, last. It may change the status that `incoming` is then closed with. */
    void (*finished)(void *user, pd_error *status);
    void *user;
} pd_pump_hooks;

/* Takes both ends. Requests and their end go from `incoming` to `outgoing`; responses and then the
 * status go back. If the caller behind `incoming` goes away, `outgoing` is cancelled at once.
 * `hooks` is copied, and may be NULL. The result is valid until `finished` runs. */
pd_pumping *pd_pump(pd_stream *incoming, pd_stream *outgoing, const pd_pump_hooks *hooks);

/* Ends both calls now; `finished` runs with `status`. Not from inside a hook. */
void pd_pump_stop(pd_pumping *pump, const pd_error *status);
