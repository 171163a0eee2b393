#include "services/host-worker/worker/snapshots/fetcher.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/loop/pool.h"
#include "common/message/message.h"
#include "services/host-worker/worker/snapshots/prefetch.h"

#define DEMAND_THREADS 32
/* Apart from those, so that a guest that waits never queues behind a prefetch. */
#define PREFETCH_THREADS 8
#define PREFETCH_JOB_BYTES (4 * PD_MIB)
/* A VMM reads the start of each disk as it opens it. */
#define DISK_PROBE_BYTES (256 * PD_KIB)
/* The kernel reads no more than this ahead for one request. */
#define WARMING_STEP (128 * PD_KIB)
#define WAIT_MS 250

typedef Paddock__Internal__V1__Range store_range;

struct fetcher {
    store *remote;
    runtime *rt;
    pager_client *pager;
    fetcher_damage_callback *damaged;
    void *user;
    pd_pool *on_demand, *ahead;
    pthread_t listener;
    _Atomic bool closing;
    pd_monitor monitor;
    bool needed;
};

/* One read, of one part. */
struct job {
    fetcher *fetcher;
    char *snapshot_id;
    file_part part;
    pd_buffer ranges;    /* of store_range pointers */
    pager_fetch *demand; /* NULL for a prefetch */
    pd_arena arena;
};

static struct job *job_new(fetcher *self, const char *snapshot_id, file_part part)
{
    struct job *job = pd_new(struct job);
    job->fetcher = self;
    job->snapshot_id = pd_arena_strdup(&job->arena, snapshot_id);
    job->part = part;
    return job;
}

static void job_add(struct job *job, uint64_t offset, uint64_t length)
{
    store_range *range = store_range_new(&job->arena, job->part, offset, length);
    pd_buffer_append(&job->ranges, &range, sizeof range);
}

static int supply(void *user, const Paddock__Internal__V1__ReadSnapshotResponse *batch,
                  pd_error *err)
{
    const struct job *job = user;
    pd_autofree pager_piece *pieces = pd_alloc_array(batch->n_extents + 1, sizeof *pieces);
    for (size_t i = 0; i < batch->n_extents; i++) {
        const store_range *range = batch->extents[i]->range;
        ProtobufCBinaryData data = batch->extents[i]->data;
        if (!range || range->part != store_part_of(job->part) ||
            (data.len && data.len != range->length))
            return pd_fail(err, PD_INTERNAL, "the store sent an extent that was not asked for");
        pieces[i] = (pager_piece){{range->offset, range->length}, data.len ? data.data : NULL};
    }
    return pager_supply(job->fetcher->pager, snapshot_file(job->snapshot_id, job->part).text,
                        pieces, batch->n_extents, err);
}

/* After any other failure the pager asks again. */
static bool is_final(const pd_error *err)
{
    return err->code == PD_DATA_LOSS || err->code == PD_NOT_FOUND;
}

static void job_free(struct job *job)
{
    pd_buffer_done(&job->ranges);
    pd_arena_done(&job->arena);
    free(job);
}

static void run_job(void *user)
{
    struct job *job = user;
    fetcher *self = job->fetcher;
    pd_error err;
    if (!self->closing &&
        store_read(self->remote, job->snapshot_id, (store_range **)job->ranges.data,
                   job->ranges.length / sizeof(store_range *), supply, job, &err) < 0) {
        pd_log(job->demand ? PD_LOG_WARN : PD_LOG_DEBUG, "cannot fetch from the snapshot %s: %s",
               job->snapshot_id, err.message);
        if (job->demand && is_final(&err)) {
            self->damaged(self->user, job->snapshot_id, &err);
            pager_refuse(self->pager, job->demand, NULL);
        }
    }
    job_free(job);
}

static void serve(fetcher *self, const pager_fetch *demand)
{
    char snapshot_id[PD_ID_SIZE];
    file_part part;
    if (!snapshot_file_parse(demand->image_id, snapshot_id, &part)) {
        pd_log_error("the pager wants blocks of %s, which is no snapshot", demand->image_id);
        pager_refuse(self->pager, demand, NULL);
        return;
    }
    struct job *job = job_new(self, snapshot_id, part);
    job->demand = pd_arena_new(&job->arena, pager_fetch);
    *job->demand = *demand;
    job_add(job, demand->extent.offset, demand->extent.length);
    pd_pool_submit(self->on_demand, run_job, NULL, job);
}

void fetcher_set_needed(fetcher *self, bool needed)
{
    PD_LOCK(&self->monitor);
    self->needed = needed;
    pd_monitor_notify(&self->monitor);
}

/* False once it is closing. */
static bool await_need(fetcher *self)
{
    PD_LOCK(&self->monitor);
    while (!self->needed && !self->closing)
        pd_monitor_wait(&self->monitor);
    return !self->closing;
}

