#include "services/guest-agent/monitor/outbox.h"

#include <stdlib.h>

#include "common/base/allowance.h"
#include "common/base/clock.h"
#include "common/message/time.h"
#include "paddock/internal/v1/monitor.pb-c.h"
#include "services/guest-agent/monitor/usage.h"

enum { LINGER_MS = 50, FIRST_SAMPLE_MS = 1000, SAMPLE_MS = 5000 };
enum { SOURCE_COUNT = PD_LOG_ENTRY_SOURCE(KERNEL) + 1 };

typedef Paddock__Internal__V1__MonitorGuestResponse report;
#define REPORT_INIT PADDOCK__INTERNAL__V1__MONITOR_GUEST_RESPONSE__INIT

/* Each source has its own rate, and output gives way first, so that a flood hides nothing else. */
static const struct {
    pd_allowance allowance;
    size_t max_queued_bytes;
    const char *unit;
} limits[SOURCE_COUNT] = {
    [PD_LOG_ENTRY_SOURCE(COMMAND)] = {{100, 1000}, 512 * PD_KIB, "entries about commands"},
    [PD_LOG_ENTRY_SOURCE(OUTPUT)] = {{100, 1000}, 384 * PD_KIB, "bytes of output"},
    [PD_LOG_ENTRY_SOURCE(KERNEL)] = {{20, 500}, 512 * PD_KIB, "messages of the kernel"},
};

/* A report with one entry. Encoded messages that are joined make one with all their entries. */
struct queued {
    pd_list link;
    pd_buffer report;
};

struct outbox {
    struct call *call; /* while the host listens */
    pd_list queue;
    size_t queued_bytes;
    pd_allowance allowances[SOURCE_COUNT];
    uint64_t dropped[SOURCE_COUNT];
    pd_timer *linger;
    pd_timer *sampler;
    struct usage usage; /* where the next sample begins */
    bool awaits_news;   /* nothing has been logged or sampled since the host began to listen */
};

static void take_first(struct outbox *outbox, pd_buffer *out)
{
    struct queued *first = PD_CONTAINER(pd_list_shift(&outbox->queue), struct queued, link);
    outbox->queued_bytes -= first->report.length;
    if (out)
        pd_buffer_append(out, first->report.data, first->report.length);
    pd_buffer_done(&first->report);
    free(first);
}

static void send_report(struct outbox *outbox, Paddock__V1__SandboxMetrics *metrics)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer bytes = {0};
    report head = REPORT_INIT;
    head.now = pd_timestamp_new(&arena, pd_monotonic_us());
    head.metrics = metrics;
    pd_message_encode(&head.base, &bytes);
    for (int i = 0; i < PD_MAX_GUEST_LOG_ENTRIES && !pd_list_empty(&outbox->queue); i++)
        take_first(outbox, &bytes);
    pd_stream_send_bytes(outbox->call->stream, &bytes);
}

static void hang_up(struct outbox *outbox)
{
    pd_timer_stop(outbox->sampler);
    outbox->awaits_news = false;
    if (outbox->call)
        call_finish(pd_take(outbox->call), NULL);
}

static bool can_send(struct outbox *outbox)
{
    if (outbox->call && pd_stream_status(outbox->call->stream))
        hang_up(outbox);
    return outbox->call && pd_stream_writable(outbox->call->stream);
}

void outbox_send(struct outbox *outbox)
{
    while (can_send(outbox) && !pd_list_empty(&outbox->queue))
        send_report(outbox, NULL);
}

static void wake(void *outbox)
{
    outbox_send(outbox);
}

bool outbox_admit(struct outbox *outbox, Paddock__V1__SandboxLogSource source, size_t loss)
{
    int64_t now_ms = pd_monotonic_ms();
    if (outbox->queued_bytes >= limits[source].max_queued_bytes ||
        pd_allowance_wait_ms(&outbox->allowances[source], now_ms) > 0) {
        outbox->dropped[source] += loss;
        return false;
    }
    pd_allowance_spend(&outbox->allowances[source], 1, now_ms);
    return true;
}

