/* The one part of the gateway that stays root: a process that starts proxies. All that it takes is
 * three descriptors, so the gateway cannot make it run anything else, or as anybody else.
 *
 * It ends when the gateway's end of its socket closes, however the gateway went. Proxies live in
 * its PID namespace, so the kernel ends them if it is killed itself. */
#pragma once

#include <sys/types.h>

#include "services/egress-gateway/supervisor/privileged/cell.h"

/* A request is one byte with these. To have the proxy killed, shut down or close the leash. Once
 * the proxy is gone, the leash yields its wait status as an int, unless it never ran, and ends. */
enum { SPAWN_LINK, SPAWN_OUTPUT, SPAWN_LEASH, SPAWN_FD_COUNT };

typedef struct spawner_plan {
    cell_plan cell;
    uid_t first_uid;
    uid_t uid_count;
    int lock_fd; /* which it keeps open until its last proxy is gone */
} spawner_plan;

typedef struct spawner {
    pid_t pid;
    int socket; /* readable only once the spawner has gone */
} spawner;

/* Needs root, and a process with one thread. */
int spawner_start(const spawner_plan *plan, spawner *started, pd_error *err);
/* Returns once it and every proxy have ended. */
void spawner_stop(spawner *started);
