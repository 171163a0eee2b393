/* mitmproxy in front of the origin, with an addon that replaces the same placeholder. */
#pragma once

#include "cli/bench/egress/load.h"
#include "cli/bench/egress/origin.h"
#include "cli/fleet/process.h"

/* A zeroed one may be passed to rival_stop. */
typedef struct rival {
    process_id process; /* its pid is 0 if mitmproxy is not installed */
    route way;
} rival;

/* Its files go into `folder`. Returns once it listens. */
int rival_start(rival *proxy, const origin *server, const char *placeholder, const char *folder,
                pd_arena *arena, pd_error *err);
void rival_stop(rival *proxy);
