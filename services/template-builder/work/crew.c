#include "services/template-builder/work/crew.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/lock.h"
#include "common/base/reason.h"
#include "common/loop/pool.h"

enum { LOOKUP_THREADS = 32, MEMORY_THREADS = 16, LOG_THREADS = 4, MAX_WAITING = 10000 };

/* One tenant's work in a lane, for as long as it has any. */
struct share {
    pd_list link;
    char *tenant_id;
    pd_list waiting; /* of struct task */
    size_t waiting_count;
    size_t running_count;
};

struct queue {
    pd_loop *loop;
    pd_pool *pool;
    size_t threads;
    atomic_size_t load; /* running or waiting */
    pd_monitor monitor;
    pd_list shares; /* the one that was served last is last */
};

struct crew {
    pd_loop *loop;
    struct queue lanes[LANES];
};

struct task {
    pd_list link;
    struct queue *queue;
    struct share *share;
    pd_callback *work, *done;
    void *user;
};

struct crew *crew_new(pd_loop *loop, const struct builder_settings *settings)
{
    const size_t threads[LANES] = {
        [LANE_BUILDS] = settings->concurrent_builds,
        [LANE_LOOKUPS] = LOOKUP_THREADS,
        [LANE_PULLS] = settings->concurrent_conversions,
        [LANE_MEMORIES] = MEMORY_THREADS,
        [LANE_UPLOADS] = UPLOAD_THREADS,
        [LANE_LOGS] = LOG_THREADS,
    };
    struct crew *crew = pd_new(struct crew);
    crew->loop = loop;
    for (size_t i = 0; i < LANES; i++) {
        struct queue *queue = &crew->lanes[i];
        queue->loop = loop;
        queue->threads = threads[i];
        queue->pool = pd_pool_new(loop, (unsigned)threads[i]);
        pd_monitor_init(&queue->monitor);
        pd_list_init(&queue->shares);
    }
    return crew;
}

static bool is_busy(const struct crew *crew)
{
    for (size_t i = 0; i < LANES; i++)
        if (crew->lanes[i].load > 0)
            return true;
    return false;
}

void crew_free(struct crew *crew)
{
    while (is_busy(crew))
        pd_loop_turn(crew->loop);
    for (size_t i = 0; i < LANES; i++) {
        pd_pool_free(crew->lanes[i].pool);
        pd_monitor_done(&crew->lanes[i].monitor);
    }
    free(crew);
}

static struct share *find_share(struct queue *queue, const char *tenant_id)
{
    PD_LIST_EACH (node, &queue->shares) {
        struct share *share = PD_CONTAINER(node, struct share, link);
        if (strcmp(share->tenant_id, tenant_id) == 0)
            return share;
    }
    return NULL;
}

static struct task *take_fairest(struct queue *queue)
{
    PD_LOCK(&queue->monitor);
    struct share *best = NULL;
    PD_LIST_EACH (node, &queue->shares) {
        struct share *share = PD_CONTAINER(node, struct share, link);
        if (share->waiting_count > 0 && (!best || share->running_count < best->running_count))
            best = share;
    }
    pd_assert(best);
    best->waiting_count--;
    best->running_count++;
    pd_list_remove(&best->link);
    pd_list_append(&queue->shares, &best->link);
    return PD_CONTAINER(pd_list_shift(&best->waiting), struct task, link);
}

static void leave_share(struct queue *queue, struct share *share)
{
    PD_LOCK(&queue->monitor);
    if (--share->running_count > 0 || share->waiting_count > 0)
        return;
    pd_list_remove(&share->link);
    free(share->tenant_id);
    free(share);
}

static void end_task(void *user)
{
    pd_autofree struct task *task = user;
    task->queue->load--;
    if (task->done)
        task->done(task->user);
}

/* The pool runs this once for each task, though not for the one that asked. */
static void run_next(void *user)
{
    struct queue *queue = user;
    struct task *task = take_fairest(queue);
    task->work(task->user);
    leave_share(queue, task->share);
    pd_loop_post(queue->loop, end_task, task);
}

void crew_submit(struct crew *crew, enum lane lane, const char *tenant_id, pd_callback *work,
                 pd_callback *done, void *user)
{
    struct queue *queue = &crew->lanes[lane];
    PD_LOCK(&queue->monitor);
    struct share *share = find_share(queue, tenant_id);
    if (!share) {
        share = pd_new(struct share);
        share->tenant_id = pd_strdup(tenant_id);
        pd_list_init(&share->waiting);
        pd_list_append(&queue->shares, &share->link);
    }
    struct task *task = pd_new(struct task);
    *task = (struct task){.queue = queue, .share = share, .work = work, .done = done, .user = user};
    pd_list_append(&share->waiting, &task->link);
    share->waiting_count++;
    queue->load++;
    pd_pool_submit(queue->pool, run_next, NULL, queue);
}

bool crew_has_idle(const struct crew *crew, enum lane lane)
{
    return crew->lanes[lane].load < crew->lanes[lane].threads;
}

int crew_check_room(struct crew *crew, enum lane lane, const char *tenant_id, pd_error *err)
{
    PD_LOCK(&crew->lanes[lane].monitor);
    const struct share *share = find_share(&crew->lanes[lane], tenant_id);
    if (!share || share->waiting_count < MAX_WAITING)
        return 0;
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                          "the tenant has %d images or templates waiting to be prepared; try later",
                          MAX_WAITING);
}
