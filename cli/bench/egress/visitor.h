/* A temporary tenant with one sandbox, which may reach the origin and has its token as a secret. */
#pragma once

#include "cli/bench/bench.h"
#include "cli/bench/egress/load.h"
#include "cli/bench/egress/origin.h"

/* A zeroed one may be passed to visitor_leave. */
typedef struct visitor {
    const char *tenant;
    const char *trust_file; /* by which the fleet's gateways trust the origin */
    route way;              /* from inside the sandbox's network namespace; valid with `proxy` */
    pid_t proxy;            /* the tenant's paddock-egress-proxy */
} visitor;

/* Needs `b->local`. */
int visitor_arrive(bench *b, const origin *server, visitor *guest, pd_error *err);
/* Removes all of it, and reports what it cannot. */
void visitor_leave(bench *b, visitor *guest);
