#include "services/api-gateway/dispatch/backends.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/service/peers.h"
#include "paddock/internal/v1/issuer.methods.h"

struct host {
    char *address;
    pd_rpc_channel *channel;
};

int backends_init(struct backends *backends, const pd_service *service,
                  const struct backend_addresses *addresses, pd_error *err)
{
    *backends = (struct backends){.service = service};
    if ((backends->scheduler =
             pd_service_connect(service, "scheduler", addresses->scheduler, err)) &&
        (backends->broker =
             pd_service_connect(service, "credential-broker", addresses->broker, err)) &&
        (backends->governor = pd_service_connect(service, "governor", addresses->governor, err)) &&
        (backends->builder =
             pd_service_connect(service, "template-builder", addresses->builder, err)) &&
        (backends->store = pd_service_connect(service, "snapshot-store", addresses->store, err)) &&
        (!addresses->tools ||
         (backends->tools = pd_service_connect(service, "tool-gateway", addresses->tools, err))))
        return 0;
    backends_done(backends);
    return -1;
}

static void host_free(void *value)
{
    struct host *host = value;
    pd_rpc_channel_free(host->channel);
    free(host->address);
    free(host);
}

void backends_done(struct backends *backends)
{
    pd_map_done(&backends->hosts, host_free);
    pd_rpc_channel_free(backends->tools);
    pd_rpc_channel_free(backends->store);
    pd_rpc_channel_free(backends->builder);
    pd_rpc_channel_free(backends->governor);
    pd_rpc_channel_free(backends->broker);
    pd_rpc_channel_free(backends->scheduler);
}

static pd_rpc_channel *service_channel(const struct backends *backends, const pd_method *method)
{
    if (method == &pd_method_find_issuer)
        return backends->broker;
    switch (method->backend) {
    case PADDOCK__V1__BACKEND__BACKEND_BROKER:
        return backends->broker;
    case PADDOCK__V1__BACKEND__BACKEND_GOVERNOR:
        return backends->governor;
    case PADDOCK__V1__BACKEND__BACKEND_BUILDER:
        return backends->builder;
    case PADDOCK__V1__BACKEND__BACKEND_STORE:
    case PADDOCK__V1__BACKEND__BACKEND_VOLUME:
        return backends->store;
    case PADDOCK__V1__BACKEND__BACKEND_TOOLS:
        return backends->tools;
    default:
        return backends->scheduler;
    }
}

pd_stream *backends_open_service(struct backends *backends, const pd_method *method,
                                 const pd_rpc_options *options)
{
    static const pd_error no_tools = {
        PD_UNIMPLEMENTED, .message = "this fleet has no tool-gateway; its operator can start one, "
                                     "and give the other services the setting tools.address"};
    pd_rpc_channel *channel = service_channel(backends, method);
    return channel ? pd_rpc_open(channel, method, options)
                   : pd_stream_failed(backends->service->loop, &no_tools);
}

static pd_rpc_channel *host_channel(struct backends *backends, const char *id, const char *address,
                                    pd_error *err)
{
    struct host *known = pd_map_get(&backends->hosts, id);
    if (known && pd_text_equal(known->address, address))
        return known->channel;
    pd_rpc_channel *channel = pd_service_connect_worker(backends->service, id, address, err);
    if (!channel)
        return NULL;
    struct host *host = pd_new(struct host);
    *host = (struct host){pd_strdup(address), channel};
    pd_map_put(&backends->hosts, id, host);
    if (known)
        host_free(known);
    return channel;
}

pd_stream *backends_open_host(struct backends *backends, const Paddock__Internal__V1__Route *route,
                              const pd_method *method, int64_t timeout_ms)
{
    pd_error err;
    pd_rpc_channel *channel = host_channel(backends, route->host_id, route->host_address, &err);
    if (!channel) {
        pd_error_set(&err, PD_UNAVAILABLE, "", "cannot reach the sandbox's host: %s", err.message);
        return pd_stream_failed(backends->service->loop, &err);
    }
    const pd_header headers[] = {{PD_HEADER_GRANT, route->grant}, {0}};
    return pd_rpc_open(channel, method,
                       &(pd_rpc_options){.timeout_ms = timeout_ms, .headers = headers});
}
