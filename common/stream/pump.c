#include "common/stream/pump.h"

#include <stdlib.h>

struct pd_pumping {
    pd_stream *incoming;
    pd_stream *outgoing;
    pd_pump_hooks hooks;
    bool requests_ended, responses_ended;
};

typedef int filter_function(void *user, pd_buffer *message, pd_error *err);

static void finish(pd_pumping *pump, pd_error status)
{
    pd_stream_cancel(pump->outgoing);
    if (pump->hooks.finished)
        pump->hooks.finished(pump->hooks.user, &status);
    pd_stream_close(pump->incoming, &status);
    free(pump);
}

/* Moves messages while there is room. Returns false, with `status` set, once the call is over. */
static bool move(pd_pumping *pump, pd_stream *from, pd_stream *to, filter_function *filter,
                 pd_error *status)
{
    while (pd_stream_may_relay(from, to)) {
        pd_autobuffer pd_buffer message = {0};
        switch (pd_stream_receive_bytes(from, &message)) {
        case PD_STREAM_MESSAGE:
            if (filter && filter(pump->hooks.user, &message, status) < 0)
                return false;
            if (to == pump->outgoing || !pump->hooks.response_sends)
                pd_stream_send_bytes(to, &message);
            break;
        case PD_STREAM_END:
            pd_stream_end(to);
            *(to == pump->outgoing ? &pump->requests_ended : &pump->responses_ended) = true;
            return true;
        case PD_STREAM_WAIT:
            return true;
        case PD_STREAM_CLOSED:
            *status = *pd_stream_status(from);
            return false;
        }
    }
    return true;
}

/* Returns whether the pump is gone. */
static bool hand_back(pd_pumping *pump)
{
    const pd_error *status = pd_stream_status(pump->outgoing);
    if (!status || !pump->hooks.take_back || pd_stream_peek(pump->outgoing) ||
        !pump->hooks.take_back(pump->hooks.user, status))
        return false;
    pd_stream_cancel(pump->outgoing);
    free(pump);
    return true;
}

static void wake(void *user)
{
    pd_pumping *pump = user;
    pd_error status;
    if (pd_stream_status(pump->incoming)) {
        finish(pump, *pd_stream_status(pump->incoming));
        return;
    }
    if (hand_back(pump))
        return;
    if (!move(pump, pump->incoming, pump->outgoing, pump->hooks.request, &status) ||
        !move(pump, pump->outgoing, pump->incoming, pump->hooks.response, &status))
        finish(pump, status);
    else if (pump->hooks.end_closes && pump->responses_ended &&
             (pump->requests_ended || pump->hooks.end_closes(pump->hooks.user)))
        finish(pump, (pd_error){.code = PD_OK});
}

pd_pumping *pd_pump(pd_stream *incoming, pd_stream *outgoing, const pd_pump_hooks *hooks)
{
    pd_pumping *pump = pd_new(pd_pumping);
    pump->incoming = incoming;
    pump->outgoing = outgoing;
    if (hooks)
        pump->hooks = *hooks;
    pd_stream_watch(incoming, wake, pump);
    pd_stream_watch(outgoing, wake, pump);
    return pump;
}

void pd_pump_stop(pd_pumping *pump, const pd_error *status)
{
    finish(pump, *status);
}
