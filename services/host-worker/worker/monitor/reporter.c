#include "services/host-worker/worker/monitor/reporter.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/monitor.methods.h"
#include "services/host-worker/worker/monitor/backlog.h"

enum { LINGER_MS = 200, RETRY_MS = 1000, CALL_TIMEOUT_MS = 30000 };
/* A batch ends with the report that takes it past one of these. */
enum { MAX_BATCH_REPORTS = 200, MAX_BATCH_ITEMS = 3000 };
#define MAX_BATCH_BYTES (2 * PD_MIB)
#define MAX_HELD_BYTES (64 * PD_MIB)
/* How long the governor may take to hear that a sandbox is on this host. */
#define PLACEMENT_WAIT_MS 120000

typedef Paddock__Internal__V1__ReportSandboxesResponse receipt;

/* It outlasts the sandbox's VM until all is sent, and then also serves the next one. */
typedef struct feed {
    reporter *reporter;
    pd_list link;
    char *sandbox_id;
    pd_stream *stream;
    pd_timer *pace;
    backlog backlog;
    bool in_batch;
} feed;

struct reporter {
    pd_loop *loop;
    pd_rpc_channel *governor;
    pd_map by_id;
    pd_list feeds; /* those that have waited longest first */
    size_t held_bytes;
    int64_t last_number;
    pd_timer *timer;
    bool due; /* the timer runs, or a batch is under way */
    pd_unary *call;
    bool failing;
};

static void send_after(reporter *self, int64_t delay_ms)
{
    if (!self->due)
        pd_timer_start(self->timer, delay_ms);
    self->due = true;
}

static void feed_free(feed *entry)
{
    pd_map_remove(&entry->reporter->by_id, entry->sandbox_id);
    pd_list_remove(&entry->link);
    pd_stream_cancel(entry->stream);
    pd_timer_free(entry->pace);
    backlog_done(&entry->backlog);
    free(entry->sandbox_id);
    free(entry);
}

/* Returns whether there may be more. */
static bool take_message(feed *entry)
{
    pd_autobuffer pd_buffer message = {0};
    pd_stream_event event = pd_stream_receive_bytes(entry->stream, &message);
    if (event == PD_STREAM_WAIT)
        return false;
    pd_error err;
    size_t before = backlog_bytes(&entry->backlog);
    if (event == PD_STREAM_MESSAGE &&
        backlog_add(&entry->backlog, &message, pd_monotonic_ms(), pd_wall_us(), &err) == 0) {
        entry->reporter->held_bytes += backlog_bytes(&entry->backlog) - before;
        send_after(entry->reporter, LINGER_MS);
        return true;
    }
    if (event == PD_STREAM_MESSAGE)
        pd_log_warn("no longer monitoring the sandbox %s: %s", entry->sandbox_id, err.message);
    pd_stream_cancel(pd_take(entry->stream));
    return false;
}

/* It may free the feed. */
static void read_guest(void *user)
{
    feed *entry = user;
    int64_t wait_ms = 0;
    while (entry->stream && wait_ms == 0) {
        wait_ms = entry->reporter->held_bytes < MAX_HELD_BYTES
                      ? backlog_wait_ms(&entry->backlog, pd_monotonic_ms())
                      : -1;
        if (wait_ms == 0 && !take_message(entry))
            break;
    }
    if (wait_ms > 0)
        pd_timer_start(entry->pace, wait_ms);
    /* What a VM that has ended leaves unread would otherwise be held without any limit. */
    if (wait_ms < 0 && pd_stream_status(entry->stream) && entry->reporter->failing)
        pd_stream_cancel(pd_take(entry->stream));
    if (!entry->stream && backlog_bytes(&entry->backlog) == 0)
        feed_free(entry);
}

static void drop_sealed(feed *entry)
{
    entry->reporter->held_bytes -= entry->backlog.sealed.bytes.length;
    backlog_drop_sealed(&entry->backlog);
}

static void keep_unplaced(reporter *self, const receipt *answer)
{
    for (size_t i = 0; i < answer->n_unplaced_sandbox_ids; i++) {
        feed *entry = pd_map_get(&self->by_id, answer->unplaced_sandbox_ids[i]);
        if (entry && pd_monotonic_ms() - entry->backlog.sealed_ms < PLACEMENT_WAIT_MS)
            entry->in_batch = false;
    }
}

