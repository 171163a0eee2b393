/* The parts of a host's worker, and how they start and stop together. All calls are for the loop's
 * thread, while the loop is not running. */
#pragma once

#include "common/loop/pool.h"
#include "services/host-worker/worker/sandboxes/capacity.h"
#include "services/host-worker/worker/sandboxes/sandboxes.h"
#include "services/host-worker/worker/snapshots/preparer.h"
#include "services/host-worker/worker/snapshots/warm_pool.h"
#include "services/host-worker/worker/turnstile.h"

typedef struct worker_settings {
    const char *listen;
    const char *advertise;
    const char *host_dir;
    const char *templates_dir;
    const char *nats_url;
    const char *nats_pass;
    bool renews;
    const char *scheduler_address;
    const char *store_address;
    const char *broker_address;
    const char *governor_address;
    const char *public_roots_file;
    const char *grant_public_key_file;
    host_capacity capacity;
    overcommit overcommit;
    const char *labels;
    uint64_t pool_size, pool_extra;
    int64_t pool_cooldown_ms;
    const char *pool_template;
    uint64_t pool_vcpus, pool_memory_mib, pool_disk_mib;
    uint64_t max_bases;
    uint64_t cache_mib;
    int64_t silence_ms;
} worker_settings;

typedef struct worker {
    worker_settings settings;
    pd_loop *loop;
    runtime *rt;
    guest_group guests;
    sandboxes *table;
    bases *bases;
    preparer *preparer;
    warm_pool *pool;
    turnstile *restores;
    store *remote;
    cache *copies;
    pd_rpc_channel *broker;
    authority *trust;
    handover *egress;
    reporter *reports;
    pd_timer *sampler;
    pd_pool *background; /* one thread, so its jobs run in order */
    /* May be set: runs on the loop when a sandbox has failed, or the pool or the gateway has
     * changed. */
    pd_callback *on_change;
    void *user;
} worker;

/* Borrows `remote` and the channels. */
worker *worker_open(pd_loop *loop, store *remote, pd_rpc_channel *broker, pd_rpc_channel *governor,
                    const worker_settings *settings, pd_error *err);
/* Makes starts and snapshots that are under way fail, so that the server can be freed without
 * waiting for them.
 */
void worker_interrupt(worker *self);
/* Sandboxes run on, for the next worker to adopt. */
void worker_free(worker *self);
PD_DEFINE_CLEANUP(worker, worker_free)
