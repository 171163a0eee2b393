/* Channels from one service to the others. Each trusts only the certificate of the one it names. */
#pragma once

#include "common/rpc/client.h"
#include "common/service/service.h"

/* To the service called `name`, such as "scheduler". */
pd_rpc_channel *pd_service_connect(const pd_service *service, const char *name, const char *address,
                                   pd_error *err);

/* To one host's worker. */
pd_rpc_channel *pd_service_connect_worker(const pd_service *service, const char *host_id,
                                          const char *address, pd_error *err);
