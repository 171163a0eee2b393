#include "cli/exec/local_io.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { THREADS = 2, MAX_READ = 1 << 20 };

struct local_io {
    pd_loop *loop;
    pd_pool *pool;
    int stop_fd;
    bool stopping;
    unsigned busy_jobs;
};

local_io *local_io_new(pd_loop *loop, pd_error *err)
{
    int stop_fd = eventfd(0, EFD_CLOEXEC);
    if (stop_fd < 0) {
        pd_error_set_errno(err, errno, "cannot make an eventfd");
        return NULL;
    }
    local_io *io = pd_new(local_io);
    *io = (local_io){.loop = loop, .pool = pd_pool_new(loop, THREADS), .stop_fd = stop_fd};
    return io;
}

void local_io_free(local_io *io)
{
    if (!io)
        return;
    io->stopping = true;
    eventfd_write(io->stop_fd, 1);
    pd_pool_free(io->pool);
    while (io->busy_jobs > 0)
        pd_loop_turn(io->loop);
    close(io->stop_fd);
    free(io);
}

static bool becomes_ready(const local_job *job, short events, int timeout_ms)
{
    struct pollfd watched[] = {{job->fd, events}, {job->io->stop_fd, POLLIN}};
    return TEMP_FAILURE_RETRY(poll(watched, PD_COUNT(watched), timeout_ms)) > 0 &&
           !watched[1].revents;
}

static void read_available(void *user)
{
    local_job *job = user;
    pd_buffer *data = &job->data;
    /* A terminal reports its end only once, so it must not come in the wake of data. */
    size_t enough = isatty(job->fd) ? 1 : MAX_READ;
    while (data->length < enough && becomes_ready(job, POLLIN, data->length ? 0 : -1)) {
        size_t room = MAX_READ - data->length;
        ssize_t count = read(job->fd, pd_buffer_reserve(data, room), room);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (count <= 0) {
            job->error = count < 0 && !data->length ? errno : 0;
            return;
        }
        pd_buffer_commit(data, (size_t)count);
    }
}

static void write_all(void *user)
{
    local_job *job = user;
    /* A pipe that is ready takes PIPE_BUF bytes without blocking, so the job can always be stopped.
     */
    size_t step = lseek(job->fd, 0, SEEK_CUR) < 0 ? PIPE_BUF : job->data.length;
    while (job->data.length && !job->error && becomes_ready(job, POLLOUT, -1)) {
        ssize_t count = write(job->fd, job->data.data, PD_MIN(job->data.length, step));
        if (count >= 0)
            pd_buffer_consume(&job->data, (size_t)count);
        else if (errno != EAGAIN && errno != EINTR)
            job->error = errno;
    }
}

static void finish(void *user)
{
    local_job *job = user;
    job->busy = false;
    job->io->busy_jobs--;
    if (!job->io->stopping)
        job->done(job->user);
}

static void submit(local_io *io, local_job *job, int fd, pd_callback *work)
{
    job->io = io;
    job->fd = fd;
    job->error = 0;
    job->busy = true;
    io->busy_jobs++;
    pd_pool_submit(io->pool, work, finish, job);
}

void local_read(local_io *io, local_job *job, int fd)
{
    pd_buffer_truncate(&job->data, 0);
    submit(io, job, fd, read_available);
}

void local_write(local_io *io, local_job *job, int fd)
{
    submit(io, job, fd, write_all);
}
