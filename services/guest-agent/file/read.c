#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "services/guest-agent/file/service.h"
#include "services/guest-agent/file/task.h"

/* What a message costs on each hop to the client is more than its bytes do, up to about this size.
 */
#define READ_SIZE (4 * PD_CHUNK_SIZE)

struct reading {
    const char *path;
    int fd;
    uint64_t left;
    uint8_t *chunk;
};

static void release(void *state)
{
    struct reading *reading = state;
    pd_close(&reading->fd);
    free(reading->chunk);
}

/* To the end that `read` finds, since the size of a file in /proc says nothing. */
static int read_chunks(struct task *task, pd_error *err)
{
    struct reading *reading = task->state;
    for (size_t total = 0;
         task->outbox.count < TASK_BATCH && reading->left > 0 && total < READ_SIZE;) {
        ssize_t count = read(reading->fd, reading->chunk, PD_MIN(reading->left, READ_SIZE));
        if (count == 0)
            return TASK_DONE;
        if (count < 0)
            return errno == EAGAIN ? TASK_AWAIT_READABLE
                                   : file_fail(err, errno, "read", reading->path);
        ReadFileResponse response = PADDOCK__V1__READ_FILE_RESPONSE__INIT;
        response.data = (ProtobufCBinaryData){(size_t)count, reading->chunk};
        task_send(task, &response.base);
        reading->left -= (uint64_t)count;
        total += (size_t)count;
    }
    return reading->left > 0 ? TASK_AGAIN : TASK_DONE;
}

static int open_at_offset(struct reading *reading, uint64_t offset, struct stat *status,
                          pd_error *err)
{
    reading->fd = open(reading->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (reading->fd < 0 || fstat(reading->fd, status) < 0)
        return file_fail(err, errno == ENOTDIR ? ENOENT : errno, "read", reading->path);
    if (S_ISDIR(status->st_mode))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is a directory; list it instead",
                       reading->path);
    if (offset > INT64_MAX || (offset > 0 && lseek(reading->fd, (off_t)offset, SEEK_SET) < 0))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' cannot be read from offset %" PRIu64,
                       reading->path, offset);
    return 0;
}

static int read_file(struct task *task, pd_error *err)
{
    const ReadFileRequest *request = task->request;
    struct reading *reading = pd_arena_new(task->arena, struct reading);
    *reading = (struct reading){
        .path = task_locate(task, request->user, request->path, err),
        .fd = -1,
        .left = request->length ? request->length : UINT64_MAX,
        .chunk = pd_resize(NULL, READ_SIZE, 1),
    };
    task->state = reading;
    task->release = release;
    struct stat status = {0};
    if (!reading->path || open_at_offset(reading, request->offset, &status, err) < 0)
        return -1;

    ReadFileResponse response = PADDOCK__V1__READ_FILE_RESPONSE__INIT;
    response.file = file_describe(&task->actor.accounts, reading->path, task->arena, err);
    if (!response.file)
        return -1;
    /* An upload may have replaced the file since it was opened. */
    response.file->size = (uint64_t)status.st_size;
    task_send(task, &response.base);
    task->fd = reading->fd;
    task->step = read_chunks;
    /* A pipe reads as ended until its first writer comes. */
    return S_ISFIFO(status.st_mode) ? TASK_AWAIT_READABLE : read_chunks(task, err);
}

void serve_read_file(struct call *call)
{
    task_start(call, read_file);
}
