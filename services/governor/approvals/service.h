/* Approvals and their webhooks, as the governor starts and stops them. */
#pragma once

#include "common/web/web.h"
#include "services/governor/approvals/desk.h"

/* Those that want a connection to the database now and then. */
#define APPROVAL_THREADS (2 + COURIER_THREADS)

typedef struct approval_service approval_service;

/* Copies `settings`, in which `keys` and `deliveries` are not yet set. All else must outlast the
 * result. */
approval_service *approval_service_start(const struct desk *settings, const pd_web_settings *web,
                                         pd_rpc_channel *scheduler, pd_rpc_channel *broker,
                                         pd_error *err);
/* After its server. */
void approval_service_stop(approval_service *self);
PD_DEFINE_CLEANUP(approval_service, approval_service_stop)

void approval_service_serve(approval_service *self, pd_rpc_server *server);