void outbox_add(struct outbox *outbox, pd_log_entry *entry)
{
    pd_autoarena pd_arena arena = {0};
    pd_log_entry stamped = *entry;
    stamped.time = pd_timestamp_new(&arena, pd_monotonic_us());
    report one = REPORT_INIT;
    one.entries = (pd_log_entry *[]){&stamped};
    one.n_entries = 1;
    struct queued *queued = pd_new(struct queued);
    pd_message_encode(&one.base, &queued->report);
    if (pd_list_empty(&outbox->queue))
        pd_timer_start(outbox->linger, LINGER_MS);
    if (outbox->awaits_news)
        pd_timer_start(outbox->sampler, FIRST_SAMPLE_MS);
    outbox->awaits_news = false;
    pd_list_append(&outbox->queue, &queued->link);
    outbox->queued_bytes += queued->report.length;
}

static void report_losses(struct outbox *outbox, pd_arena *arena)
{
    for (int source = 0; source < SOURCE_COUNT; source++) {
        int64_t count = (int64_t)outbox->dropped[source];
        if (count == 0)
            continue;
        outbox->dropped[source] = 0;
        pd_log_entry *entry = pd_log_entry_new(
            arena, (Paddock__V1__SandboxLogSource)source, PD_LOG_ENTRY_LEVEL(WARN), "dropped",
            pd_arena_format(arena, "dropped %jd %s, which came faster than the log takes them",
                            (intmax_t)count, limits[source].unit));
        pd_log_entry_put_number(entry, "count", count, arena);
        outbox_add(outbox, entry);
    }
}

/* While the host is behind, the next sample covers a longer time. */
void outbox_flush(struct outbox *outbox)
{
    pd_autoarena pd_arena arena = {0};
    if (!can_send(outbox))
        return;
    report_losses(outbox, &arena);
    send_report(outbox, usage_sample(&outbox->usage, &arena));
    outbox_send(outbox);
}

static void sample(void *user)
{
    struct outbox *outbox = user;
    outbox->awaits_news = false;
    pd_timer_start(outbox->sampler, SAMPLE_MS);
    outbox_flush(outbox);
}

void outbox_read_ahead(struct outbox *outbox)
{
    if (outbox->call)
        return;
    /* A whole sample, so that its files are open before the guest is copied. */
    pd_autoarena pd_arena arena = {0};
    usage_sample(&outbox->usage, &arena);
}

void serve_monitor_guest(struct call *call)
{
    struct outbox *outbox = call->agent->outbox;
    hang_up(outbox);
    outbox->call = call;
    if (outbox->usage.time_ms == 0)
        outbox->usage = usage_read();
    outbox->awaits_news = true;
    pd_timer_start(outbox->sampler, SAMPLE_MS);
    pd_stream_watch(call->stream, wake, outbox);
}

void outbox_reset(struct outbox *outbox)
{
    /* A restored guest goes on from its last totals, since reading new ones would hold up its first
     * command. Under some VMMs its clock has run on meanwhile. */
    if (outbox->usage.time_ms)
        outbox->usage.time_ms = PD_MAX(outbox->usage.time_ms, pd_monotonic_ms() - SAMPLE_MS);
    while (!pd_list_empty(&outbox->queue))
        take_first(outbox, NULL);
    for (int source = 0; source < SOURCE_COUNT; source++) {
        outbox->allowances[source] = limits[source].allowance;
        outbox->dropped[source] = 0;
    }
}

struct outbox *outbox_new(pd_loop *loop)
{
    struct outbox *outbox = pd_new(struct outbox);
    pd_list_init(&outbox->queue);
    outbox->linger = pd_timer_new(loop, wake, outbox);
    outbox->sampler = pd_timer_new(loop, sample, outbox);
    outbox_reset(outbox);
    return outbox;
}

void outbox_free(struct outbox *outbox)
{
    hang_up(outbox);
    outbox_reset(outbox);
    pd_timer_free(outbox->linger);
    pd_timer_free(outbox->sampler);
    free(outbox);
}
