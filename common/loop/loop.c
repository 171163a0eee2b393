#include "common/loop/loop.h"
#include "common/base/request_id.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

/* Tasks that schedule each other may run this many times before I/O has its turn. */
enum { TASKS_PER_TURN = 256 };

struct pd_loop {
    uv_loop_t uv;
    uv_async_t wakeup;
    uv_idle_t idle; /* active while there are tasks, so that the loop does not sleep */
    pd_list tasks;
    pthread_mutex_t lock;
    pd_list posts;
    bool turning; /* within pd_loop_turn */
};

struct post {
    pd_list link;
    pd_callback *callback;
    void *user;
};

static void run_tasks(uv_idle_t *idle)
{
    pd_loop *loop = idle->data;
    for (int i = 0; i < TASKS_PER_TURN && !pd_list_empty(&loop->tasks); i++) {
        pd_task *task = PD_CONTAINER(pd_list_shift(&loop->tasks), pd_task, link);
        task->callback(task->user);
    }
    if (pd_list_empty(&loop->tasks))
        uv_idle_stop(idle);
}

static void run_posts(uv_async_t *wakeup)
{
    pd_loop *loop = wakeup->data;
    pd_list batch;
    pd_list_init(&batch);
    pthread_mutex_lock(&loop->lock);
    pd_list_move(&loop->posts, &batch);
    pthread_mutex_unlock(&loop->lock);

    for (pd_list *node; (node = pd_list_shift(&batch));) {
        struct post *post = PD_CONTAINER(node, struct post, link);
        post->callback(post->user);
        free(post);
    }
}

pd_loop *pd_loop_new(void)
{
    pd_loop *loop = pd_new(pd_loop);
    pd_assert(uv_loop_init(&loop->uv) == 0);
    pd_assert(uv_async_init(&loop->uv, &loop->wakeup, run_posts) == 0);
    uv_idle_init(&loop->uv, &loop->idle);
    loop->uv.data = loop;
    loop->wakeup.data = loop;
    loop->idle.data = loop;
    pd_list_init(&loop->tasks);
    pd_list_init(&loop->posts);
    pthread_mutex_init(&loop->lock, NULL);
    return loop;
}

