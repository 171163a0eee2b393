#include "common/spool/spool.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/metrics.h"
#include "common/base/random.h"
#include "common/message/message.h"
#include "common/spool/shelf.h"
#include "common/stream/unary.h"

enum { GATHER_MS = 250, RETRY_MS = 1000, TIMEOUT_MS = 20000, INHERIT_MS = 5000 };
/* A field takes two bytes or more, so this also keeps a batch within the limit on fields. */
#define BATCH_BYTES (256 * PD_KIB)

/* What an account has of the spool, or of one batch. */
struct share {
    char *account;
    size_t bytes;
};

struct batch {
    pd_list link;
    char *id;
    pd_buffer pieces; /* encoded messages, joined, are one message with all their items */
    size_t items;
    pd_map shares;
};

struct pd_spool {
    pd_spool_settings settings;
    pd_shelf *shelf;
    bool shelf_fails;
    pd_timer *inheritance;

    pd_list batches;
    struct batch *open; /* the last, while it takes more */
    uint64_t begun_count, ended_count;
    size_t bytes;
    pd_map shares;

    pd_unary *call;
    pd_timer *timer;
    bool timer_runs;
    bool failing;
    pd_list waiters;
};

static pd_metric waiting = {"paddock_spool_bytes", PD_GAUGE,
                            "Audit and egress records that wait for the governor."};
static pd_metric faults = {
    "paddock_spool_faults_total",
    PD_COUNTER,
    "Writes of those to the disk that failed, and batches that were refused.",
    {"fault"}};

static void share_free(void *value)
{
    struct share *share = value;
    free(share->account);
    free(share);
}

static void charge(pd_map *shares, const char *account, size_t bytes)
{
    struct share *share = pd_map_get(shares, account);
    if (!share) {
        share = pd_new(struct share);
        share->account = pd_strdup(account);
        pd_map_put(shares, account, share);
    }
    share->bytes += bytes;
}

static struct batch *batch_new(pd_spool *self, const char *id)
{
    struct batch *batch = pd_new(struct batch);
    batch->id = pd_strdup(id);
    pd_list_append(&self->batches, &batch->link);
    self->begun_count++;
    self->open = NULL;
    return batch;
}

static void batch_free(pd_spool *self, struct batch *batch)
{
    pd_autofree struct share **parts = (struct share **)pd_map_values(&batch->shares);
    for (struct share **part = parts; *part; part++) {
        struct share *whole = pd_map_get(&self->shares, (*part)->account);
        if ((whole->bytes -= (*part)->bytes) == 0)
            share_free(pd_map_remove(&self->shares, (*part)->account));
    }
    self->bytes -= batch->pieces.length;
    self->ended_count++;
    pd_metric_set(&waiting, NULL, (double)self->bytes);
    pd_map_done(&batch->shares, share_free);
    pd_buffer_done(&batch->pieces);
    pd_list_remove(&batch->link);
    free(batch->id);
    free(batch);
}

static void send_later(pd_spool *self, int64_t delay_ms)
{
    if (self->timer_runs || self->call || pd_list_empty(&self->batches))
        return;
    self->timer_runs = true;
    pd_timer_start(self->timer, delay_ms);
}

static void shelve(pd_spool *self, const pd_buffer *piece)
{
    pd_error err;
    bool fails = self->shelf && pd_shelf_add(self->shelf, self->open->id, piece, &err) < 0;
    if (fails)
        pd_metric_add(&faults, PD_LABELS("disk"), 1);
    if (fails && !self->shelf_fails)
        pd_log_error("records for the governor are only in memory, and a crash would lose them: %s",
                     err.message);
    self->shelf_fails = fails;
}

bool pd_spool_has_room(const pd_spool *spool, const char *account, size_t size)
{
    const struct share *share = pd_map_get(&spool->shares, account);
    return (share ? share->bytes : 0) + size + spool->bytes <= spool->settings.capacity;
}

void pd_spool_add(pd_spool *spool, const char *account, const ProtobufCMessage *piece, size_t items)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(piece, &bytes);
    struct batch *batch = spool->open;
    if (!batch || batch->pieces.length + bytes.length > BATCH_BYTES ||
        batch->items + items > PD_SPOOL_BATCH_ITEMS) {
        char random[PD_ID_SIZE];
        pd_random_id(random);
        pd_autofree char *id = pd_format("%016" PRIx64 "-%s", (uint64_t)pd_wall_us(), random);
        batch = batch_new(spool, id);
        spool->open = batch;
    }
    shelve(spool, &bytes);
    pd_buffer_append(&batch->pieces, bytes.data, bytes.length);
    batch->items += items;
    charge(&batch->shares, account, bytes.length);
    charge(&spool->shares, account, bytes.length);
    spool->bytes += bytes.length;
    pd_metric_set(&waiting, NULL, (double)spool->bytes);
    send_later(spool, GATHER_MS);
}

static void wake_waiters(pd_spool *self)
{
    while (!pd_list_empty(&self->waiters)) {
        pd_spool_waiter *first = PD_CONTAINER(self->waiters.next, pd_spool_waiter, link);
        if (!self->failing && first->batch_count > self->ended_count)
            return;
        pd_list_remove(&first->link);
        first->done(first->user);
    }
}

