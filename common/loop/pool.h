/* Threads for work that blocks. They start on demand, up to a limit. */
#pragma once

#include "common/loop/loop.h"

typedef struct pd_pool pd_pool;

pd_pool *pd_pool_new(pd_loop *loop, unsigned max_threads);

/* Finishes all submitted work first. The `done` callbacks run when the loop next turns. */
void pd_pool_free(pd_pool *pool);

/* From any thread: runs `work` on the pool, then `done` on the loop unless it is NULL. */
void pd_pool_submit(pd_pool *pool, pd_callback *work, pd_callback *done, void *user);

/* How many jobs wait for a thread, for callers that refuse work when the pool is behind. */
size_t pd_pool_backlog(pd_pool *pool);
