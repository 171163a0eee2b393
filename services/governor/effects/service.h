/* EffectService. */
#pragma once

#include "common/db/db.h"
#include "common/rpc/server.h"

/* `db` must outlast the server. */
void effect_service_serve(pd_db *db, pd_rpc_server *server);
