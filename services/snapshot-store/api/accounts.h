#pragma once

#include "common/rpc/server.h"
#include "services/snapshot-store/store.h"

/* Adds StorageAccountService to the server. */
void serve_accounts(pd_rpc_server *server, struct store *store);
