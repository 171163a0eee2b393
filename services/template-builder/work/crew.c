#include "services/template-builder/work/crew.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/reason.h"
#include "common/loop/pool.h"

enum { LOOKUP_THREADS = 32, MEMORY_THREADS = 16, LOG_THREADS = 4, MAX_WAITING = 10000 };

struct crew {
    pd_loop *loop;
    struct {
        pd_pool *pool;
        size_t threads;
        atomic_size_t load; /* running or waiting */
    } lanes[LANES];
};

struct task {
    atomic_size_t *load;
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
        crew->lanes[i].threads = threads[i];
        crew->lanes[i].pool = pd_pool_new(loop, (unsigned)threads[i]);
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
    for (size_t i = 0; i < LANES; i++)
        pd_pool_free(crew->lanes[i].pool);
    free(crew);
}

static void run_task(void *user)
{
    const struct task *task = user;
    task->work(task->user);
}

static void end_task(void *user)
{
    pd_autofree struct task *task = user;
    --*task->load;
    if (task->done)
        task->done(task->user);
}

void crew_submit(struct crew *crew, enum lane lane, pd_callback *work, pd_callback *done,
                 void *user)
{
    struct task *task = pd_new(struct task);
    *task = (struct task){&crew->lanes[lane].load, work, done, user};
    ++*task->load;
    pd_pool_submit(crew->lanes[lane].pool, run_task, end_task, task);
}

bool crew_has_idle(const struct crew *crew, enum lane lane)
{
    return crew->lanes[lane].load < crew->lanes[lane].threads;
}

int crew_check_room(const struct crew *crew, enum lane lane, pd_error *err)
{
    if (crew->lanes[lane].load < crew->lanes[lane].threads + MAX_WAITING)
        return 0;
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                          "the template-builder is overloaded; try later, or add a replica");
}
