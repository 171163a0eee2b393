/* The calls that write and read audit logs. */
#pragma once

#include "common/audit/statement.h"
#include "common/token/token.h"
#include "services/governor/monitoring/service.h"

struct audit_service {
    pd_db *db;
    const pd_audit_keys *keys;
    const pd_token_key *grant_key;
    struct monitoring *monitoring; /* which knows whose each sandbox is */
};

/* `service` must outlast the server. */
void audit_serve_trail(struct audit_service *service, pd_rpc_server *server);
void audit_serve_queries(struct audit_service *service, pd_rpc_server *server);
