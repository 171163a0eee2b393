/* A file call as a series of steps. Steps run on the pool, one at a time, and may block on a disk.
 * Between them the task waits on the loop, so a slow caller or a silent pipe holds no thread. */
#pragma once

#include "services/guest-agent/call/call.h"
#include "services/guest-agent/file/actor.h"

/* How many messages one step may take in or send. */
enum { TASK_BATCH = 4 };

/* What a step returns, unless it fails. The task always waits for the caller to have room too. */
enum task_next {
    TASK_DONE,
    TASK_AGAIN,
    TASK_AWAIT_MESSAGES, /* after task_receive has given all that there were */
    TASK_AWAIT_READABLE, /* of `fd` */
    TASK_AWAIT_WRITABLE,
};

struct task;
typedef int task_step(struct task *task, pd_error *err);

struct task_queue {
    pd_buffer messages[TASK_BATCH];
    size_t count;
    size_t taken;
};

struct task {
    /* For the steps. */
    const void *request;
    pd_arena *arena;
    struct actor actor; /* after task_locate */
    task_step *step;    /* the next one */
    int fd;
    void *state;
    void (*release)(void *state); /* if set, runs last on the pool, however the task ends */
    task_step *conclude; /* if set, a last step on the loop after the others have succeeded */

    struct call *call;
    struct task_queue inbox;
    struct task_queue outbox;
    bool input_ended;
    bool busy;
    bool cancelled;
    pd_watch *watch;
    int next;
    pd_error err;
};

/* Takes the call. The first step runs after the loop has turned, so the task can be filled in. */
struct task *task_start(struct call *call, task_step *first);

/* The rest is for steps. */

/* Sets `actor` to `user`, and gives the absolute form of `path`, or NULL. */
char *task_locate(struct task *task, const char *user, ProtobufCBinaryData path, pd_error *err);

/* A call that returns one response answers with an empty one unless its last step sends another. */
void task_send(struct task *task, const ProtobufCMessage *message);
void task_send_bytes(struct task *task, pd_buffer *message);

/* The caller's next message, or NULL if none has been fetched. It lasts until the step ends. */
const pd_buffer *task_receive(struct task *task);
