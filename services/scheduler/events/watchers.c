#include "services/scheduler/events/watchers.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/loop/pool.h"
#include "services/scheduler/events/reader.h"
#include "services/scheduler/events/relay.h"

#define READER_THREADS 4
/* Notices are lost while NATS is away. */
#define POLL_MS 5000

struct watchers {
    struct scheduler *scheduler;
    pd_pool *pool;
    pd_bus_subscription *notices;
    pd_timer *poll;
    pd_list all;
    atomic_size_t expected; /* watchers, and notices on their way to the loop */
};

struct watcher {
    pd_list link;
    struct watchers *watchers;
    pd_stream *stream;
    pd_arena arena;
    bool behind; /* there may be events to read */
    bool busy;   /* the members below are the pool's */
    bool open;
    struct event_reader reader;
    struct event_batch batch;
    pd_error status;
};

struct notice {
    struct watchers *watchers;
    char *tenant_id;
};

static void advance(void *user);

static void finish(struct watcher *watcher, const pd_error *status)
{
    pd_stream_close(watcher->stream, status);
    pd_list_remove(&watcher->link);
    watcher->watchers->expected--;
    pd_arena_done(&watcher->batch.arena);
    pd_arena_done(&watcher->arena);
    free(watcher);
}

static void read_batch(void *user)
{
    struct watcher *watcher = user;
    struct scheduler *scheduler = watcher->watchers->scheduler;
    watcher->status.code = PD_OK;
    if (watcher->open)
        event_reader_next(&watcher->reader, scheduler->bus, &watcher->batch, &watcher->status);
    else
        event_reader_open(&watcher->reader, scheduler, &watcher->batch, &watcher->status);
}

static void send_batch(void *user)
{
    struct watcher *watcher = user;
    for (size_t i = 0; i < watcher->batch.count; i++)
        pd_stream_send(watcher->stream, &watcher->batch.items[i]->base);
    /* A watch that is in place outlasts an outage of NATS. */
    if (watcher->status.code != PD_OK &&
        !(watcher->open && watcher->status.code == PD_UNAVAILABLE)) {
        finish(watcher, &watcher->status);
        return;
    }
    watcher->behind |= !watcher->open || watcher->batch.count == EVENTS_PER_BATCH;
    watcher->open = true;
    watcher->busy = false;
    watcher->batch.count = 0;
    pd_arena_done(&watcher->batch.arena);
    advance(watcher);
}

static void advance(void *user)
{
    static const pd_error no_request = {PD_INVALID_ARGUMENT, .message = "the call has no request"};
    struct watcher *watcher = user;
    if (watcher->busy)
        return;
    pd_stream_event event = PD_STREAM_MESSAGE;
    if (!watcher->reader.request)
        event = pd_stream_receive(watcher->stream, &paddock__v1__watch_events_request__descriptor,
                                  &watcher->arena, &watcher->reader.request);
    const pd_error *status =
        event == PD_STREAM_END ? &no_request : pd_stream_status(watcher->stream);
    if (status) {
        finish(watcher, status);
    } else if (watcher->reader.request && watcher->behind && pd_stream_writable(watcher->stream)) {
        watcher->behind = false;
        watcher->busy = true;
        pd_pool_submit(watcher->watchers->pool, read_batch, send_batch, watcher);
    }
}

/* NULL stands for every tenant. */
static void rouse(struct watchers *watchers, const char *tenant_id)
{
    PD_LIST_EACH (node, &watchers->all) {
        struct watcher *watcher = PD_CONTAINER(node, struct watcher, link);
        if (!tenant_id || pd_text_equal(watcher->reader.tenant_id, tenant_id)) {
            watcher->behind = true;
            advance(watcher);
        }
    }
}

static void on_poll(void *user)
{
    struct watchers *watchers = user;
    rouse(watchers, NULL);
    pd_timer_start(watchers->poll, POLL_MS);
}

static void deliver_notice(void *user)
{
    pd_autofree struct notice *notice = user;
    rouse(notice->watchers, notice->tenant_id);
    notice->watchers->expected--;
    free(notice->tenant_id);
}

static void on_notice(void *user, const char *subject, const void *data, size_t length)
{
    (void)data;
    (void)length;
    struct watchers *watchers = user;
    const char *ids = subject + strlen(NOTICE_SUBJECT_PREFIX);
    struct notice *notice = pd_new(struct notice);
    *notice = (struct notice){watchers, pd_strndup(ids, strcspn(ids, "."))};
    watchers->expected++;
    pd_loop_post(watchers->scheduler->loop, deliver_notice, notice);
}

struct watchers *watchers_new(struct scheduler *scheduler)
{
    struct watchers *watchers = pd_new(struct watchers);
    watchers->scheduler = scheduler;
    watchers->pool = pd_pool_new(scheduler->loop, READER_THREADS);
    watchers->poll = pd_timer_new(scheduler->loop, on_poll, watchers);
    pd_list_init(&watchers->all);
    pd_timer_start(watchers->poll, POLL_MS);
    watchers->notices =
        pd_bus_subscribe(scheduler->bus, event_journal.notices, on_notice, watchers);
    return watchers;
}

void watchers_free(struct watchers *watchers)
{
    if (!watchers)
        return;
    pd_bus_subscription_free(watchers->notices);
    pd_timer_free(watchers->poll);
    while (watchers->expected > 0)
        pd_loop_turn(watchers->scheduler->loop);
    pd_pool_free(watchers->pool);
    free(watchers);
}

static size_t count_of_tenant(struct watchers *watchers, const char *tenant_id)
{
    size_t count = 0;
    PD_LIST_EACH (node, &watchers->all)
        count +=
            pd_text_equal(PD_CONTAINER(node, struct watcher, link)->reader.tenant_id, tenant_id);
    return count;
}

void watchers_add(struct watchers *watchers, const char *tenant_id, pd_stream *stream)
{
    if (count_of_tenant(watchers, tenant_id) >= MAX_WATCHERS_PER_TENANT) {
        pd_error err;
        pd_error_set(&err, PD_RESOURCE_EXHAUSTED, "",
                     "a tenant may have %d watches; one without a sandbox_id covers all sandboxes",
                     MAX_WATCHERS_PER_TENANT);
        pd_stream_close(stream, &err);
        return;
    }
    struct watcher *watcher = pd_new(struct watcher);
    *watcher = (struct watcher){.watchers = watchers, .stream = stream, .behind = true};
    watcher->reader.tenant_id = pd_arena_strdup(&watcher->arena, tenant_id);
    pd_list_append(&watchers->all, &watcher->link);
    watchers->expected++;
    pd_stream_watch(stream, advance, watcher);
}
