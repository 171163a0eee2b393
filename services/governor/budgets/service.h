/* SpendingService. */
#pragma once

#include "common/db/db.h"
#include "common/rpc/server.h"
#include "common/token/token.h"

struct spending_service {
    pd_db *db;
    const pd_token_key *grant_key;
};

/* `service` must outlast the server. */
void spending_service_serve(struct spending_service *service, pd_rpc_server *server);
