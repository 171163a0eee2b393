#include "services/host-worker/worker/snapshots/store.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/loop/ticker.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/directory.rpc.h"
#include "paddock/internal/v1/store.rpc.h"

/* For each message. A commit of many gigabytes is the slowest. */
#define WRITE_PATIENCE_MS 300000
#define READ_PATIENCE_MS 30000
#define GRANT_TIMEOUT_MS 10000
#define GRANT_REVIEW_MS 60000
#define MAX_KEPT_GRANTS 4096

struct store {
    pd_loop *loop;
    pd_rpc_channel *channel;
    pd_rpc_channel *scheduler;
    _Atomic bool interrupted;
    _Atomic uint64_t fetched_bytes;
    _Atomic int64_t away_until_ms;
    pd_ticker *renewals;
    pd_monitor monitor;
    pd_map read_grants; /* by snapshot */
};

struct kept_grant {
    int64_t renew_ms, expire_ms;
    char snapshot_id[PD_ID_SIZE];
    char text[];
};

static const Paddock__Internal__V1__Part store_parts[PART_COUNT] = {
    [PART_DISK] = PADDOCK__INTERNAL__V1__PART__PART_DISK,
    [PART_MEMORY] = PADDOCK__INTERNAL__V1__PART__PART_MEMORY,
    [PART_MODULES] = PADDOCK__INTERNAL__V1__PART__PART_MODULES,
    [PART_STATE] = PADDOCK__INTERNAL__V1__PART__PART_STATE,
};

Paddock__Internal__V1__Part store_part_of(file_part part)
{
    return store_parts[part];
}

file_part store_part_to_file(Paddock__Internal__V1__Part part)
{
    file_part found = 0;
    while (found < PART_COUNT && store_parts[found] != part)
        found++;
    return found;
}

uint64_t store_part_size(const snapshot_description *description, file_part part)
{
    for (size_t i = 0; i < description->n_parts; i++)
        if (description->parts[i]->part == store_parts[part])
            return description->parts[i]->size;
    return 0;
}

Paddock__Internal__V1__Range *store_range_new(pd_arena *arena, file_part part, uint64_t offset,
                                              uint64_t length)
{
    Paddock__Internal__V1__Range *range =
        pd_message_new(arena, &paddock__internal__v1__range__descriptor);
    range->part = store_parts[part];
    range->offset = offset;
    range->length = length;
    return range;
}

static int renew_grants(void *user, pd_error *err);

store *store_connect(pd_loop *loop, pd_rpc *rpc, const pd_tls_files *tls, const char *store_address,
                     const char *scheduler_address, pd_error *err)
{
    pd_auto(store) store *self = pd_new(store);
    self->loop = loop;
    pd_monitor_init(&self->monitor);
    self->channel =
        pd_rpc_connect(rpc, store_address, tls, "snapshot-store." PD_IDENTITY_DOMAIN, err);
    self->scheduler =
        pd_rpc_connect(rpc, scheduler_address, tls, "scheduler." PD_IDENTITY_DOMAIN, err);
    if (!self->channel || !self->scheduler)
        return NULL;
    self->renewals = pd_ticker_start("renewal of grants", GRANT_REVIEW_MS, renew_grants, self);
    return pd_take(self);
}

void store_free(store *self)
{
    pd_ticker_stop(self->renewals);
    pd_rpc_channel_free(self->channel);
    pd_rpc_channel_free(self->scheduler);
    pd_map_done(&self->read_grants, free);
    pd_monitor_done(&self->monitor);
    free(self);
}

void store_interrupt(store *self)
{
    self->interrupted = true;
}

uint64_t store_fetched_bytes(const store *self)
{
    return self->fetched_bytes;
}

bool store_is_away(const store *self)
{
    return pd_monotonic_ms() < self->away_until_ms;
}

/* A grant that is due for renewal is only given with `stale_too`. */
static char *kept_grant(store *self, const char *id, bool stale_too, pd_arena *arena)
{
    PD_LOCK(&self->monitor);
    const struct kept_grant *kept = pd_map_get(&self->read_grants, id);
    bool usable = kept && pd_monotonic_ms() < (stale_too ? kept->expire_ms : kept->renew_ms);
    return usable ? pd_arena_strdup(arena, kept->text) : NULL;
}

