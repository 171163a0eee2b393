/* The three services of volumes. Their handlers only find out who calls, and hand on. */
#pragma once

#include "common/token/grant_cache.h"
#include "services/snapshot-store/api/access.h"
#include "services/snapshot-store/api/lane.h"

struct volume_api {
    struct store *store;
    pd_grant_cache *grants;
    struct lane *downloads; /* and listings */
    struct lane *uploads;
};

/* Each adds a service to `server`, and borrows `api`. */
void serve_volumes(pd_rpc_server *server, struct volume_api *api);
void serve_volume_files(pd_rpc_server *server, struct volume_api *api);
void serve_volume_store(pd_rpc_server *server, struct volume_api *api);
