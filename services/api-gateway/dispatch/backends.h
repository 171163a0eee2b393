/* The connections to the scheduler and to the hosts. */
#pragma once

#include "common/base/map.h"
#include "common/rpc/client.h"
#include "common/service/service.h"
#include "paddock/internal/v1/directory.pb-c.h"

struct backends {
    const pd_service *service;
    pd_rpc_channel *scheduler;
    pd_map hosts;
};

int backends_init(struct backends *backends, const pd_service *service,
                  const char *scheduler_address, pd_error *err);
void backends_done(struct backends *backends);

/* Starts a call on the route's host, showing the route's grant. */
pd_stream *backends_open_host(struct backends *backends, const Paddock__Internal__V1__Route *route,
                              const pd_method *method, int64_t timeout_ms);