static void *listen_to_pager(void *user)
{
    fetcher *self = user;
    while (await_need(self)) {
        pager_fetch demand;
        pd_error err;
        if (pd_pool_backlog(self->on_demand) >= DEMAND_THREADS) {
            pd_sleep_ms(1);
        } else if (pager_next_fetch(self->pager, WAIT_MS, &demand, &err) == 0) {
            serve(self, &demand);
        } else if (err.code != PD_DEADLINE_EXCEEDED) {
            pd_log_warn("%s", err.message);
            pd_sleep_ms(WAIT_MS);
        }
    }
    return NULL;
}

fetcher *fetcher_start(pd_loop *loop, store *remote, runtime *rt, fetcher_damage_callback *damaged,
                       void *user)
{
    fetcher *self = pd_new(fetcher);
    *self = (fetcher){remote,
                      rt,
                      runtime_pager(rt),
                      damaged,
                      user,
                      pd_pool_new(loop, DEMAND_THREADS),
                      pd_pool_new(loop, PREFETCH_THREADS)};
    pd_monitor_init(&self->monitor);
    pd_assert(pthread_create(&self->listener, NULL, listen_to_pager, self) == 0);
    return self;
}

void fetcher_free(fetcher *self)
{
    self->closing = true;
    fetcher_set_needed(self, false);
    pthread_join(self->listener, NULL);
    pd_pool_free(self->on_demand);
    pd_pool_free(self->ahead);
    pd_monitor_done(&self->monitor);
    free(self);
}

static void prefetch_memory(fetcher *self, const char *snapshot_id, const pd_buffer *extents)
{
    for (size_t i = 0; i < extents_count(extents);) {
        struct job *job = job_new(self, snapshot_id, PART_MEMORY);
        for (uint64_t bytes = 0; i < extents_count(extents) && bytes < PREFETCH_JOB_BYTES; i++) {
            job_add(job, extents_of(extents)[i].offset, extents_of(extents)[i].length);
            bytes += extents_of(extents)[i].length;
        }
        pd_pool_submit(self->ahead, run_job, NULL, job);
    }
}

static void prefetch_start(fetcher *self, const char *snapshot_id, file_part part, uint64_t length)
{
    if (length == 0)
        return;
    struct job *job = job_new(self, snapshot_id, part);
    job_add(job, 0, length);
    pd_pool_submit(self->ahead, run_job, NULL, job);
}

static void add_ranges(pd_buffer *extents, store_range *const *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pd_buffer_append(extents, &(pager_extent){ranges[i]->offset, ranges[i]->length},
                         sizeof(pager_extent));
}

void fetcher_prefetch(fetcher *self, const char *snapshot_id,
                      const snapshot_description *description)
{
    prefetch_start(self, snapshot_id, PART_STATE, store_part_size(description, PART_STATE));
    prefetch_start(self, snapshot_id, PART_DISK,
                   PD_MIN(store_part_size(description, PART_DISK), DISK_PROBE_BYTES));
    prefetch_start(self, snapshot_id, PART_MODULES,
                   PD_MIN(store_part_size(description, PART_MODULES), DISK_PROBE_BYTES));

    pd_autobuffer pd_buffer wanted = {0};
    add_ranges(&wanted, description->working_set, description->n_working_set);
    add_ranges(&wanted, description->recent_set, description->n_recent_set);
    prefetch_surround(&wanted, store_part_size(description, PART_MEMORY));
    prefetch_memory(self, snapshot_id, &wanted);
}

static void run_warming(void *user)
{
    struct job *job = user;
    pd_autoclose int memory = -1;
    store_range **ranges = (store_range **)job->ranges.data;
    size_t count = job->ranges.length / sizeof *ranges;
    if (runtime_open_part(job->fetcher->rt, job->snapshot_id, job->part, &memory, NULL) == 0)
        for (size_t i = 0; i < count && !job->fetcher->closing; i++)
            posix_fadvise(memory, (off_t)ranges[i]->offset, (off_t)ranges[i]->length,
                          POSIX_FADV_WILLNEED);
    job_free(job);
}

static void warm_ranges(struct job *job, store_range *const *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (uint64_t done = 0; done < ranges[i]->length; done += WARMING_STEP)
            job_add(job, ranges[i]->offset + done, PD_MIN(ranges[i]->length - done, WARMING_STEP));
}

void fetcher_warm(fetcher *self, const char *snapshot_id, const snapshot_description *description)
{
    struct job *job = job_new(self, snapshot_id, PART_MEMORY);
    warm_ranges(job, description->working_set, description->n_working_set);
    warm_ranges(job, description->recent_set, description->n_recent_set);
    pd_pool_submit(self->ahead, run_warming, NULL, job);
}
