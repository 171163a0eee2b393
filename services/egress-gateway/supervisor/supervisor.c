#include "services/egress-gateway/supervisor/supervisor.h"

#include <stdlib.h>

#include "common/service/peers.h"
#include "services/egress-gateway/supervisor/door.h"
#include "services/egress-gateway/supervisor/host/surroundings.h"
#include "services/egress-gateway/supervisor/log/safe.h"
#include "services/egress-gateway/supervisor/refresh.h"
#include "services/egress-gateway/supervisor/sync.h"
#include "services/egress-gateway/supervisor/tenant.h"

enum { CLOSING_MS = 5000 };

static void each_tenant(const supervisor *self, void (*visit)(tenant *each))
{
    pd_autofree tenant **all = (tenant **)pd_map_values(&self->tenants);
    for (tenant **each = all; *each; each++)
        visit(*each);
}

static void reconfigure(void *user)
{
    each_tenant(user, tenant_reconfigure);
}

static int connect_to(const pd_service *service, const char *name, const char *address,
                      pd_rpc_channel **channel, pd_error *err)
{
    *channel = pd_service_connect(service, name, address, err);
    return *channel ? 0 : -1;
}

supervisor *supervisor_new(const pd_service *service, const gateway_settings *settings,
                           int spawner_socket, int log_folder, pd_error *err)
{
    pd_auto(supervisor) supervisor *self = pd_new(supervisor);
    *self = (supervisor){service->loop, settings, .spawner_socket = spawner_socket,
                         .log_folder = log_folder};
    if (!(self->surroundings = surroundings_new(self->loop, settings, reconfigure, self, err)) ||
        connect_to(service, "scheduler", settings->scheduler_address, &self->scheduler, err) < 0 ||
        connect_to(service, "credential-broker", settings->broker_address, &self->broker, err) <
            0 ||
        connect_to(service, "governor", settings->governor_address, &self->governor, err) < 0 ||
        (settings->tools_address &&
         connect_to(service, "tool-gateway", settings->tools_address, &self->tools, err) < 0))
        return NULL;
    self->journal =
        journal_new(self->loop, self->governor, log_folder, settings->queue_mib * PD_MIB, err);
    if (!self->journal) {
        pd_error_prefix(err, "the egress log's folder in %s", settings->host_dir);
        return NULL;
    }
    safes_recover(log_folder, self->journal);
    self->syncer = syncer_new(self);
    self->refreshes = refreshes_new(self);
    return pd_take(self);
}

void supervisor_serve(supervisor *self, pd_rpc_server *server)
{
    refreshes_serve(self->refreshes, server);
}

static void lose_spawner(void *user)
{
    supervisor *self = user;
    pd_watch_want(self->spawner_watch, false, false);
    self->spawner_gone = true;
    pd_loop_stop(self->loop);
}

int supervisor_open(supervisor *self, int listener, uid_t worker_uid, const char *address,
                    pd_error *err)
{
    self->spawner_watch = pd_watch_new(self->loop, self->spawner_socket, lose_spawner, self, err);
    if (!self->spawner_watch)
        return -1;
    pd_watch_want(self->spawner_watch, true, false);
    self->door = door_new(self, listener, worker_uid, address, err);
    return self->door ? 0 : -1;
}

static void let_go(supervisor *self)
{
    self->closing = true;
    door_free(pd_take(self->door));
    pd_autofree attachment **all = (attachment **)pd_map_values(&self->attachments);
    for (attachment **each = all; *each; each++)
        attachment_end(self, *each);
    each_tenant(self, tenant_wake);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

int supervisor_close(supervisor *self, pd_error *err)
{
    let_go(self);
    bool too_late = false;
    pd_timer *timer = pd_timer_new(self->loop, set_flag, &too_late);
    pd_timer_start(timer, CLOSING_MS);
    while (!too_late && (self->tenants.count || journal_flush(self->journal)))
        pd_loop_turn(self->loop);
    pd_timer_free(timer);
    if (self->spawner_gone)
        return pd_fail(err, PD_INTERNAL, "the process that starts proxies has ended");
    return 0;
}

void supervisor_free(supervisor *self)
{
    let_go(self);
    each_tenant(self, tenant_free);
    pd_watch_free(self->spawner_watch);
    refreshes_free(self->refreshes);
    syncer_free(self->syncer);
    journal_free(self->journal);
    surroundings_free(self->surroundings);
    pd_rpc_channel_free(self->scheduler);
    pd_rpc_channel_free(self->broker);
    pd_rpc_channel_free(self->governor);
    pd_rpc_channel_free(self->tools);
    free(self);
}
