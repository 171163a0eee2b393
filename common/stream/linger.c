#include "common/stream/linger.h"

#include <stdlib.h>

struct lingering {
    pd_stream *stream;
    pd_timer *timer;
    size_t dropped;
};

static void stop(void *user)
{
    struct lingering *lingering = user;
    pd_stream_cancel(lingering->stream);
    pd_timer_free(lingering->timer);
    free(lingering);
}

static void drain(void *user)
{
    struct lingering *lingering = user;
    pd_autobuffer pd_buffer message = {0};
    while (pd_stream_receive_bytes(lingering->stream, &message) == PD_STREAM_MESSAGE)
        lingering->dropped += message.length;
    if (pd_stream_status(lingering->stream) || lingering->dropped > PD_CHUNK_SIZE)
        stop(lingering);
}

void pd_stream_linger(pd_stream *stream, int64_t patience_ms)
{
    struct lingering *lingering = pd_new(struct lingering);
    lingering->stream = stream;
    lingering->timer = pd_timer_new(pd_stream_loop(stream), stop, lingering);
    pd_timer_start(lingering->timer, patience_ms);
    pd_stream_end(stream);
    pd_stream_watch(stream, drain, lingering);
}
