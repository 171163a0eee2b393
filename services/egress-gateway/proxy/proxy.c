#include "services/egress-gateway/proxy/proxy.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/message/message.h"
#include "services/egress-gateway/base/dialer.h"
#include "services/egress-gateway/proxy/attachment.h"

typedef Paddock__Internal__V1__GatewayToProxy order;

struct proxy {
    commons shared;
    pd_link *link;
    pd_arena arena;
    const host_settings *settings; /* in the arena */
    pd_map attachments;
};

static void configure(proxy *tenant, const host_settings *settings)
{
    pd_error err;
    if (resolver_configure(tenant->shared.names, settings->resolvers, settings->n_resolvers,
                           settings->resolv_conf, &err) < 0)
        pd_log_error("no name can be resolved: %s", err.message);
    if (dialer_configure(tenant->shared.outside, settings, &err) < 0)
        pd_log_error("no connection can be made: %s", err.message);

    host_settings kept = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__CONFIGURE__INIT;
    kept.closed_ranges = settings->closed_ranges;
    kept.n_closed_ranges = settings->n_closed_ranges;
    kept.default_limits = settings->default_limits;
    pd_arena_done(&tenant->arena);
    tenant->settings = pd_message_copy(&tenant->arena, &kept.base);
    pd_autofree void **all = pd_map_values(&tenant->attachments);
    for (void **each = all; *each; each++)
        if (attachment_configure(*each, tenant->settings, &err) < 0)
            pd_log_error("%s", err.message);
}

static void attach(proxy *tenant, const char *id, int *fds, size_t fd_count)
{
    attachment_free(pd_map_remove(&tenant->attachments, id));
    pd_error err;
    attachment *attached = NULL;
    if (fd_count == INTAKE_FD_COUNT)
        attached = attachment_new(&tenant->shared, id, fds, &err);
    else
        pd_error_set(&err, PD_INVALID_ARGUMENT, "", "it came with %zu sockets", fd_count);
    if (attached)
        pd_map_put(&tenant->attachments, id, attached);
    else
        pd_log_error("cannot attach sandbox %s: %s", id, err.message);
}

static void take_slate(proxy *tenant, const int *fds, size_t fd_count)
{
    pd_error err;
    if (fd_count == 1 && !tenant->shared.notes && !(tenant->shared.notes = slate_map(*fds, &err)))
        pd_log_error("a crash would lose the last second of the egress log: %s", err.message);
}

static void send_up(void *user, const Paddock__Internal__V1__ProxyToGateway *message)
{
    proxy *tenant = user;
    pd_link_send(tenant->link, &message->base, NULL, 0);
}

static void update(proxy *tenant, const order *message)
{
    const Paddock__Internal__V1__GatewayToProxy__Update *changes = message->update;
    for (size_t i = 0; tenant->settings && i < changes->n_sandboxes; i++) {
        pd_error err;
        attachment *attached = pd_map_get(&tenant->attachments, changes->sandboxes[i]->sandbox_id);
        if (attached && attachment_update(attached, changes->sandboxes[i]->policy,
                                          changes->lease_end_ms, tenant->settings, &err) < 0)
            pd_log_error("%s", err.message);
    }
    Paddock__Internal__V1__ProxyToGateway__Done done =
        PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__DONE__INIT;
    Paddock__Internal__V1__ProxyToGateway answer = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    answer.id = message->id;
    answer.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_DONE;
    answer.done = &done;
    send_up(tenant, &answer);
}

static void received(void *user, ProtobufCMessage *incoming, int *fds, size_t fd_count)
{
    proxy *tenant = user;
    const order *message = (const order *)incoming;
    switch (message->kind_case) {
    case PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_CONFIGURE:
        configure(tenant, message->configure);
        break;
    case PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_SLATE:
        take_slate(tenant, fds, fd_count);
        break;
    case PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_ATTACH:
        attach(tenant, message->attach->sandbox_id, fds, fd_count);
        break;
    case PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_DETACH:
        attachment_free(pd_map_remove(&tenant->attachments, message->detach->sandbox_id));
        break;
    case PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_UPDATE:
        update(tenant, message);
        break;
    default:
        uplink_deliver_with(tenant->shared.gateway, message, fd_count == 1 ? fds : NULL);
    }
}

static void free_attachment(void *attached)
{
    attachment_free(attached);
}

static void closed(void *user, const pd_error *cause)
{
    proxy *tenant = user;
    pd_log_debug("stopping: %s", cause->message);
    pd_map_done(&tenant->attachments, free_attachment);
    pd_loop_stop(tenant->shared.loop);
}

proxy *proxy_new(pd_loop *loop, int link_fd, pd_error *err)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__gateway_to_proxy__descriptor,
                                              received, closed};
    pd_auto(proxy) proxy *tenant = pd_new(proxy);
    commons *shared = &tenant->shared;
    shared->loop = loop;
    shared->gateway = uplink_new(loop, send_up, tenant);
    shared->signer = authority_new(shared->gateway);
    shared->inspector = inspector_new(loop);
    if (!(tenant->link = pd_link_new(loop, link_fd, &handlers, tenant, err)) ||
        !(shared->names = resolver_new(loop, err)))
        return NULL;
    shared->outside = dialer_new(shared->names);
    return pd_take(tenant);
}

void proxy_run(proxy *tenant)
{
    pd_loop_run(tenant->shared.loop);
}

void proxy_free(proxy *tenant)
{
    pd_map_done(&tenant->attachments, free_attachment);
    inspector_free(tenant->shared.inspector);
    authority_free(tenant->shared.signer);
    dialer_free(tenant->shared.outside);
    resolver_free(tenant->shared.names);
    uplink_free(tenant->shared.gateway);
    slate_free(tenant->shared.notes);
    if (tenant->link)
        pd_link_free(tenant->link);
    pd_arena_done(&tenant->arena);
    free(tenant);
}
