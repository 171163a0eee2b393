/* A host's channel and a guest's on one loop, joined by a wire that the test works by hand. */
#pragma once

#include "common/channel/channel.h"

struct rig {
    pd_loop *loop;
    pd_channel *host;
    pd_channel *guest;
    int to_host; /* the wire's ends */
    int to_guest;
    pd_buffer for_host; /* on the wire */
    pd_buffer for_guest;
    unsigned losses;
    pd_error failure;
    unsigned open_calls; /* in the guest */
    uint64_t seed;
};

/* The guest returns each message, then closes with `echo_status`. */
extern const pd_method echo_method;
extern const pd_error echo_status;

void rig_init(struct rig *rig, uint64_t seed, int64_t silence_ms);
void rig_done(struct rig *rig);

/* Replaces the host's channel with a new session that has no descriptor. */
void rig_new_host(struct rig *rig, int64_t silence_ms);

/* Each gives that side a new descriptor, and drops what was on the wire for it. */
void rig_connect_host(struct rig *rig);
void rig_connect_guest(struct rig *rig);

/* Turns the loop without waiting. */
void rig_spin(struct rig *rig);
/* The same, and carries a random number of bytes each way. */
void rig_step(struct rig *rig);

/* Moves what `fd` has into `buffer`, and up to `limit` bytes of `buffer` into `fd`. */
void wire_fill(int fd, pd_buffer *buffer);
void wire_drain(int fd, pd_buffer *buffer, size_t limit);
