#include "services/snapshot-store/api/lane.h"

#include <stdlib.h>

#include "common/base/list.h"
#include "common/base/log.h"
#include "common/base/map.h"

enum { MAX_WAITING = 4096 };

struct lane {
    pd_loop *loop;
    struct store *store;
    pd_pool *pool;
    unsigned threads;
    unsigned threads_per_tenant;
    size_t open_calls;
    pd_map queues; /* by tenant; internal calls share one */
};

struct queue {
    size_t submitted;
    pd_list waiting;
};

struct job {
    struct lane_call call;
    struct lane *lane;
    lane_handler *handler;
    pd_stream *stream;
    pd_list link;
};

struct lane *lane_new(pd_loop *loop, struct store *store, unsigned threads,
                      unsigned threads_per_tenant)
{
    struct lane *lane = pd_new(struct lane);
    *lane = (struct lane){loop, store, pd_pool_new(loop, threads), threads, threads_per_tenant};
    return lane;
}

void lane_free(struct lane *lane)
{
    while (lane->open_calls > 0)
        pd_loop_turn(lane->loop);
    pd_pool_free(lane->pool);
    free(lane);
}

static int serve(struct job *job, pd_error *err)
{
    struct lane_call *call = &job->call;
    void *request;
    int received =
        pd_blocking_receive(call->blocking, call->method->request, &call->arena, &request, err);
    if (received == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the call ended without a request");
    return received < 0 ? -1 : job->handler(call, request, err);
}

/* What a client got wrong is not, and may name its files. */
static bool is_worth_logging(const struct lane *lane, pd_code code)
{
    if (lane->threads_per_tenant)
        return code == PD_DATA_LOSS || code == PD_INTERNAL;
    return code != PD_CANCELLED;
}

static void run_job(void *user)
{
    struct job *job = user;
    struct lane *lane = job->lane;
    const pd_blocking_options options = {lane->loop, LANE_PATIENCE_MS, &lane->store->stopping};
    job->call.blocking = pd_blocking_accept(&options, job->stream);
    pd_error err;
    int result = serve(job, &err);
    if (result < 0 && is_worth_logging(lane, err.code))
        pd_log_warn("%s failed: %s", job->call.method->name, err.message);
    pd_blocking_close(job->call.blocking, result < 0 ? &err : NULL);
}

static void end_job(void *user);

static void submit_next(struct lane *lane, struct queue *queue)
{
    if (pd_list_empty(&queue->waiting) ||
        (lane->threads_per_tenant && queue->submitted == lane->threads_per_tenant))
        return;
    queue->submitted++;
    pd_pool_submit(lane->pool, run_job, end_job,
                   PD_CONTAINER(pd_list_shift(&queue->waiting), struct job, link));
}

static void end_job(void *user)
{
    struct job *job = user;
    struct lane *lane = job->lane;
    struct queue *queue = pd_map_get(&lane->queues, job->call.caller.tenant_id);
    queue->submitted--;
    submit_next(lane, queue);
    if (queue->submitted == 0)
        free(pd_map_remove(&lane->queues, job->call.caller.tenant_id));
    lane->open_calls--;
    pd_arena_done(&job->call.arena);
    free(job);
}

static struct queue *queue_of(struct lane *lane, const char *tenant)
{
    struct queue *queue = pd_map_get(&lane->queues, tenant);
    if (!queue) {
        queue = pd_new(struct queue);
        pd_list_init(&queue->waiting);
        pd_map_put(&lane->queues, tenant, queue);
    }
    return queue;
}

static int admit(const struct lane *lane, const pd_rpc_context *context, pd_caller *caller,
                 pd_error *err)
{
    *caller = (pd_caller){"", ""};
    if (lane->open_calls >= MAX_WAITING + lane->threads)
        return pd_fail(err, PD_UNAVAILABLE, "the snapshot store is overloaded; add a replica");
    return lane->threads_per_tenant ? pd_caller_of(context, caller, err) : 0;
}

void lane_accept(struct lane *lane, pd_rpc_context *context, pd_stream *stream,
                 lane_handler *handler)
{
    pd_caller caller;
    pd_error err;
    if (admit(lane, context, &caller, &err) < 0) {
        pd_stream_close(stream, &err);
        return;
    }
    struct job *job = pd_new(struct job);
    *job = (struct job){{context->user, context->method, context->peer}, lane, handler, stream};
    job->call.caller = (pd_caller){pd_arena_strdup(&job->call.arena, caller.tenant_id),
                                   pd_arena_strdup(&job->call.arena, caller.key_id), caller.role};
    lane->open_calls++;
    struct queue *queue = queue_of(lane, caller.tenant_id);
    pd_list_append(&queue->waiting, &job->link);
    submit_next(lane, queue);
}

int lane_send(void *call, const ProtobufCMessage *message, pd_error *err)
{
    return pd_blocking_send(((struct lane_call *)call)->blocking, message, err);
}
