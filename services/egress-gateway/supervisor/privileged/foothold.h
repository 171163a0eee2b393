/* What the gateway sets up as root, before it becomes its own user. */
#pragma once

#include "services/egress-gateway/supervisor/privileged/spawner.h"
#include "services/egress-gateway/supervisor/settings.h"

typedef struct foothold {
    spawner proxies;
    int listener; /* on <host_dir>/egress.sock */
    uid_t worker_uid;
    int log_folder; /* <host_dir>/egress-log, which is the gateway's own */
} foothold;

/* Fails if another gateway has the host's folder. */
int foothold_take(const gateway_settings *settings, const char *user, foothold *taken,
                  pd_error *err);
/* Returns once every proxy has ended. */
void foothold_release(foothold *taken);