static void end_first_batch(pd_spool *self, const pd_error *refusal)
{
    struct batch *batch = PD_CONTAINER(self->batches.next, struct batch, link);
    if (refusal) {
        pd_metric_add(&faults, PD_LABELS("refused"), 1);
        pd_log_error("the governor refused part of %s: %s", self->settings.method->name,
                     refusal->message);
    }
    if (self->shelf)
        pd_shelf_remove(self->shelf, batch->id);
    batch_free(self, batch);
    bool gathers = self->open && self->batches.next == &self->open->link;
    send_later(self, gathers && pd_list_empty(&self->waiters) ? GATHER_MS : 0);
    if (self->settings.sent)
        self->settings.sent(self->settings.user);
}

static void answered(void *user, const void *response, const pd_error *err)
{
    (void)response;
    pd_spool *self = user;
    self->call = NULL;
    bool failing = err && err->code != PD_INVALID_ARGUMENT && err->code != PD_PERMISSION_DENIED;
    if (failing && !self->failing)
        pd_log_warn("records wait for the governor: %s", err->message);
    if (!failing && self->failing)
        pd_log_info("the governor takes records again");
    self->failing = failing;
    if (failing)
        send_later(self, RETRY_MS);
    else
        end_first_batch(self, err);
    wake_waiters(self);
}

static void send_first_batch(void *user)
{
    pd_spool *self = user;
    const pd_method *method = self->settings.method;
    struct batch *batch = PD_CONTAINER(self->batches.next, struct batch, link);
    self->timer_runs = false;
    if (batch == self->open)
        self->open = NULL;
    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *request;
    pd_error err;
    if (pd_message_decode(method->request, batch->pieces.data, batch->pieces.length, &arena,
                          &request, &err) < 0) {
        answered(self, NULL, &(pd_error){PD_INVALID_ARGUMENT, .message = "its file is damaged"});
        return;
    }
    const ProtobufCFieldDescriptor *id =
        protobuf_c_message_descriptor_get_field_by_name(method->request, "batch_id");
    *(char **)((char *)request + id->offset) = batch->id;
    pd_stream *stream =
        pd_rpc_open(self->settings.channel, method, &(pd_rpc_options){.timeout_ms = TIMEOUT_MS});
    self->call = pd_unary_start(stream, request, method->response, 0, answered, self);
}

bool pd_spool_flush(pd_spool *spool)
{
    if (spool->timer_runs && !spool->failing)
        pd_timer_start(spool->timer, 0);
    return !spool->failing && !pd_list_empty(&spool->batches);
}

bool pd_spool_is_failing(const pd_spool *spool)
{
    return spool->failing;
}

bool pd_spool_await(pd_spool *spool, pd_spool_waiter *waiter)
{
    if (pd_list_empty(&spool->batches))
        return false;
    if (spool->timer_runs)
        pd_timer_start(spool->timer, 0);
    waiter->batch_count = spool->begun_count;
    pd_list_append(&spool->waiters, &waiter->link);
    return true;
}

static void take_over(void *user, const char *id, pd_buffer *pieces)
{
    pd_spool *self = user;
    self->bytes += pieces->length;
    pd_metric_set(&waiting, NULL, (double)self->bytes);
    batch_new(self, id)->pieces = pd_buffer_take(pieces);
    send_later(self, 0);
}

static void inherit(void *user)
{
    pd_spool *self = user;
    pd_error err;
    if (pd_shelf_inherit(self->shelf, take_over, self, &err) < 0)
        pd_log_error("cannot take over the records that were left in %s", err.message);
    pd_timer_start(self->inheritance, INHERIT_MS);
}

pd_spool *pd_spool_new(const pd_spool_settings *settings, pd_error *err)
{
    pd_shelf *shelf = NULL;
    if (settings->folder >= 0 && !(shelf = pd_shelf_open(settings->folder, err)))
        return NULL;
    pd_metric_set(&waiting, NULL, 0);
    pd_metric_add(&faults, PD_LABELS("disk"), 0);
    pd_metric_add(&faults, PD_LABELS("refused"), 0);
    pd_spool *self = pd_new(pd_spool);
    *self = (pd_spool){*settings, shelf, .inheritance = pd_timer_new(settings->loop, inherit, self),
                       .timer = pd_timer_new(settings->loop, send_first_batch, self)};
    pd_list_init(&self->batches);
    pd_list_init(&self->waiters);
    if (shelf)
        inherit(self);
    return self;
}

void pd_spool_free(pd_spool *spool)
{
    if (!spool)
        return;
    if (spool->bytes)
        pd_log_warn("%zu bytes of records have not reached the governor, and %s", spool->bytes,
                    spool->shelf ? "wait on the disk" : "are lost");
    PD_LIST_EACH (node, &spool->batches)
        batch_free(spool, PD_CONTAINER(node, struct batch, link));
    pd_unary_cancel(spool->call);
    pd_timer_free(spool->timer);
    pd_timer_free(spool->inheritance);
    pd_shelf_close(spool->shelf);
    free(spool);
}
