#include "common/loop/pool.h"

#include <pthread.h>
#include <stdlib.h>

struct pd_pool {
    pd_loop *loop;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pd_list jobs;
    size_t job_count;
    bool closing;
    unsigned idle_threads;
    unsigned thread_count;
    unsigned max_threads;
    pthread_t threads[];
};

struct job {
    pd_list link;
    pd_callback *work;
    pd_callback *done;
    void *user;
};

/* NULL once the pool is closing and has no more work. */
static struct job *next_job(pd_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->idle_threads++;
    while (pool->job_count == 0 && !pool->closing)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pool->idle_threads--;
    pd_list *node = pd_list_shift(&pool->jobs);
    pool->job_count -= node != NULL;
    pthread_mutex_unlock(&pool->lock);
    return node ? PD_CONTAINER(node, struct job, link) : NULL;
}

static void *run_jobs(void *user)
{
    pd_pool *pool = user;
    for (struct job *job; (job = next_job(pool)); free(job)) {
        job->work(job->user);
        if (job->done)
            pd_loop_post(pool->loop, job->done, job->user);
    }
    return NULL;
}

pd_pool *pd_pool_new(pd_loop *loop, unsigned max_threads)
{
    pd_pool *pool = pd_alloc(sizeof *pool + max_threads * sizeof(pthread_t));
    pool->loop = loop;
    pool->max_threads = max_threads;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    pd_list_init(&pool->jobs);
    return pool;
}

void pd_pool_free(pd_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void pd_pool_submit(pd_pool *pool, pd_callback *work, pd_callback *done, void *user)
{
    struct job *job = pd_new(struct job);
    *job = (struct job){.work = work, .done = done, .user = user};

    pthread_mutex_lock(&pool->lock);
    pd_list_append(&pool->jobs, &job->link);
    pool->job_count++;
    /* If the system refuses another thread, those that exist do the work. */
    if (pool->job_count > pool->idle_threads && pool->thread_count < pool->max_threads &&
        !pool->closing &&
        pthread_create(&pool->threads[pool->thread_count], NULL, run_jobs, pool) == 0)
        pool->thread_count++;
    pd_assert(pool->thread_count > 0);
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

size_t pd_pool_backlog(pd_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t count = pool->job_count;
    pthread_mutex_unlock(&pool->lock);
    return count;
}
