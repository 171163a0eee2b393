/* A real mount with an unprivileged pager, launched as launch.h says, in a mount namespace of the
 * test's own. Its data folder is a tmpfs, so that a test can fill it. */
#pragma once

#include "services/host-worker/pager/client/client.h"
#include "tests/unit/pager/scratch.h"

enum { HOST_DATA_MIB = 64, HOST_WORKER_UID = 60001 };

typedef struct host {
    scratch folder; /* holds mnt and data */
    pager_client *client;
    pid_t supervisor;
    int orders;
} host;

/* Returns NULL, or why this machine cannot. */
const char *host_start(host *self);
/* Skips the test if there is an obstacle, and says which. */
void host_require(const char *obstacle);
void host_stop(host *self);

int host_open(const host *self, const char *id, int flags);

/* SIGKILLs the pager, and returns once another has been started. */
void host_kill_pager(const host *self);
