#include "services/egress-gateway/supervisor/log/journal.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/metrics.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/message/enum.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/egress.methods.h"

enum {
    GATHER_MS = 250,
    RETRY_MS = 1000,
    TIMEOUT_MS = 20000,
    /* These keep a batch within a message's limits on bytes and on fields. */
    BATCH_ENTRIES = 2000,
    BATCH_BYTES = 2 << 20,
    /* So that a batch has room for other sandboxes. */
    TURN_ENTRIES = 500,
    MAX_LEDGERS = 16384,
};

typedef Paddock__V1__EgressLogEntry log_entry;
typedef Paddock__Internal__V1__ReportEgressRequest__Sandbox sandbox_report;

struct queued {
    pd_list node;
    size_t length;
    uint8_t bytes[];
};

/* What one tenant has of the queue. */
struct share {
    char *tenant_id;
    size_t bytes;
    size_t ledger_count;
};

/* Entries that were dropped. Their bytes still count towards the tenant's usage. */
struct loss {
    uint64_t count;
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

/* What waits of one sandbox. */
struct ledger {
    pd_list node;
    char *sandbox_id;
    char *grant;
    struct share *share;
    pd_list entries;
    struct loss over_rate;
    struct loss over_capacity;
};

struct journal {
    pd_rpc_channel *governor;
    size_t room;
    pd_map shares;
    pd_map ledgers;
    pd_list turns; /* the ledgers, next first */
    uint64_t lost; /* for want of a ledger to count them in */

