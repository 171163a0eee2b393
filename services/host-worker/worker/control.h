/* WorkerService: what the scheduler asks of this host. */
#pragma once

#include "common/rpc/server.h"
#include "services/host-worker/worker/worker.h"

void control_serve(worker *self, pd_rpc_server *server);