static void finish_batch(void *user, const void *response, const pd_error *err)
{
    reporter *self = user;
    const receipt *answer = response;
    if (err && !self->failing)
        pd_log_warn("sandboxes' logs and metrics wait for the governor: %s", err->message);
    self->failing = err != NULL;
    self->call = NULL;
    self->due = false;
    /* A batch that is refused for what it holds would be refused for ever. */
    bool settled = !err || err->code == PD_INVALID_ARGUMENT;
    if (answer)
        keep_unplaced(self, answer);
    if (!answer || answer->n_unplaced_sandbox_ids)
        send_after(self, RETRY_MS);
    PD_LIST_EACH (node, &self->feeds) {
        feed *entry = PD_CONTAINER(node, feed, link);
        if (entry->in_batch && settled)
            drop_sealed(entry);
        entry->in_batch = false;
    }
    PD_LIST_EACH (node, &self->feeds)
        read_guest(PD_CONTAINER(node, feed, link));
    if (self->held_bytes > 0)
        send_after(self, LINGER_MS);
}

static size_t fill_batch(reporter *self, sandbox_report **reports, pd_arena *arena)
{
    /* By the clock, so that a worker's numbers are above those of the one before it. */
    self->last_number = PD_MAX(self->last_number + 1, pd_wall_us());
    size_t count = 0, items = 0, bytes = 0;
    for (size_t left = self->by_id.count; left > 0; left--) {
        if (count == MAX_BATCH_REPORTS || items >= MAX_BATCH_ITEMS || bytes >= MAX_BATCH_BYTES)
            break;
        feed *entry = PD_CONTAINER(pd_list_shift(&self->feeds), feed, link);
        pd_list_append(&self->feeds, &entry->link);
        entry->in_batch = backlog_seal(&entry->backlog, self->last_number, pd_monotonic_ms()) > 0;
        if (!entry->in_batch)
            continue;
        reports[count] = backlog_report(&entry->backlog, arena);
        reports[count++]->sandbox_id = entry->sandbox_id;
        items += entry->backlog.sealed.items;
        bytes += entry->backlog.sealed.bytes.length;
    }
    return count;
}

static void send_batch(void *user)
{
    reporter *self = user;
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__ReportSandboxesRequest request =
        PADDOCK__INTERNAL__V1__REPORT_SANDBOXES_REQUEST__INIT;
    request.reports = pd_arena_array(&arena, MAX_BATCH_REPORTS, sizeof *request.reports);
    request.n_reports = fill_batch(self, request.reports, &arena);
    self->due = request.n_reports > 0;
    if (self->due)
        self->call = pd_unary_start(pd_rpc_open(self->governor, &pd_method_report_sandboxes, NULL),
                                    &request.base, pd_method_report_sandboxes.response,
                                    CALL_TIMEOUT_MS, finish_batch, self);
}

static feed *feed_for(reporter *self, const char *sandbox_id)
{
    feed *entry = pd_map_get(&self->by_id, sandbox_id);
    if (entry)
        return entry;
    entry = pd_new(feed);
    *entry = (feed){.reporter = self,
                    .sandbox_id = pd_strdup(sandbox_id),
                    .pace = pd_timer_new(self->loop, read_guest, entry),
                    .backlog = backlog_new()};
    pd_list_append(&self->feeds, &entry->link);
    pd_map_put(&self->by_id, sandbox_id, entry);
    return entry;
}

struct addition {
    reporter *reporter;
    char *sandbox_id;
    guest *source;
};

/* The guest is still there: freeing one takes a turn on the loop, which is posted after this. */
static void start_listening(void *user)
{
    pd_autofree struct addition *job = user;
    pd_autofree char *sandbox_id = job->sandbox_id;
    feed *entry = feed_for(job->reporter, sandbox_id);
    Paddock__Internal__V1__MonitorGuestRequest request =
        PADDOCK__INTERNAL__V1__MONITOR_GUEST_REQUEST__INIT;
    pd_stream_cancel(entry->stream);
    entry->stream = guest_stream_aside(job->source, &pd_method_monitor_guest);
    pd_stream_send(entry->stream, &request.base);
    pd_stream_end(entry->stream);
    pd_stream_watch(entry->stream, read_guest, entry);
}

void reporter_add(reporter *self, const char *sandbox_id, guest *source)
{
    struct addition *job = pd_new(struct addition);
    *job = (struct addition){self, pd_strdup(sandbox_id), source};
    pd_loop_post(self->loop, start_listening, job);
}

reporter *reporter_new(pd_loop *loop, pd_rpc_channel *governor)
{
    reporter *self = pd_new(reporter);
    *self = (reporter){loop, governor, .timer = pd_timer_new(loop, send_batch, self)};
    pd_list_init(&self->feeds);
    return self;
}

void reporter_free(reporter *self)
{
    pd_unary_cancel(self->call);
    pd_timer_free(self->timer);
    PD_LIST_EACH (node, &self->feeds)
        feed_free(PD_CONTAINER(node, feed, link));
    free(self);
}
