/* Back-pressure bounds what one call holds, but a tenant has thousands. So the calls are weighed
 * now and then, and those of a tenant that holds too much are ended, the heaviest first. */
#include <stdlib.h>

#include "common/base/reason.h"
#include "services/api-gateway/dispatch/call.h"

enum { INTERVAL_MS = 100 };

/* What a transport's flow control lets in behind a queue that is full. */
#define WINDOW (512 * PD_KIB)

struct weighed {
    struct call *call;
    size_t weight;
};

static size_t weigh_stream(const pd_stream *stream)
{
    if (!stream)
        return 0;
    return pd_stream_unread(stream) + pd_stream_backlog(stream) +
           (pd_stream_writable(stream) ? 0 : WINDOW);
}

static size_t weigh(const struct call *call)
{
    /* An adapter's own queue may hold a response that has passed, which matters if it is large. */
    size_t in_adapter = call->largest_response > 2 * PD_CHUNK_SIZE ? call->largest_response : 0;
    return weigh_stream(call->incoming) + weigh_stream(call->outgoing) + call->replay.size +
           in_adapter;
}

static int lightest_first(const void *first, const void *second)
{
    const struct weighed *a = first, *b = second;
    return (a->weight > b->weight) - (a->weight < b->weight);
}

static void end_heaviest(struct weighed *calls, size_t count, size_t limit)
{
    pd_error status;
    pd_error_set(&status, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                 "the tenant's calls have more than %zu MiB of messages waiting in the gateway; "
                 "read responses as they come, or make fewer large calls at once",
                 limit / PD_MIB);
    pd_autoarena pd_arena arena = {0};
    pd_map totals = {0};
    qsort(calls, count, sizeof *calls, lightest_first);
    for (size_t i = 0; i < count; i++) {
        size_t *total = pd_map_get(&totals, calls[i].call->account);
        if (!total)
            pd_map_put(&totals, calls[i].call->account, total = pd_arena_new(&arena, size_t));
        *total += calls[i].weight;
        if (*total > limit)
            call_fail(calls[i].call, &status);
    }
    pd_map_done(&totals, NULL);
}

void buffering_weigh(void *dispatcher)
{
    struct dispatcher *self = dispatcher;
    pd_autobuffer pd_buffer all = {0};
    size_t total = 0;
    PD_LIST_EACH (node, &self->calls) {
        struct call *call = PD_CONTAINER(node, struct call, link);
        struct weighed entry = {call, call->account ? weigh(call) : 0};
        if (entry.weight > 0)
            pd_buffer_append(&all, &entry, sizeof entry);
        total += entry.weight;
    }
    if (total > self->max_buffered)
        end_heaviest((struct weighed *)all.data, all.length / sizeof(struct weighed),
                     self->max_buffered);
    self->weighing_due = false;
    if (!pd_list_empty(&self->calls))
        buffering_watch(self);
}

void buffering_watch(struct dispatcher *dispatcher)
{
    if (!dispatcher->weighing_due)
        pd_timer_start(dispatcher->weighing, INTERVAL_MS);
    dispatcher->weighing_due = true;
}
