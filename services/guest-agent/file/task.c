#include "services/guest-agent/file/task.h"

#include <stdlib.h>

#include "services/guest-agent/guest/path.h"

static void proceed(void *user);

static void queue_clear(struct task_queue *queue)
{
    for (size_t i = 0; i < queue->count; i++)
        pd_buffer_done(&queue->messages[i]);
    queue->count = queue->taken = 0;
}

static bool is_over(const struct task *task)
{
    return task->next < 0 || task->next == TASK_DONE;
}

static void run_step(void *user)
{
    struct task *task = user;
    task->next = task->cancelled ? -1 : task->step(task, &task->err);
    if (is_over(task) && task->release)
        task->release(task->state);
}

static void finish(struct task *task)
{
    if (task->next == TASK_DONE && task->conclude)
        task->next = task->conclude(task, &task->err);
    if (task->next == TASK_DONE && !task->call->route->method->server_streams)
        call_reply_bytes(task->call, &task->outbox.messages[0]);
    else
        call_finish(task->call, task->next == TASK_DONE ? NULL : &task->err);
    queue_clear(&task->inbox);
    queue_clear(&task->outbox);
    free(task);
}

static void after_step(void *user)
{
    struct task *task = user;
    task->busy = false;
    if (task->call->route->method->server_streams) {
        for (size_t i = 0; i < task->outbox.count; i++)
            pd_stream_send_bytes(task->call->stream, &task->outbox.messages[i]);
        queue_clear(&task->outbox);
    }
    if (is_over(task))
        finish(task);
    else
        proceed(task);
}

static void submit(void *user)
{
    struct task *task = user;
    pd_watch_free(pd_take(task->watch));
    task->busy = true;
    pd_pool_submit(task->call->agent->file_pool, run_step, after_step, task);
}

static bool fetch_messages(struct task *task)
{
    struct task_queue *inbox = &task->inbox;
    queue_clear(inbox);
    pd_stream_event event = PD_STREAM_MESSAGE;
    while (event == PD_STREAM_MESSAGE && inbox->count < TASK_BATCH) {
        event = pd_stream_receive_bytes(task->call->stream, &inbox->messages[inbox->count]);
        inbox->count += event == PD_STREAM_MESSAGE;
    }
    task->input_ended = event == PD_STREAM_END;
    return inbox->count > 0 || task->input_ended;
}

static void await_descriptor(struct task *task)
{
    if (task->watch)
        return;
    task->watch = pd_watch_new(task->call->agent->loop, task->fd, submit, task, &task->err);
    if (task->watch) {
        pd_watch_want(task->watch, task->next == TASK_AWAIT_READABLE,
                      task->next == TASK_AWAIT_WRITABLE);
    } else {
        task->cancelled = true;
        submit(task);
    }
}

static void proceed(void *user)
{
    struct task *task = user;
    pd_stream *stream = task->call->stream;
    if (task->busy)
        return;
    if (pd_stream_status(stream)) {
        task->err = *pd_stream_status(stream);
        task->cancelled = true;
        submit(task);
    } else if (!pd_stream_writable(stream)) {
        return;
    } else if (task->next == TASK_AWAIT_READABLE || task->next == TASK_AWAIT_WRITABLE) {
        await_descriptor(task);
    } else if (task->next == TASK_AGAIN || fetch_messages(task)) {
        submit(task);
    }
}

struct task *task_start(struct call *call, task_step *first)
{
    struct task *task = pd_new(struct task);
    task->request = call->request;
    task->arena = &call->arena;
    task->step = first;
    task->fd = -1;
    task->call = call;
    task->next = TASK_AGAIN;
    pd_stream_watch(call->stream, proceed, task);
    return task;
}

char *task_locate(struct task *task, const char *user, ProtobufCBinaryData path, pd_error *err)
{
    struct actor *actor = &task->actor;
    actor->accounts = accounts_load(task->arena);
    if (accounts_find_user(&actor->accounts, defaults_user(task->call->defaults, user),
                           &actor->user, err) < 0)
        return NULL;
    return path_resolve(path, actor->user.home, task->arena, err);
}

void task_send_bytes(struct task *task, pd_buffer *message)
{
    pd_assert(task->outbox.count < TASK_BATCH);
    task->outbox.messages[task->outbox.count++] = pd_buffer_take(message);
}

void task_send(struct task *task, const ProtobufCMessage *message)
{
    pd_buffer bytes = {0};
    pd_message_encode(message, &bytes);
    task_send_bytes(task, &bytes);
}

const pd_buffer *task_receive(struct task *task)
{
    struct task_queue *inbox = &task->inbox;
    return inbox->taken < inbox->count ? &inbox->messages[inbox->taken++] : NULL;
}