    pd_arena arena;
    Paddock__Internal__V1__ReportEgressRequest *batch; /* until the governor has it */
    pd_unary *call;
    pd_timer *timer;
    bool timer_runs;
    bool left_some; /* the batch was full */
    bool failing;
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

static void send_later(journal *self, int64_t delay_ms)
{
    if (self->timer_runs || self->call)
        return;
    self->timer_runs = true;
    pd_timer_start(self->timer, delay_ms);
}

static struct ledger *ledger_new(journal *self, const journal_source *source)
{
    struct share *share = pd_map_get(&self->shares, source->tenant_id);
    if (!share) {
        share = pd_new(struct share);
        share->tenant_id = pd_strdup(source->tenant_id);
        pd_map_put(&self->shares, source->tenant_id, share);
    }
    share->ledger_count++;
    struct ledger *ledger = pd_new(struct ledger);
    *ledger = (struct ledger){.sandbox_id = pd_strdup(source->sandbox_id), .share = share};
    pd_list_init(&ledger->entries);
    pd_list_append(&self->turns, &ledger->node);
    pd_map_put(&self->ledgers, source->sandbox_id, ledger);
    return ledger;
}

static void drop_entry(journal *self, struct ledger *ledger, struct queued *entry)
{
    ledger->share->bytes -= sizeof *entry + entry->length;
    self->room += sizeof *entry + entry->length;
    pd_list_remove(&entry->node);
    free(entry);
}

static void ledger_free(journal *self, struct ledger *ledger)
{
    PD_LIST_EACH (node, &ledger->entries)
        drop_entry(self, ledger, PD_CONTAINER(node, struct queued, node));
    if (--ledger->share->ledger_count == 0) {
        pd_map_remove(&self->shares, ledger->share->tenant_id);
        free(ledger->share->tenant_id);
        free(ledger->share);
    }
    pd_map_remove(&self->ledgers, ledger->sandbox_id);
    pd_list_remove(&ledger->node);
    free(ledger->sandbox_id);
    free(ledger->grant);
    free(ledger);
}

/* NULL if there are too many. */
static struct ledger *open_ledger(journal *self, const journal_source *source)
{
    struct ledger *ledger = pd_map_get(&self->ledgers, source->sandbox_id);
    if (!ledger && self->ledgers.count == MAX_LEDGERS) {
        self->lost++;
        pd_metric_add(&dropped, PD_LABELS("capacity"), 1);
        return NULL;
    }
    if (!ledger)
        ledger = ledger_new(self, source);
    if (!pd_text_equal(ledger->grant, source->grant)) {
        free(ledger->grant);
        ledger->grant = pd_strdup(source->grant);
    }
    send_later(self, GATHER_MS);
    return ledger;
}

static void note_loss(struct loss *loss, const log_entry *entry)
{
    loss->count++;
    loss->sent_bytes += entry->sent_bytes;
    loss->received_bytes += entry->received_bytes;
}

void journal_add(journal *self, const journal_source *source, const log_entry *entry)
{
    pd_enum_word verdict = pd_enum_word_of(&paddock__v1__verdict__descriptor, (int)entry->verdict);
    pd_metric_add(&verdicts, PD_LABELS(verdict.text), (double)entry->count);
    struct ledger *ledger = open_ledger(self, source);
    if (!ledger)
        return;
    size_t size = sizeof(struct queued) + protobuf_c_message_get_packed_size(&entry->base);
    if (ledger->share->bytes + size > self->room) {
        note_loss(&ledger->over_capacity, entry);
        pd_metric_add(&dropped, PD_LABELS("capacity"), 1);
        return;
    }
    struct queued *copy = pd_alloc(size);
    copy->length = protobuf_c_message_pack(&entry->base, copy->bytes);
    pd_list_append(&ledger->entries, &copy->node);
    ledger->share->bytes += size;
    self->room -= size;
}

void journal_count_excess(journal *self, const journal_source *source, const log_entry *entry)
{
    struct ledger *ledger = open_ledger(self, source);
    if (ledger)
        note_loss(&ledger->over_rate, entry);
    pd_metric_add(&dropped, PD_LABELS("rate"), 1);
}

static void report_dropped(sandbox_report *report, struct loss *loss, const char *why,
                           pd_arena *arena)
{
    if (loss->count == 0)
        return;
    log_entry *notice = pd_message_new(arena, &paddock__v1__egress_log_entry__descriptor);
    notice->time = pd_timestamp_new(arena, pd_wall_us());
    notice->count = loss->count;
    notice->sent_bytes = loss->sent_bytes;
    notice->received_bytes = loss->received_bytes;
    notice->detail =
        pd_arena_format(arena, "%ju %s dropped from this log, because %s", (uintmax_t)loss->count,
                        loss->count == 1 ? "entry was" : "entries were", why);
    report->entries[report->n_entries++] = notice;
    *loss = (struct loss){0};
}

/* Moves the ledger's oldest entries into the batch's arena, and adds their size to `bytes`. */
static sandbox_report *take_turn(journal *self, struct ledger *ledger, size_t *bytes)
{
    pd_arena *arena = &self->arena;
    sandbox_report *report =
        pd_message_new(arena, &paddock__internal__v1__report_egress_request__sandbox__descriptor);
    report->grant = pd_arena_strdup(arena, ledger->grant);
    report->entries = pd_arena_array(arena, TURN_ENTRIES + 2, sizeof(void *));
    *bytes += protobuf_c_message_get_packed_size(&report->base);
    PD_LIST_EACH (node, &ledger->entries) {
        if (report->n_entries == TURN_ENTRIES || *bytes >= BATCH_BYTES)
            break;
        struct queued *entry = PD_CONTAINER(node, struct queued, node);
        pd_assert(pd_message_decode(&paddock__v1__egress_log_entry__descriptor, entry->bytes,
                                    entry->length, arena, &report->entries[report->n_entries++],
                                    NULL) == 0);
        *bytes += entry->length;
        drop_entry(self, ledger, entry);
    }
    report_dropped(report, &ledger->over_rate,
                   "the sandbox went over the gateway's report.entries_per_second", arena);
    report_dropped(report, &ledger->over_capacity, "the governor did not take them in time", arena);
    return report;
}

static void gather(journal *self)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    self->batch = pd_message_new(&self->arena, pd_method_report_egress.request);
    self->batch->batch_id = pd_arena_strdup(&self->arena, id);
    self->batch->sandboxes = pd_arena_array(&self->arena, BATCH_ENTRIES, sizeof(void *));
    size_t bytes = 0;
    for (size_t count = 0; count < BATCH_ENTRIES && bytes < BATCH_BYTES && self->ledgers.count &&
                           self->batch->n_sandboxes < BATCH_ENTRIES;) {
        struct ledger *ledger = PD_CONTAINER(pd_list_shift(&self->turns), struct ledger, node);
        sandbox_report *report = take_turn(self, ledger, &bytes);
        self->batch->sandboxes[self->batch->n_sandboxes++] = report;
        count += report->n_entries;
        if (pd_list_empty(&ledger->entries))
            ledger_free(self, ledger);
        else
            pd_list_append(&self->turns, &ledger->node);
    }
}

static bool is_final(pd_code code)
{
    return code == PD_INVALID_ARGUMENT || code == PD_PERMISSION_DENIED;
}

static void answered(void *user, const void *response, const pd_error *err)
{
    (void)response;
    journal *self = user;
    self->call = NULL;
    if (err && !is_final(err->code)) {
        if (!self->failing)
            pd_log_warn("the egress log waits for the governor: %s", err->message);
        self->failing = true;
        send_later(self, RETRY_MS);
        return;
    }
    if (err)
        pd_log_error("the governor refused part of the egress log: %s", err->message);
    if (self->failing)
        pd_log_info("the governor takes the egress log again");
    if (self->lost)
        pd_log_error("%ju entries of the egress log were dropped, and no tenant's log says so",
                     (uintmax_t)self->lost);
    self->failing = false;
    self->lost = 0;
    self->batch = NULL;
    pd_arena_done(&self->arena);
    if (self->ledgers.count)
        send_later(self, self->left_some ? 0 : GATHER_MS);
}

static void send_batch(void *user)
{
    journal *self = user;
    self->timer_runs = false;
    if (!self->batch) {
        gather(self);
        self->left_some = self->ledgers.count > 0;
    }
    const pd_method *method = &pd_method_report_egress;
    const pd_rpc_options options = {.timeout_ms = TIMEOUT_MS};
    self->call = pd_unary_start(pd_rpc_open(self->governor, method, &options), &self->batch->base,
                                method->response, 0, answered, self);
}

bool journal_flush(journal *self)
{
    if (self->timer_runs && !self->failing) {
        pd_timer_stop(self->timer);
        send_batch(self);
    }
    return self->call != NULL;
}

journal *journal_new(pd_loop *loop, pd_rpc_channel *governor, size_t capacity)
{
    pd_metric_add(&dropped, PD_LABELS("capacity"), 0);
    journal *self = pd_new(journal);
    *self = (journal){governor, capacity, .timer = pd_timer_new(loop, send_batch, self)};
    pd_list_init(&self->turns);
    return self;
}

void journal_free(journal *self)
{
    if (!self)
        return;
    if (self->batch || self->ledgers.count)
        pd_log_warn("the end of the egress log has not reached the governor, and is lost");
    PD_LIST_EACH (node, &self->turns)
        ledger_free(self, PD_CONTAINER(node, struct ledger, node));
    pd_unary_cancel(self->call);
    pd_timer_free(self->timer);
    pd_arena_done(&self->arena);
    free(self);
}
