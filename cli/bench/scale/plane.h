/* A real scheduler with its Postgres and NATS, in a folder of their own that goes with them. */
#pragma once

#include "cli/fleet/member.h"
#include "common/bus/bus.h"
#include "common/rpc/client.h"

/* A zeroed one may be passed to plane_stop. Its loop runs on the caller's thread. */
typedef struct plane {
    fleet fleet;
    pd_loop *loop;
    pd_rpc *rpc;
    pd_timer *pulse;
    pd_bus *bus;               /* with the scheduler's own login */
    pd_rpc_channel *scheduler; /* as an api-gateway */
    pd_header operator[4];     /* what a gateway says of the operator's calls */
} plane;

/* Needs root. */
int plane_start(plane *p, pd_arena *arena, pd_error *err);
void plane_stop(plane *p);

/* Gives a member that `up` does not know, such as a simulated host, its certificate. */
int plane_certify(const member *m, pd_tls_files *tls, pd_error *err);

/* Turns the loop until `is_done` says so. `what` is for the error if that takes minutes. */
int plane_await(plane *p, bool (*is_done)(void *user), void *user, const char *what, pd_error *err);

/* Until NATS has stored that many events in all. */
int plane_await_events(plane *p, uint64_t count, pd_error *err);
