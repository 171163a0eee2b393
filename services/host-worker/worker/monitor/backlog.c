#include "services/host-worker/worker/monitor/backlog.h"

#include "common/message/sandbox_log.h"
#include "common/message/time.h"

/* Above all that an honest agent lets through. */
enum { ITEMS_PER_SECOND = 500, ITEM_BURST = 5000, SAMPLES_PER_SECOND = 1, SAMPLE_BURST = 30 };
enum { MAX_OPEN_ITEMS = 500 };
#define MAX_OPEN_BYTES (256 * PD_KIB)
#define MAX_MESSAGE_BYTES (256 * PD_KIB)
/* A message costs an item for each of these too, so that padding is not free. */
#define BYTES_PER_ITEM (4 * PD_KIB)
#define MAX_AGE_US (INT64_C(24) * 3600 * 1000000)

backlog backlog_new(void)
{
    return (backlog){{ITEMS_PER_SECOND, ITEM_BURST}, {SAMPLES_PER_SECOND, SAMPLE_BURST}};
}

void backlog_done(backlog *self)
{
    pd_buffer_done(&self->open.bytes);
    pd_buffer_done(&self->sealed.bytes);
}

int64_t backlog_wait_ms(const backlog *self, int64_t now_ms)
{
    if (self->open.items >= MAX_OPEN_ITEMS || self->open.bytes.length >= MAX_OPEN_BYTES)
        return -1;
    return pd_allowance_wait_ms(&self->allowance, now_ms);
}

static bool is_within_limits(const guest_report *given)
{
    for (size_t i = 0; i < given->n_entries; i++)
        if (!pd_log_entry_suits_guest(given->entries[i]))
            return false;
    return given->n_entries <= PD_MAX_GUEST_LOG_ENTRIES &&
           (!given->metrics || pd_metrics_are_sane(given->metrics));
}

/* The guest only says how long ago something was. */
static void set_times(guest_report *given, int64_t wall_us, pd_arena *arena)
{
    for (size_t i = 0; i < given->n_entries; i++) {
        int64_t age_us = pd_timestamp_us(given->now) - pd_timestamp_us(given->entries[i]->time);
        given->entries[i]->time =
            pd_timestamp_new(arena, wall_us - PD_MIN(PD_MAX(age_us, 0), MAX_AGE_US));
    }
    if (given->metrics) {
        given->metrics->time = pd_timestamp_new(arena, wall_us);
        given->metrics->duration = pd_duration_new(arena, pd_duration_ms(given->metrics->duration));
    }
}

int backlog_add(backlog *self, const pd_buffer *message, int64_t now_ms, int64_t wall_us,
                pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    guest_report *given;
    if (message->length > MAX_MESSAGE_BYTES ||
        pd_message_decode(&paddock__internal__v1__monitor_guest_response__descriptor, message->data,
                          message->length, &arena, &given, NULL) < 0 ||
        !is_within_limits(given))
        return pd_fail(err, PD_INVALID_ARGUMENT, "its report is malformed, or breaks a limit");
    pd_allowance_spend(&self->allowance,
                       (int64_t)(1 + given->n_entries + message->length / BYTES_PER_ITEM), now_ms);
    set_times(given, wall_us, &arena);

    sandbox_report more = PADDOCK__INTERNAL__V1__SANDBOX_REPORT__INIT;
    more.entries = given->entries;
    more.n_entries = given->n_entries;
    more.metrics = &given->metrics;
    more.n_metrics = given->metrics && pd_allowance_wait_ms(&self->samples, now_ms) == 0;
    pd_allowance_spend(&self->samples, (int64_t)more.n_metrics, now_ms);
    pd_message_encode(&more.base, &self->open.bytes);
    self->open.items += more.n_entries + more.n_metrics;
    return 0;
}

size_t backlog_bytes(const backlog *self)
{
    return self->open.bytes.length + self->sealed.bytes.length;
}

size_t backlog_seal(backlog *self, int64_t number, int64_t now_ms)
{
    if (self->sealed.items == 0 && self->open.items > 0) {
        self->sealed = self->open;
        self->open = (backlog_part){0};
        self->number = number;
        self->sealed_ms = now_ms;
    }
    return self->sealed.items;
}

sandbox_report *backlog_report(const backlog *self, pd_arena *arena)
{
    sandbox_report *report;
    pd_assert(pd_message_decode(&paddock__internal__v1__sandbox_report__descriptor,
                                self->sealed.bytes.data, self->sealed.bytes.length, arena, &report,
                                NULL) == 0);
    report->number = self->number;
    return report;
}

void backlog_drop_sealed(backlog *self)
{
    pd_buffer_done(&self->sealed.bytes);
    self->sealed.items = 0;
}
