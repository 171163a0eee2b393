#include "services/egress-gateway/supervisor/refresh.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "paddock/internal/v1/egress.methods.h"
#include "services/egress-gateway/supervisor/log/journal.h"
#include "services/egress-gateway/supervisor/sync.h"
#include "services/egress-gateway/supervisor/tenant.h"

struct refreshes {
    supervisor *owner;
    pd_list calls;
    pd_task review;
};

struct refresh {
    pd_list node;
    refreshes *all;
    pd_stream *stream;
    pd_arena arena;
    Paddock__Internal__V1__RefreshEgressRequest *request; /* NULL until it has come */
    uint64_t round;
    bool synced;
    uint64_t change_count; /* when it was */
    pd_spool_waiter log;   /* in a list while the log is on its way */
};

static void finish(struct refresh *call, const pd_error *status)
{
    pd_stream_close(call->stream, status);
    pd_list_remove(&call->log.link);
    pd_list_remove(&call->node);
    pd_arena_done(&call->arena);
    free(call);
}

static bool concerns_tenant(const struct refresh *call, const tenant *owner)
{
    const char *wanted = call->request->tenant_id;
    return !wanted[0] || pd_text_equal(wanted, tenant_id(owner));
}

/* Those that it concerns, ended by NULL. One whose tenant is not known yet could be any tenant's.
 */
static attachment **list_sandboxes(const struct refresh *call)
{
    const pd_map *attachments = &call->all->owner->attachments;
    if (call->request->sandbox_id[0]) {
        attachment **one = pd_alloc_array(2, sizeof(void *));
        *one = pd_map_get(attachments, call->request->sandbox_id);
        return one;
    }
    attachment **all = (attachment **)pd_map_values(attachments);
    attachment **kept = all;
    for (attachment **each = all; *each; each++)
        if (!(*each)->owner || concerns_tenant(call, (*each)->owner))
            *kept++ = *each;
    *kept = NULL;
    return all;
}

static bool is_synced(const struct refresh *call)
{
    pd_autofree attachment **sandboxes = list_sandboxes(call);
    for (attachment **each = sandboxes; *each; each++)
        if ((*each)->round < call->round)
            return false;
    return true;
}

static bool is_confirmed(const struct refresh *call)
{
    const char *sandbox_id = call->request->sandbox_id;
    pd_autofree tenant **all = (tenant **)pd_map_values(&call->all->owner->tenants);
    for (tenant **each = all; *each; each++)
        if (concerns_tenant(call, *each) && (!sandbox_id[0] || tenant_knows(*each, sandbox_id)) &&
            !tenant_has_confirmed(*each, call->change_count))
            return false;
    return true;
}

static void conclude(void *user)
{
    struct refresh *call = user;
    if (call->request->flush_log && journal_is_failing(call->all->owner->journal)) {
        finish(call, &(pd_error){PD_UNAVAILABLE, .message = "the governor does not take the log"});
        return;
    }
    Paddock__Internal__V1__RefreshEgressResponse response =
        PADDOCK__INTERNAL__V1__REFRESH_EGRESS_RESPONSE__INIT;
    pd_stream_send(call->stream, &response.base);
    finish(call, NULL);
}

/* A proxy hands over an ended sandbox's last entries before it confirms that end. */
static void advance(struct refresh *call)
{
    if (!pd_list_empty(&call->log.link))
        return;
    if (!call->synced) {
        call->synced = is_synced(call);
        call->change_count = call->all->owner->change_count;
    }
    if (!call->synced || !is_confirmed(call))
        return;
    if (!call->request->flush_log || !journal_await(call->all->owner->journal, &call->log))
        conclude(call);
}

static void review(void *user)
{
    refreshes *self = user;
    PD_LIST_EACH (node, &self->calls) {
        struct refresh *call = PD_CONTAINER(node, struct refresh, node);
        if (call->request)
            advance(call);
    }
}

void refreshes_review(refreshes *self)
{
    if (!pd_list_empty(&self->calls))
        pd_task_schedule(&self->review);
}

static void begin(struct refresh *call)
{
    syncer *sync = call->all->owner->syncer;
    call->round = syncer_next_round(sync);
    pd_autofree attachment **sandboxes = list_sandboxes(call);
    for (attachment **each = sandboxes; *each; each++)
        syncer_ask(sync, *each);
    advance(call);
}

static void wake(void *user)
{
    struct refresh *call = user;
    pd_stream_event event = PD_STREAM_WAIT;
    if (!call->request)
        event = pd_stream_receive(call->stream, pd_method_refresh_egress.request, &call->arena,
                                  &call->request);
    if (pd_stream_status(call->stream))
        finish(call, pd_stream_status(call->stream));
    else if (event == PD_STREAM_END)
        finish(call, &(pd_error){PD_INVALID_ARGUMENT, .message = "the call has no request"});
    else if (event == PD_STREAM_MESSAGE)
        begin(call);
}

static void serve(pd_rpc_context *context, pd_stream *stream)
{
    struct refresh *call = pd_new(struct refresh);
    *call = (struct refresh){
        .all = context->user, .stream = stream, .log = {.done = conclude, .user = call}};
    pd_list_init(&call->log.link);
    pd_list_append(&call->all->calls, &call->node);
    pd_stream_watch(stream, wake, call);
}

void refreshes_serve(refreshes *self, pd_rpc_server *server)
{
    pd_rpc_server_add_stream(server, &pd_method_refresh_egress, serve, self);
}

refreshes *refreshes_new(supervisor *owner)
{
    refreshes *self = pd_new(refreshes);
    self->owner = owner;
    pd_list_init(&self->calls);
    pd_task_init(&self->review, owner->loop, review, self);
    return self;
}

void refreshes_free(refreshes *self)
{
    if (!self)
        return;
    PD_LIST_EACH (node, &self->calls)
        finish(PD_CONTAINER(node, struct refresh, node),
               &(pd_error){PD_UNAVAILABLE, .message = "the egress-gateway is stopping"});
    pd_task_cancel(&self->review);
    free(self);
}
