/* Joins one side of a tunnel to a socket or to two pipes, with back-pressure and half-close. */
#pragma once

#include "common/stream/stream.h"

typedef struct pd_splice pd_splice;

typedef struct pd_splice_options {
    /* They become non-blocking. For a socket they are the same. SIGPIPE must be ignored. */
    int input;
    int output;
    /* The server's side closes the tunnel when both ways have ended; the client's waits for that.
     */
    bool is_server;
    /* May be NULL. Runs once, when the splice is gone, and never from inside pd_splice_start. */
    void (*done)(void *user, const pd_error *status);
    void *user;
} pd_splice_options;

/* Takes `tunnel` and the descriptors, also when it fails. If the tunnel fails, the socket is reset,
 * and the other way round. The result is valid until `done` runs. */
pd_splice *pd_splice_start(pd_stream *tunnel, const pd_splice_options *options, pd_error *err);

/* Resets both sides. `done` runs with `status`. */
void pd_splice_stop(pd_splice *splice, const pd_error *status);
