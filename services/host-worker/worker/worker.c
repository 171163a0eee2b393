#include "services/host-worker/worker/worker.h"

#include <stdlib.h>

/* Two, because a restore also waits for the helper and the pager. */
enum { RESTORES_PER_CORE = 2, RESTORE_PATIENCE_MS = 500 };

/* The helper may start at the same time as the worker. */
#define HELPER_WAIT_MS 30000
/* How often sandboxes are looked at to see whether they are idle. */
#define SAMPLE_INTERVAL_MS 2000

static void announce(void *user)
{
    worker *self = user;
    if (self->on_change)
        self->on_change(self->user);
}

static void pool_changed(void *user)
{
    worker *self = user;
    pd_loop_post(self->loop, announce, self);
}

static warm_pool_leeway pool_leeway(void *user)
{
    worker *self = user;
    host_load load = sandboxes_load(self->table);
    uint64_t real_mib = self->settings.capacity.memory_mib;
    return (warm_pool_leeway){.room_mib = real_mib - PD_MIN(load.memory_mib, real_mib),
                              .is_busy = 2 * load.starting >= capacity_cores()};
}

static void reap(void *user)
{
    worker *self = user;
    if (self->table)
        sandboxes_reap(self->table);
}

static void guest_failed(void *user)
{
    worker *self = user;
    if (!self->guests.interrupted)
        pd_pool_submit(self->background, reap, announce, self);
}

static bool is_starving(void *user)
{
    return store_is_away(((worker *)user)->remote);
}

static void sample(void *user)
{
    sandboxes_sample(((worker *)user)->table);
}

static void schedule_sample(void *user)
{
    worker *self = user;
    if (self->sampler)
        pd_timer_start(self->sampler, SAMPLE_INTERVAL_MS);
}

static void begin_sample(void *user)
{
    worker *self = user;
    pd_pool_submit(self->background, sample, schedule_sample, self);
}

struct job {
    worker *worker;
    pd_error *err;
    bool done;
};

static void mark_done(void *user)
{
    ((struct job *)user)->done = true;
}

/* Guests need the loop to turn while they are opened and closed. */
static void run_beside_loop(worker *self, pd_callback *work, pd_error *err)
{
    struct job job = {self, err};
    pd_pool_submit(self->background, work, mark_done, &job);
    while (!job.done)
        pd_loop_turn(self->loop);
}

static egress_sockets *reopen_egress(void *user, const char *vm_id, pd_error *err)
{
    worker *self = user;
    if (!self->guests.interrupted)
        return egress_sockets_open(self->rt, vm_id, err);
    pd_error_set(err, PD_UNAVAILABLE, "", "the host's worker is stopping");
    return NULL;
}

static int open_egress(worker *self, pd_error *err)
{
    const worker_settings *settings = &self->settings;
    self->trust =
        authority_open(settings->host_dir, self->broker, settings->public_roots_file, err);
    if (!self->trust)
        return -1;
    handover_options options = {settings->host_dir, reopen_egress, announce, self};
    self->egress = handover_new(self->loop, &options, err);
    return self->egress ? 0 : -1;
}

static void open_parts(void *user)
{
    struct job *job = user;
    worker *self = job->worker;
    const worker_settings *settings = &self->settings;
    self->rt = runtime_open(settings->host_dir, HELPER_WAIT_MS, job->err);
    if (!self->rt || open_egress(self, job->err) < 0)
        return;
    self->bases = bases_open(settings->host_dir, self->rt, &self->guests, self->trust,
                             settings->max_bases, job->err);
    if (!self->bases)
        return;
    self->copies = cache_new(self->loop, self->remote, self->rt, settings->cache_mib * PD_MIB);
    self->table = sandboxes_open(settings->host_dir, &settings->capacity, self->egress,
                                 self->reports, job->err);
    if (!self->table ||
        sandboxes_adopt(self->table, self->rt, &self->guests, self->copies, job->err) < 0 ||
        cache_sweep(self->copies, self->bases, job->err) < 0)
        return;
    warm_pool_options pool = {
        .rt = self->rt,
        .size = settings->pool_size,
        .extra = settings->pool_extra,
        .cooldown_ms = settings->pool_cooldown_ms,
        .templates_dir = settings->templates_dir,
        .template_name = settings->pool_template,
        .shape = {(uint32_t)settings->pool_vcpus, (uint32_t)settings->pool_memory_mib,
                  (uint32_t)settings->pool_disk_mib},
        .leeway = pool_leeway,
        .on_change = pool_changed,
        .user = self,
    };
    self->restores =
        turnstile_new(RESTORES_PER_CORE * (unsigned)capacity_cores(), RESTORE_PATIENCE_MS);
    self->preparer = preparer_new(self->bases, settings->templates_dir);
    self->pool = warm_pool_new(self->bases, &pool);
}

static void close_parts(void *user)
{
    worker *self = ((struct job *)user)->worker;
    warm_pool_free(self->pool);
    turnstile_free(self->restores);
    preparer_free(self->preparer);
    bases_free(self->bases);
    sandboxes_free(self->table);
    cache_free(self->copies);
    authority_free(self->trust);
    if (self->rt)
        runtime_free(self->rt);
}

worker *worker_open(pd_loop *loop, store *remote, pd_rpc_channel *broker, pd_rpc_channel *governor,
                    const worker_settings *settings, pd_error *err)
{
    pd_auto(worker) worker *self = pd_new(worker);
    self->settings = *settings;
    capacity_complete(&self->settings.capacity, settings->overcommit);
    self->loop = loop;
    self->remote = remote;
    self->broker = broker;
    self->reports = reporter_new(loop, governor);
    self->guests = (guest_group){
        loop,       settings->silence_ms, guest_failed, self, {store_open_for_volumes, remote},
        is_starving};
    guest_group_init(&self->guests);
    self->background = pd_pool_new(loop, 1);
    run_beside_loop(self, open_parts, err);
    if (!self->pool)
        return NULL;
    handover_start(self->egress);
    self->sampler = pd_timer_new(loop, begin_sample, self);
    schedule_sample(self);
    return pd_take(self);
}

void worker_interrupt(worker *self)
{
    guest_group_interrupt(&self->guests);
    preparer_stop(self->preparer);
    store_interrupt(self->remote);
    pd_timer_free(pd_take(self->sampler));
}

void worker_free(worker *self)
{
    worker_interrupt(self);
    handover_stop(self->egress);
    run_beside_loop(self, close_parts, NULL);
    handover_free(self->egress);
    reporter_free(self->reports);
    pd_pool_free(self->background);
    free(self);
}
