/* WorkerService: what the scheduler asks of this host. */
#pragma once

#include "common/rpc/server.h"
#include "services/host-worker/worker/worker.h"

typedef struct control control;

control *control_new(worker *host);
/* Free the server first. */
void control_free(control *self);
PD_DEFINE_CLEANUP(control, control_free)

void control_serve(control *self, pd_rpc_server *server);
