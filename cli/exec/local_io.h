/* Reads and writes that the loop can wait for, on any kind of descriptor.
 *
 * They run on threads: a regular file cannot be watched, and making stdin or stdout non-blocking
 * would change it for every other process that shares it. */
#pragma once

#include "common/base/buffer.h"
#include "common/loop/pool.h"

typedef struct local_io local_io;

/* One operation at a time. Leave it alone while it is `busy`. */
typedef struct local_job {
    pd_callback *done; /* runs on the loop */
    void *user;
    pd_buffer data;
    int error; /* an errno value, or 0 */
    bool busy;
    int fd;
    local_io *io;
} local_job;

local_io *local_io_new(pd_loop *loop, pd_error *err);
/* Abandons the jobs that are under way, whose callbacks never run. Accepts NULL. */
void local_io_free(local_io *io);

/* Replaces the job's data with what `fd` has to give, which is nothing at its end. */
void local_read(local_io *io, local_job *job, int fd);
/* Writes and consumes all of the job's data. */
void local_write(local_io *io, local_job *job, int fd);