static void keep_grant(store *self, const char *id,
                       const Paddock__Internal__V1__GrantSnapshotResponse *given)
{
    size_t size = strlen(given->grant) + 1;
    struct kept_grant *kept = pd_alloc(sizeof *kept + size);
    kept->renew_ms = pd_monotonic_ms() + pd_duration_ms(given->lifetime) / 2;
    kept->expire_ms = pd_monotonic_ms() + pd_duration_ms(given->lifetime);
    pd_text_copy(kept->snapshot_id, sizeof kept->snapshot_id, id);
    memcpy(kept->text, given->grant, size);
    PD_LOCK(&self->monitor);
    if (self->read_grants.count >= MAX_KEPT_GRANTS)
        pd_map_done(&self->read_grants, free);
    free(pd_map_put(&self->read_grants, id, kept));
}

static char *ask_for_grant(store *self, const char *id, bool write, pd_arena *arena, pd_error *err)
{
    Paddock__Internal__V1__GrantSnapshotRequest request =
        PADDOCK__INTERNAL__V1__GRANT_SNAPSHOT_REQUEST__INIT;
    request.snapshot_id = (char *)id;
    request.write = write;
    Paddock__Internal__V1__GrantSnapshotResponse *given;
    if (pd_call_grant_snapshot(self->scheduler, &(pd_rpc_options){.timeout_ms = GRANT_TIMEOUT_MS},
                               &request, arena, &given, err) < 0)
        return NULL;
    if (!write)
        keep_grant(self, id, given);
    return given->grant;
}

static bool is_refusal(const pd_error *cause)
{
    return cause->code == PD_NOT_FOUND || cause->code == PD_PERMISSION_DENIED;
}

static void forget_grant(store *self, const char *id)
{
    PD_LOCK(&self->monitor);
    free(pd_map_remove(&self->read_grants, id));
}

/* The snapshots whose grants are due for renewal, then NULL. */
static const char **due_grants(store *self, pd_arena *arena)
{
    PD_LOCK(&self->monitor);
    pd_autofree struct kept_grant **all = (struct kept_grant **)pd_map_values(&self->read_grants);
    const char **ids = pd_arena_array(arena, self->read_grants.count + 1, sizeof *ids);
    size_t count = 0;
    for (struct kept_grant **kept = all; *kept; kept++)
        if (pd_monotonic_ms() >= (*kept)->renew_ms)
            ids[count++] = pd_arena_strdup(arena, (*kept)->snapshot_id);
    return ids;
}

/* A guest that has read nothing new for hours would otherwise meet an outage without a grant. */
static int renew_grants(void *user, pd_error *err)
{
    store *self = user;
    pd_autoarena pd_arena arena = {0};
    for (const char **id = due_grants(self, &arena); *id && !self->interrupted; id++) {
        if (ask_for_grant(self, *id, false, &arena, err))
            continue;
        if (!is_refusal(err))
            return -1;
        forget_grant(self, *id);
    }
    return 0;
}

/* Guests go on reading through an outage of the scheduler, for as long as their grant lasts. */
static char *obtain_grant(store *self, const char *id, bool write, pd_arena *arena, pd_error *err)
{
    char *kept = write ? NULL : kept_grant(self, id, false, arena);
    if (kept)
        return kept;
    pd_error cause;
    char *given = ask_for_grant(self, id, write, arena, &cause);
    if (given)
        return given;
    bool refused = is_refusal(&cause);
    if (!write && !refused && (kept = kept_grant(self, id, true, arena)))
        return kept;
    pd_error_set(err, refused ? PD_NOT_FOUND : PD_UNAVAILABLE,
                 refused ? PD_REASON_SNAPSHOT_NOT_FOUND : "", "no grant for the snapshot %s: %s",
                 id, cause.message);
    return NULL;
}

static Paddock__Internal__V1__SnapshotAccess *access_to(store *self, store_ref snapshot, bool write,
                                                        pd_arena *arena, pd_error *err)
{
    Paddock__Internal__V1__SnapshotAccess *access =
        pd_message_new(arena, &paddock__internal__v1__snapshot_access__descriptor);
    access->snapshot_id = (char *)snapshot.id;
    if (!snapshot.is_base)
        access->grant = obtain_grant(self, snapshot.id, write, arena, err);
    return access->grant ? access : NULL;
}

struct opening {
    pd_rpc_channel *channel;
    const pd_method *method;
};

static pd_stream *open_call(void *user)
{
    const struct opening *opening = user;
    return pd_rpc_open(opening->channel, opening->method, NULL);
}

