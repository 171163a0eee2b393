#include "services/host-worker/pager/mount/session.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/log.h"

/* Set in a request's number, it names the interrupt of that request. */
#define INTERRUPT_BIT UINT64_C(1)

typedef struct server {
    int fuse;
    mount_slot *slot;
    file_system *system;
} server;

static const struct fuse_in_header *request_of(const server *self)
{
    return (const struct fuse_in_header *)self->slot->request;
}

static void answer(const server *self)
{
    const struct fuse_in_header *request = request_of(self);
    int result = operation_run(self->system, request, self->slot->reply);
    size_t size = PD_MAX(result, 0);
    struct fuse_out_header header = {sizeof header + size, PD_MIN(result, 0), request->unique};
    struct iovec parts[] = {{&header, sizeof header}, {self->slot->reply, size}};
    /* ENOENT: the mount went away meanwhile, as the next read will say. */
    if (writev(self->fuse, parts, PD_COUNT(parts)) < 0 && errno != ENOENT)
        pd_log_error("cannot answer a request of kind %u: %m", request->opcode);
}

/* A slot's last request may have been answered, and to repeat an answered write could undo a later
 * one. Only the kernel knows. An empty answer to the request's interrupt asks it: that has no
 * effect, and fails with ENOENT unless the request still waits. */
static bool still_waits(const server *self)
{
    const struct fuse_in_header *request = request_of(self);
    struct fuse_out_header probe = {sizeof probe, 0, request->unique | INTERRUPT_BIT};
    return request->unique != 0 && operation_has_reply(request->opcode) &&
           write(self->fuse, &probe, sizeof probe) > 0;
}

static void *serve(void *context)
{
    const server *self = context;
    if (still_waits(self))
        answer(self);
    for (;;) {
        if (read(self->fuse, self->slot->request, sizeof self->slot->request) > 0) {
            if (operation_has_reply(request_of(self)->opcode))
                answer(self);
        } else if (errno == ENODEV) {
            _exit(EXIT_SUCCESS);
        } else if (errno != EINTR && errno != ENOENT) {
            pd_log_error("cannot take a request from the kernel: %m");
            _exit(EXIT_FAILURE);
        }
    }
}

int session_start(int fuse, mount_memory *memory, file_system *system, pd_error *err)
{
    for (size_t i = 0; i < MOUNT_THREADS; i++) {
        server *self = pd_new(server);
        *self = (server){fuse, &memory->slots[i], system};
        pthread_t thread;
        int cause = pthread_create(&thread, NULL, serve, self);
        if (cause != 0) {
            free(self);
            return pd_fail_errno(err, cause, "cannot start a thread");
        }
    }
    return 0;
}