void pd_loop_free(pd_loop *loop)
{
    if (!loop)
        return;
    do {
        run_posts(&loop->wakeup);
        uv_run(&loop->uv, UV_RUN_NOWAIT);
    } while (!pd_list_empty(&loop->tasks) || !pd_list_empty(&loop->posts));
    uv_close((uv_handle_t *)&loop->wakeup, NULL);
    uv_close((uv_handle_t *)&loop->idle, NULL);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    if (uv_loop_close(&loop->uv) != 0) {
        uv_print_all_handles(&loop->uv, stderr);
        pd_assert(!"a handle outlives its loop");
    }
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

uv_loop_t *pd_loop_uv(pd_loop *loop)
{
    return &loop->uv;
}

void pd_loop_run(pd_loop *loop)
{
    uv_run(&loop->uv, UV_RUN_DEFAULT);
}

static void stop(void *user)
{
    uv_stop(user);
}

void pd_loop_stop(pd_loop *loop)
{
    pd_loop_post(loop, stop, &loop->uv);
}

void pd_loop_turn(pd_loop *loop)
{
    loop->turning = true;
    uv_run(&loop->uv, pd_list_empty(&loop->tasks) ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    loop->turning = false;
}

void pd_loop_post(pd_loop *loop, pd_callback *callback, void *user)
{
    struct post *post = pd_new(struct post);
    post->callback = callback;
    post->user = user;
    pthread_mutex_lock(&loop->lock);
    pd_list_append(&loop->posts, &post->link);
    /* Under the lock, because the post may be the one that lets the loop be freed. */
    uv_async_send(&loop->wakeup);
    pthread_mutex_unlock(&loop->lock);
}

struct call {
    pd_callback *callback;
    void *user;
    pd_request_id request_id;
    sem_t done;
};

static void run_call(void *user)
{
    struct call *call = user;
    PD_REQUEST_SCOPE(&call->request_id);
    call->callback(call->user);
    sem_post(&call->done);
}

void pd_loop_call(pd_loop *loop, pd_callback *callback, void *user)
{
    struct call call = {callback, user, *pd_request_id_current()};
    sem_init(&call.done, 0, 0);
    pd_loop_post(loop, run_call, &call);
    while (sem_wait(&call.done) < 0)
        continue;
    sem_destroy(&call.done);
}

void pd_task_init(pd_task *task, pd_loop *loop, pd_callback *callback, void *user)
{
    *task = (pd_task){.loop = loop, .callback = callback, .user = user};
    pd_list_init(&task->link);
}

void pd_task_schedule(pd_task *task)
{
    if (!pd_list_empty(&task->link))
        return;
    pd_list_append(&task->loop->tasks, &task->link);
    uv_idle_start(&task->loop->idle, run_tasks);
}

void pd_task_cancel(pd_task *task)
{
    pd_list_remove(&task->link);
}

static void free_handle_owner(uv_handle_t *handle)
{
    free(handle->data);
}

struct pd_timer {
    uv_timer_t uv;
    pd_callback *callback;
    void *user;
};

pd_timer *pd_timer_new(pd_loop *loop, pd_callback *callback, void *user)
{
    pd_timer *timer = pd_new(pd_timer);
    uv_timer_init(&loop->uv, &timer->uv);
    timer->uv.data = timer;
    timer->callback = callback;
    timer->user = user;
    return timer;
}

static void fire_timer(uv_timer_t *handle)
{
    pd_timer *timer = handle->data;
    const pd_loop *loop = handle->loop->data;
    /* libuv fires the timers that are already due, and would then sleep until something else. */
    if (loop->turning)
        uv_stop(handle->loop);
    timer->callback(timer->user);
}

void pd_timer_start(pd_timer *timer, int64_t delay_ms)
{
    uv_update_time(timer->uv.loop);
    uv_timer_start(&timer->uv, fire_timer, (uint64_t)PD_MAX(delay_ms, 0), 0);
}

void pd_timer_stop(pd_timer *timer)
{
    uv_timer_stop(&timer->uv);
}

void pd_timer_free(pd_timer *timer)
{
    if (timer)
        uv_close((uv_handle_t *)&timer->uv, free_handle_owner);
}

struct pd_watch {
    uv_poll_t uv;
    int events;
    pd_callback *callback;
    void *user;
};

pd_watch *pd_watch_new(pd_loop *loop, int fd, pd_callback *callback, void *user, pd_error *err)
{
    pd_autofree pd_watch *watch = pd_new(pd_watch);
    int result = uv_poll_init(&loop->uv, &watch->uv, fd);
    if (result < 0) {
        pd_error_set_errno(err, -result, "cannot watch a descriptor");
        return NULL;
    }
    watch->uv.data = watch;
    watch->callback = callback;
    watch->user = user;
    return pd_take(watch);
}

static void fire_watch(uv_poll_t *handle, int status, int events)
{
    (void)events;
    pd_watch *watch = handle->data;
    /* libuv stops a handle on an error, but what was wanted still holds. */
    if (status < 0)
        uv_poll_start(handle, watch->events, fire_watch);
    watch->callback(watch->user);
}

void pd_watch_want(pd_watch *watch, bool read, bool write)
{
    int events = (read ? UV_READABLE : 0) | (write ? UV_WRITABLE : 0);
    if (events == watch->events)
        return;
    watch->events = events;
    uv_poll_start(&watch->uv, events, fire_watch);
}

void pd_watch_free(pd_watch *watch)
{
    if (watch)
        uv_close((uv_handle_t *)&watch->uv, free_handle_owner);
}
