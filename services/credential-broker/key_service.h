/* KeyService. The master key file is read for each call, so a change to it needs no restart. */
#pragma once

#include "common/db/db.h"
#include "common/rpc/server.h"

struct key_service {
    pd_db *db;
    const char *master_key_file;
};

/* `service` must outlast the server. */
void key_service_serve(struct key_service *service, pd_rpc_server *server);
