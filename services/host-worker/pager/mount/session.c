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
    file_system *system;
    waiting *waiters;
    uint8_t *request; /* NULL for the thread that answers those who waited */
    uint8_t *reply;
} server;

/* `result` is as from operation_run. */
static void send_answer(const server *self, const struct fuse_in_header *request, int result)
{
    size_t size = PD_MAX(result, 0);
    struct fuse_out_header header = {sizeof header + size, PD_MIN(result, 0), request->unique};
    struct iovec parts[] = {{&header, sizeof header}, {self->reply, size}};
    /* ENOENT: the mount went away meanwhile, as the next read will say. */
    if (writev(self->fuse, parts, PD_COUNT(parts)) < 0 && errno != ENOENT)
        pd_log_error("cannot answer a request of kind %u: %m", request->opcode);
}

static void handle(const server *self, const struct fuse_in_header *request)
{
    shortfall lack;
    if (operation_lacks(self->system, request, &lack))
        waiting_add(self->waiters, request, &lack);
    else if (operation_has_reply(request->opcode))
        send_answer(self, request, operation_run(self->system, request, self->reply));
}

/* A request that was left behind may have been answered, and to repeat an answered write could undo
 * a later one. Only the kernel knows. An empty answer to the request's interrupt asks it: that has
 * no effect, and fails with ENOENT unless the request still waits. */
static bool still_waits(void *fuse, const struct fuse_in_header *request)
{
    struct fuse_out_header probe = {sizeof probe, 0, request->unique | INTERRUPT_BIT};
    return operation_has_reply(request->opcode) && write(*(int *)fuse, &probe, sizeof probe) > 0;
}

static void *serve_kernel(void *context)
{
    const server *self = context;
    const struct fuse_in_header *request = (const struct fuse_in_header *)self->request;
    if (request->unique != 0)
        handle(self, request);
    for (;;) {
        if (read(self->fuse, self->request, MOUNT_REQUEST_SIZE) > 0) {
            handle(self, request);
        } else if (errno == ENODEV) {
            _exit(EXIT_SUCCESS);
        } else if (errno != EINTR && errno != ENOENT) {
            pd_log_error("cannot take a request from the kernel: %m");
            _exit(EXIT_FAILURE);
        }
    }
}

static void *serve_waiters(void *context)
{
    const server *self = context;
    for (;;) {
        int failure;
        const struct fuse_in_header *request = waiting_take(self->waiters, &failure);
        send_answer(self, request,
                    failure ? -failure : operation_run(self->system, request, self->reply));
        waiting_done(self->waiters, request);
    }
    return NULL;
}

static int start_thread(void *(*run)(void *), server settings, pd_error *err)
{
    server *self = pd_new(server);
    *self = settings;
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run, self);
    if (cause == 0)
        return 0;
    free(self);
    return pd_fail_errno(err, cause, "cannot start a thread");
}

/* Leaves each unanswered request in one place: a slot, or among those that wait. */
static void recover(int fuse, mount_memory *memory, waiting *waiters)
{
    waiting_adopt(waiters, still_waits, &fuse);
    for (size_t i = 0; i < MOUNT_THREADS; i++) {
        struct fuse_in_header *request = (struct fuse_in_header *)memory->pinned.slots[i].request;
        if (request->unique &&
            (waiting_has(waiters, request->unique) || !still_waits(&fuse, request)))
            request->unique = 0;
    }
}

int session_start(int fuse, mount_memory *memory, file_system *system, waiting *waiters,
                  pd_error *err)
{
    recover(fuse, memory, waiters);
    for (size_t i = 0; i < MOUNT_THREADS; i++) {
        mount_slot *slot = &memory->pinned.slots[i];
        server settings = {fuse, system, waiters, slot->request, slot->reply};
        if (start_thread(serve_kernel, settings, err) < 0)
            return -1;
    }
    server settings = {fuse, system, waiters, NULL, memory->pinned.late_reply};
    return start_thread(serve_waiters, settings, err);
}