pd_stream *store_open_for_volumes(void *self, const pd_method *method)
{
    const store *remote = self;
    return pd_rpc_open(method == &pd_method_grant_volume ? remote->scheduler : remote->channel,
                       method, NULL);
}

static pd_blocking *begin(store *self, const pd_method *method, const ProtobufCMessage *first,
                          int64_t patience_ms, pd_error *err)
{
    pd_auto(pd_blocking) pd_blocking *call =
        pd_blocking_open(&(pd_blocking_options){self->loop, patience_ms, &self->interrupted},
                         open_call, &(struct opening){self->channel, method});
    if (pd_blocking_send(call, first, err) < 0 ||
        (!method->client_streams && pd_blocking_send(call, NULL, err) < 0))
        return NULL;
    return pd_take(call);
}

int store_describe(store *self, store_ref snapshot, pd_arena *arena, snapshot_description **found,
                   pd_error *err)
{
    Paddock__Internal__V1__DescribeSnapshotRequest request =
        PADDOCK__INTERNAL__V1__DESCRIBE_SNAPSHOT_REQUEST__INIT;
    Paddock__Internal__V1__DescribeSnapshotResponse *response;
    if (!(request.snapshot = access_to(self, snapshot, false, arena, err)) ||
        pd_call_describe_snapshot(self->channel, NULL, &request, arena, &response, err) < 0)
        return -1;
    *found = response->description;
    if (!*found || !(*found)->platform || !(*found)->template_ ||
        !store_part_size(*found, PART_DISK))
        return pd_fail_reason(err, PD_DATA_LOSS, PD_REASON_SNAPSHOT_DAMAGED,
                              "the description of the snapshot %s is incomplete", snapshot.id);
    return 0;
}

static int read_ranges(store *self, const char *snapshot_id, Paddock__Internal__V1__Range **ranges,
                       size_t count, store_sink *sink, void *user, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__ReadSnapshotRequest request =
        PADDOCK__INTERNAL__V1__READ_SNAPSHOT_REQUEST__INIT;
    request.ranges = ranges;
    request.n_ranges = count;
    if (!(request.snapshot = access_to(self, (store_ref){snapshot_id}, false, &arena, err)))
        return -1;
    pd_auto(pd_blocking) pd_blocking *call =
        begin(self, &pd_method_read_snapshot, &request.base, READ_PATIENCE_MS, err);
    if (!call)
        return -1;
    for (;; pd_arena_done(&arena)) {
        Paddock__Internal__V1__ReadSnapshotResponse *batch;
        int result =
            pd_blocking_receive(call, pd_method_read_snapshot.response, &arena, &batch, err);
        if (result <= 0)
            return result;
        for (size_t i = 0; i < batch->n_extents; i++)
            self->fetched_bytes += batch->extents[i]->data.len;
        if (sink(user, batch, err) < 0)
            return -1;
    }
}

int store_read(store *self, const char *snapshot_id, Paddock__Internal__V1__Range **ranges,
               size_t count, store_sink *sink, void *user, pd_error *err)
{
    if (read_ranges(self, snapshot_id, ranges, count, sink, user, err) == 0)
        return 0;
    /* Until the next try has had the time to fail as well. */
    if (err->code == PD_UNAVAILABLE || err->code == PD_DEADLINE_EXCEEDED)
        self->away_until_ms = pd_monotonic_ms() + GRANT_TIMEOUT_MS + READ_PATIENCE_MS;
    return -1;
}

pd_blocking *store_begin_write(store *self, store_ref snapshot, store_ref parent,
                               const snapshot_description *description, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__WriteSnapshotRequest__Begin step =
        PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__BEGIN__INIT;
    step.description = (snapshot_description *)description;
    if (!(step.snapshot = access_to(self, snapshot, true, &arena, err)))
        return NULL;
    pd_error cause = {0};
    if (parent.id && !(step.parent = access_to(self, parent, false, &arena, &cause))) {
        pd_error_set(err, cause.code, cause.code == PD_NOT_FOUND ? PD_REASON_PARENT_NOT_FOUND : "",
                     "%s", cause.message);
        return NULL;
    }
    Paddock__Internal__V1__WriteSnapshotRequest request =
        PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__INIT;
    request.step_case = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_BEGIN;
    request.begin = &step;
    return begin(self, &pd_method_write_snapshot, &request.base, WRITE_PATIENCE_MS, err);
}
