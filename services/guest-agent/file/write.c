#include <errno.h>
#include <unistd.h>

#include "services/guest-agent/file/service.h"
#include "services/guest-agent/file/task.h"
#include "services/guest-agent/file/upload.h"

struct writing {
    const char *path;
    struct upload upload;
    pd_arena arena;           /* of the current message */
    ProtobufCBinaryData data; /* what is left of it */
    bool last;
};

static void release(void *state)
{
    struct writing *writing = state;
    pd_close(&writing->upload.fd);
    pd_arena_done(&writing->arena);
}

static int commit(struct task *task, const struct writing *writing, pd_error *err)
{
    if (upload_commit(&writing->upload, task->arena, err) < 0)
        return -1;
    WriteFileResponse response = PADDOCK__V1__WRITE_FILE_RESPONSE__INIT;
    response.file = file_describe(&task->actor.accounts, writing->path, task->arena, err);
    if (!response.file)
        return -1;
    task_send(task, &response.base);
    return TASK_DONE;
}

static int take_message(struct writing *writing, const pd_buffer *message, pd_error *err)
{
    WriteFileRequest *request;
    pd_arena_done(&writing->arena);
    if (pd_message_decode(&paddock__v1__write_file_request__descriptor, message->data,
                          message->length, &writing->arena, &request, err) < 0)
        return -1;
    if (request->target)
        return pd_fail(err, PD_INVALID_ARGUMENT, "only the first message may have a target");
    writing->data = request->data;
    writing->last = request->last;
    return 0;
}

static int write_messages(struct task *task, pd_error *err)
{
    struct writing *writing = task->state;
    for (;;) {
        while (writing->data.len > 0) {
            ssize_t count = write(writing->upload.fd, writing->data.data, writing->data.len);
            if (count < 0 && errno == EAGAIN)
                return TASK_AWAIT_WRITABLE;
            if (count <= 0)
                return file_fail(err, count < 0 ? errno : EIO, "write", writing->path);
            writing->data.data += count;
            writing->data.len -= (size_t)count;
        }
        if (writing->last)
            return commit(task, writing, err);
        const pd_buffer *message = task_receive(task);
        if (!message && task->input_ended)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "the upload of '%s' ended before a message with `last`", writing->path);
        if (!message)
            return TASK_AWAIT_MESSAGES;
        if (take_message(writing, message, err) < 0)
            return -1;
    }
}

static int write_file(struct task *task, pd_error *err)
{
    const WriteFileRequest *request = task->request;
    const WriteTarget *target = request->target;
    if (!target)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the first message has no target");
    const char *path = task_locate(task, target->user, target->path, err);
    if (!path)
        return -1;
    struct writing *writing = pd_arena_new(task->arena, struct writing);
    *writing = (struct writing){.path = path, .data = request->data, .last = request->last};
    task->state = writing;
    task->release = release;
    if (upload_open(&writing->upload, path, target, &task->actor.user, task->arena, err) < 0)
        return -1;
    task->fd = writing->upload.fd;
    task->step = write_messages;
    return write_messages(task, err);
}

void serve_write_file(struct call *call)
{
    task_start(call, write_file);
}

const char *key_of_write_file(const void *request)
{
    const WriteTarget *target = ((const WriteFileRequest *)request)->target;
    return target ? target->idempotency_key : NULL;
}
