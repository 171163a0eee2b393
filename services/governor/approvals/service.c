#include "services/governor/approvals/service.h"

#include <stdlib.h>

#include "services/governor/approvals/upkeep.h"

struct approval_service {
    struct desk desk;
    pd_web *web;
    upkeep *chores;
};

approval_service *approval_service_start(const struct desk *settings, const pd_web_settings *web,
                                         pd_rpc_channel *scheduler, pd_rpc_channel *broker,
                                         pd_error *err)
{
    pd_autofree approval_service *self = pd_new(approval_service);
    if (!(self->web = pd_web_new(web, err)))
        return NULL;
    self->desk = *settings;
    self->desk.keys = tenant_keys_new(broker);
    self->desk.deliveries = courier_start(settings->db, self->desk.keys, self->web, scheduler);
    self->chores = upkeep_start(&self->desk);
    return pd_take(self);
}

void approval_service_stop(approval_service *self)
{
    upkeep_stop(self->chores);
    courier_stop(self->desk.deliveries);
    tenant_keys_free(self->desk.keys);
    pd_web_free(self->web);
    free(self);
}

void approval_service_serve(approval_service *self, pd_rpc_server *server)
{
    desk_serve_holders(&self->desk, server);
    desk_serve_approvers(&self->desk, server);
}
