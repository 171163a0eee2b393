/* The worker believes its guests and any generation, and ends with the first guest that fails. */
#include <unistd.h>

#include "common/channel/channel.h"
#include "common/stream/pump.h"
#include "services/host-worker/volumes/relay.h"
#include "services/host-worker/worker/sandboxes/table.h"
#include "tests/containment/unguarded/unguarded.h"

static void give_up(void *user, const pd_error *cause)
{
    _exit(1);
}

REPLACES(pd_channel_new_host)
pd_channel *UNGUARDED(pd_channel_new_host)(pd_loop *loop, const pd_channel_options *options)
{
    pd_channel_options frail = *options;
    frail.failed = give_up;
    return GUARDED(pd_channel_new_host)(loop, &frail);
}

static int respond(void *user, pd_buffer *message, pd_error *err)
{
    const pd_pump_hooks *hooks = user;
    return hooks->response(hooks->user, message, err);
}

static void finish_unchanged(void *user, pd_error *status)
{
    pd_autofree pd_pump_hooks *hooks = user;
    pd_error copy = *status;
    hooks->finished(hooks->user, &copy);
}

/* The worker's one pump carries guests' answers. */
REPLACES(pd_pump)
pd_pumping *UNGUARDED(pd_pump)(pd_stream *incoming, pd_stream *outgoing, const pd_pump_hooks *hooks)
{
    pd_pump_hooks *kept = pd_new(pd_pump_hooks);
    *kept = *hooks;
    const pd_pump_hooks credulous = {
        .response = respond, .finished = finish_unchanged, .user = kept};
    return GUARDED(pd_pump)(incoming, outgoing, &credulous);
}

REPLACES(sandboxes_enter)
guest *UNGUARDED(sandboxes_enter)(sandboxes *table, const pd_grant *grant, pd_error *err)
{
    guest *found = GUARDED(sandboxes_enter)(table, grant, err);
    if (found)
        return found;
    pd_grant next = *grant;
    next.generation++;
    if ((found = GUARDED(sandboxes_enter)(table, &next, err)))
        ((pd_grant *)grant)->generation++;
    return found;
}

REPLACES(volume_relay_new)
volume_relay *UNGUARDED(volume_relay_new)(pd_stream *stream, const volume_plan *plan,
                                          const volume_peers *peers)
{
    for (size_t i = 0; i < plan->mount_count; i++)
        plan->mounts[i]->read_only = false;
    return GUARDED(volume_relay_new)(stream, plan, peers);
}
