/* EgressReportService, for gateways and the scheduler, and the public EgressLogService. */
#pragma once

#include "common/db/db.h"
#include "common/rpc/server.h"
#include "common/token/token.h"

struct egress_service {
    pd_db *db;
    const pd_token_key *grant_key;
};

/* `service` must outlast the server. */
void egress_service_serve(struct egress_service *service, pd_rpc_server *server);
