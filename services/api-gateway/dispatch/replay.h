/* Copies of a call's requests, for as long as its host may still turn it away unread. */
#pragma once

#include "common/stream/stream.h"

/* A zeroed one is empty and ready. */
struct replay {
    pd_buffer messages; /* an array of pd_buffer */
    size_t size;        /* of the copies, in bytes */
    bool forgotten;
};

/* Forgets everything once more has been sent than a host that does not read would let through. */
void replay_keep(struct replay *replay, const pd_buffer *message);

/* Sends the copies, and keeps them. */
void replay_send(const struct replay *replay, pd_stream *stream);

/* Frees the copies, and keeps none from now on. */
void replay_forget(struct replay *replay);
