/* Jobs that one thread hands to a pool, and then waits for. */
#pragma once

#include "common/base/lock.h"
#include "common/loop/pool.h"

struct crew {
    pd_pool *pool;
    pd_monitor monitor;
    size_t running;
    pd_error failure; /* the first */
};

typedef int crew_job(void *user, pd_error *err);

void crew_init(struct crew *crew, pd_pool *pool);
/* Waits for every job. */
void crew_done(struct crew *crew);

void crew_submit(struct crew *crew, crew_job *job, void *user);
/* Waits until at most `limit` jobs are left. Fails if any job has failed. */
int crew_wait(struct crew *crew, size_t limit, pd_error *err);
