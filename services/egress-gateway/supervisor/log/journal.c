#include "services/egress-gateway/supervisor/log/journal.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/message/enum.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/egress.methods.h"

enum { GATHER_MS = 250, PIECE_ENTRIES = 200, MAX_LEDGERS = 16384 };

typedef Paddock__V1__EgressLogEntry log_entry;

/* Entries that were dropped. Their bytes still count towards the tenant's usage. */
struct loss {
    uint64_t count;
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

/* One sandbox's losses, until there is room to tell of them. */
struct ledger {
    pd_arena arena;
    journal_source source;
    struct loss over_rate;
    struct loss over_capacity;
};

struct journal {
    pd_spool *spool;
    pd_map ledgers;
    uint64_t lost; /* for want of a ledger to count them in */
    pd_timer *timer;
    bool timer_runs;
};

static pd_metric verdicts = {
    "paddock_egress_verdicts_total",
    PD_COUNTER,
    "Requests, connections and queries from sandboxes, as the egress log has them.",
    {"verdict"}};
static pd_metric dropped = {"paddock_egress_log_dropped_total",
                            PD_COUNTER,
                            "Entries that were left out of the egress log.",
                            {"cause"}};

/* Unless it is `forced`, it does nothing and returns false if the tenant has no room. */
static bool spool_piece(journal *self, const journal_source *source, log_entry *const *entries,
                        size_t count, bool forced)
{
    Paddock__Internal__V1__ReportEgressRequest__Sandbox report =
        PADDOCK__INTERNAL__V1__REPORT_EGRESS_REQUEST__SANDBOX__INIT;
    report.grant = (char *)source->grant;
    report.entries = (log_entry **)entries;
    report.n_entries = count;
    Paddock__Internal__V1__ReportEgressRequest piece =
        PADDOCK__INTERNAL__V1__REPORT_EGRESS_REQUEST__INIT;
    piece.sandboxes = &(Paddock__Internal__V1__ReportEgressRequest__Sandbox *){&report};
    piece.n_sandboxes = 1;
    if (!forced && !pd_spool_has_room(self->spool, source->tenant_id,
                                      protobuf_c_message_get_packed_size(&piece.base)))
        return false;
    pd_spool_add(self->spool, source->tenant_id, &piece.base, count);
    return true;
}

static log_entry *notice_of(const struct loss *loss, const char *why, pd_arena *arena)
{
    log_entry *notice = pd_message_new(arena, &paddock__v1__egress_log_entry__descriptor);
    notice->time = pd_timestamp_new(arena, pd_wall_us());
    notice->count = loss->count;
    notice->sent_bytes = loss->sent_bytes;
    notice->received_bytes = loss->received_bytes;
    notice->detail =
        pd_arena_format(arena, "%ju %s dropped from this log, because %s", (uintmax_t)loss->count,
                        loss->count == 1 ? "entry was" : "entries were", why);
    return notice;
}

static void settle(journal *self, struct ledger *ledger, bool forced)
{
    pd_autoarena pd_arena arena = {0};
    log_entry *notices[2];
    size_t count = 0;
    if (ledger->over_rate.count)
        notices[count++] =
            notice_of(&ledger->over_rate,
                      "the sandbox went over the gateway's report.entries_per_second", &arena);
    if (ledger->over_capacity.count)
        notices[count++] =
            notice_of(&ledger->over_capacity, "the governor did not take them in time", &arena);
    if (!spool_piece(self, &ledger->source, notices, count, forced))
        return;
    pd_map_remove(&self->ledgers, ledger->source.sandbox_id);
    pd_arena_done(&ledger->arena);
    free(ledger);
}

static void settle_all(journal *self, bool forced)
{
    pd_autofree struct ledger **all = (struct ledger **)pd_map_values(&self->ledgers);
    for (struct ledger **each = all; *each; each++)
        settle(self, *each, forced);
    if (self->lost)
        pd_log_error("%ju entries of the egress log were dropped, and no tenant's log says so",
                     (uintmax_t)self->lost);
    self->lost = 0;
}

static void settle_soon(void *user)
{
    journal *self = user;
    if (self->timer_runs || self->ledgers.count == 0)
        return;
    self->timer_runs = true;
    pd_timer_start(self->timer, GATHER_MS);
}

static void settle_now(void *user)
{
    journal *self = user;
    self->timer_runs = false;
    settle_all(self, false);
}

/* NULL if there are too many. */
static struct ledger *open_ledger(journal *self, const journal_source *source)
{
    struct ledger *ledger = pd_map_get(&self->ledgers, source->sandbox_id);
    if (!ledger && self->ledgers.count == MAX_LEDGERS) {
        self->lost++;
        return NULL;
    }
    if (!ledger) {
        ledger = pd_new(struct ledger);
        pd_map_put(&self->ledgers, source->sandbox_id, ledger);
    }
    if (!pd_text_equal(ledger->source.grant, source->grant)) {
        pd_arena_done(&ledger->arena);
        ledger->source = (journal_source){pd_arena_strdup(&ledger->arena, source->tenant_id),
                                          pd_arena_strdup(&ledger->arena, source->sandbox_id),
                                          pd_arena_strdup(&ledger->arena, source->grant)};
    }
    settle_soon(self);
    return ledger;
}

static void note_loss(journal *self, const journal_source *source, const log_entry *entry,
                      bool is_over_rate)
{
    pd_metric_add(&dropped, PD_LABELS(is_over_rate ? "rate" : "capacity"), 1);
    struct ledger *ledger = open_ledger(self, source);
    if (!ledger)
        return;
    struct loss *loss = is_over_rate ? &ledger->over_rate : &ledger->over_capacity;
    loss->count++;
    loss->sent_bytes += entry->sent_bytes;
    loss->received_bytes += entry->received_bytes;
}

void journal_add(journal *self, const journal_source *source, log_entry *const *entries,
                 size_t count)
{
    for (size_t at = 0, piece; at < count; at += piece) {
        piece = PD_MIN(count - at, (size_t)PIECE_ENTRIES);
        bool kept = spool_piece(self, source, entries + at, piece, false);
        for (log_entry *const *entry = entries + at; entry < entries + at + piece; entry++) {
            pd_enum_word verdict =
                pd_enum_word_of(&paddock__v1__verdict__descriptor, (int)(*entry)->verdict);
            pd_metric_add(&verdicts, PD_LABELS(verdict.text), (double)(*entry)->count);
            if (!kept)
                note_loss(self, source, *entry, false);
        }
    }
}

void journal_count_excess(journal *self, const journal_source *source, const log_entry *entry)
{
    note_loss(self, source, entry, true);
}

bool journal_flush(journal *self)
{
    settle_all(self, true);
    return pd_spool_flush(self->spool);
}

bool journal_await(journal *self, pd_spool_waiter *waiter)
{
    settle_all(self, false);
    return pd_spool_await(self->spool, waiter);
}

bool journal_is_failing(const journal *self)
{
    return pd_spool_is_failing(self->spool);
}

journal *journal_new(pd_loop *loop, pd_rpc_channel *governor, int folder, size_t capacity,
                     pd_error *err)
{
    pd_metric_add(&dropped, PD_LABELS("capacity"), 0);
    pd_autofree journal *self = pd_new(journal);
    const pd_spool_settings settings = {
        loop, governor, &pd_method_report_egress, capacity, folder, settle_soon, self};
    if (!(self->spool = pd_spool_new(&settings, err)))
        return NULL;
    self->timer = pd_timer_new(loop, settle_now, self);
    return pd_take(self);
}

void journal_free(journal *self)
{
    if (!self)
        return;
    settle_all(self, true);
    pd_timer_free(self->timer);
    pd_spool_free(self->spool);
    free(self);
}
