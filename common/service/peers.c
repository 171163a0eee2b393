#include "common/service/peers.h"

pd_rpc_channel *pd_service_connect(const pd_service *service, const char *name, const char *address,
                                   pd_error *err)
{
    pd_autofree char *identity = pd_identity_name(name, NULL);
    return pd_rpc_connect(service->rpc, address, &service->tls, identity, err);
}

pd_rpc_channel *pd_service_connect_worker(const pd_service *service, const char *host_id,
                                          const char *address, pd_error *err)
{
    pd_autofree char *identity = pd_identity_name("host-worker", host_id);
    return pd_rpc_connect(service->rpc, address, &service->tls, identity, err);
}
