#include "services/host-worker/worker/heartbeat.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/platform/labels.h"
#include "services/host-worker/runtime/capture.h"

#define INTERVAL_MS 2000
/* After a change: long enough to stay out of the way of the create that caused it, and to put a
 * burst of changes into one message. Also how often a broken connection is looked at. */
#define SOON_MS 100

struct heartbeat {
    worker *host;
    pd_bus *bus;
    char *subject;
    char *address;
    pd_timer *timer;
    bool hastened;
};

static void describe_offer(const worker *host, Paddock__Internal__V1__Heartbeat *message,
                           pd_arena *arena)
{
    const host_capacity *capacity = &host->settings.capacity;
    message->vcpus = (uint32_t)capacity->vcpus;
    message->total_vcpus = (uint32_t)capacity->total_vcpus;
    message->sandbox_memory_mib = capacity->memory_mib;
    message->memory_mib = capacity->total_memory_mib;
    pd_host_labels_put(&message->base, host->settings.labels, arena);
    message->platforms = runtime_loadable_platforms(host->rt, arena, &message->n_platforms);
}

static void describe(const heartbeat *self, pd_buffer *out)
{
    pd_autoarena pd_arena arena = {0};
    const worker *host = self->host;
    const runtime_info *info = runtime_describe(host->rt);
    Paddock__Internal__V1__Heartbeat message = PADDOCK__INTERNAL__V1__HEARTBEAT__INIT;
    message.address = self->address;
    message.pass = (char *)host->settings.nats_pass;
    message.runtime = (char *)info->name;
    message.runtime_reason = (char *)info->reason;
    describe_offer(host, &message, &arena);
    warm_pool_describe(host->pool, &message, &arena);
    message.sandboxes = sandboxes_list(host->table, &arena, &message.n_sandboxes);
    message.fetched_bytes = store_fetched_bytes(host->remote);
    message.egress_address = (char *)handover_address(host->egress);
    message.egress_connected = handover_is_connected(host->egress);
    templates_describe(host->settings.templates_dir, &message, &arena);
    preparer_describe(host->preparer, &message);
    pd_message_encode(&message.base, out);
}

static void beat(void *user)
{
    heartbeat *self = user;
    self->hastened = !pd_bus_connected(self->bus);
    pd_timer_start(self->timer, self->hastened ? SOON_MS : INTERVAL_MS);
    if (self->hastened)
        return;
    pd_autobuffer pd_buffer message = {0};
    describe(self, &message);
    pd_error err;
    if (pd_bus_publish(self->bus, self->subject, message.data, message.length, &err) < 0)
        pd_log_warn("cannot send a heartbeat: %s", err.message);
}

static void hasten(void *user)
{
    heartbeat *self = user;
    if (!self->hastened)
        pd_timer_start(self->timer, SOON_MS);
    self->hastened = true;
}

heartbeat *heartbeat_start(worker *host, pd_bus *bus, const char *host_id, const char *address)
{
    heartbeat *self = pd_new(heartbeat);
    self->host = host;
    self->bus = bus;
    self->subject = pd_format(PD_SUBJECT_HOST_PREFIX "%s%s", host_id,
                              host->settings.nats_pass ? PD_SUBJECT_JOINED_SUFFIX
                                                       : PD_SUBJECT_HEARTBEAT_SUFFIX);
    self->address = pd_strdup(address);
    self->timer = pd_timer_new(host->loop, beat, self);
    host->on_change = hasten;
    host->user = self;
    beat(self);
    return self;
}

void heartbeat_free(heartbeat *self)
{
    self->host->on_change = NULL;
    pd_timer_free(self->timer);
    free(self->subject);
    free(self->address);
    free(self);
}
