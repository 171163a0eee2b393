/* The connections to the services behind the gateway, and to the hosts. */
#pragma once

#include "common/base/map.h"
#include "common/rpc/client.h"
#include "common/service/service.h"
#include "paddock/internal/v1/directory.pb-c.h"

struct backend_addresses {
    const char *scheduler;
    const char *broker;
    const char *governor;
    const char *builder;
    const char *store;
    const char *tools; /* may be NULL */
};

struct backends {
    const pd_service *service;
    pd_rpc_channel *scheduler;
    pd_rpc_channel *broker;
    pd_rpc_channel *governor;
    pd_rpc_channel *builder;
    pd_rpc_channel *store;
    pd_rpc_channel *tools;
    pd_map hosts;
};

int backends_init(struct backends *backends, const pd_service *service,
                  const struct backend_addresses *addresses, pd_error *err);
void backends_done(struct backends *backends);

/* Starts a call on the service that the method's rule names; without a rule, on the scheduler. */
pd_stream *backends_open_service(struct backends *backends, const pd_method *method,
                                 const pd_rpc_options *options);

/* Starts a call on the route's host, showing the route's grant. */
pd_stream *backends_open_host(struct backends *backends, const Paddock__Internal__V1__Route *route,
                              const pd_method *method, int64_t timeout_ms);
