/* The egress-gateway's own process. It holds the certificate, the grants and each sandbox's
 * sockets, and never reads a guest's bytes: it hands the sockets to that tenant's proxy, and keeps
 * the proxy's policies and leases current. */
#pragma once

#include "common/rpc/server.h"
#include "common/service/service.h"
#include "services/egress-gateway/supervisor/settings.h"

typedef struct supervisor supervisor;

/* `settings` and the two descriptors must outlast it. Fails for a setting that is wrong. */
supervisor *supervisor_new(const pd_service *service, const gateway_settings *settings,
                           int spawner_socket, int log_folder, pd_error *err);
/* After its server. */
void supervisor_free(supervisor *self);
PD_DEFINE_CLEANUP(supervisor, supervisor_free)

void supervisor_serve(supervisor *self, pd_rpc_server *server);

/* Starts taking sandboxes from the worker. `listener` must outlast it. If the spawner goes, it
 * stops the loop. */
int supervisor_open(supervisor *self, int listener, uid_t worker_uid, const char *address,
                    pd_error *err);

/* Lets go of every sandbox, and turns the loop for a few seconds at most, until the proxies have
 * ended and the governor has their last entries. Fails if the spawner has gone. */
int supervisor_close(supervisor *self, pd_error *err);
