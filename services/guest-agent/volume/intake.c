#include "services/guest-agent/volume/intake.h"

#include <errno.h>
#include <unistd.h>

#include "services/guest-agent/volume/queue.h"

/* Commands leave the agent little memory. */
#define MAX_REQUEST_BYTES (3 * PD_MIB)
enum {
    MAX_REQUESTS = 1024,
    INBOX_SIZE = PD_MOUNTS_MAX_TRANSFER + 4096,
    READS_PER_TURN = 32,
    KILL_CHECK_MS = 200,
};

static void reply(struct mount *mount, const struct fuse_in_header *header, int error)
{
    kernel_reply(&mount->kernel, header->unique, error, NULL, 0);
}

/* Without a write-back cache, the kernel has no dirty pages but those of mappings, and believes
 * what it is told of a file that another sandbox has changed. */
static void take_init(struct mount *mount, const struct fuse_in_header *header)
{
    const struct fuse_init_in *offer = arguments_of(header);
    const struct fuse_init_out terms = {
        .major = FUSE_KERNEL_VERSION,
        .minor = PD_MOUNTS_FUSE_MINOR,
        .max_readahead = 16 * PD_MOUNTS_MAX_TRANSFER,
        .flags = offer->flags & (FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA |
                                 FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_CACHE_SYMLINKS),
        .max_write = PD_MOUNTS_MAX_TRANSFER,
        .time_gran = 1,
        .max_pages = PD_MOUNTS_MAX_TRANSFER / 4096,
    };
    kernel_reply(&mount->kernel, header->unique, 0, &terms, sizeof terms);
}

static void take_open(struct mount *mount, const struct fuse_in_header *header)
{
    const struct fuse_open_in *open = arguments_of(header);
    struct fuse_open_out opened =
        files_open(&mount->files, header->nodeid, open->flags, header->opcode == FUSE_OPENDIR);
    if (kernel_reply(&mount->kernel, header->unique, 0, &opened, sizeof opened) < 0)
        files_close(&mount->files, files_find(opened.fh));
}

static void take_release(struct mount *mount, const struct fuse_in_header *header)
{
    const struct fuse_release_in *release = arguments_of(header);
    if (files_close(&mount->files, files_find(release->fh)))
        queue_release(mount, header->nodeid);
    reply(mount, header, 0);
}

static void take_write(struct mount *mount, const struct fuse_in_header *header)
{
    const struct fuse_write_in *write = arguments_of(header);
    struct open_file *file = files_find(write->fh);
    if (!is_mapped_write(header) && file->error) {
        reply(mount, header, file->error);
        file->error = 0;
        return;
    }
    if (is_mapped_write(header) && mount->stale)
        files_fail(&mount->files, header->nodeid, EIO);
    else
        queue_write(mount, header);
    const struct fuse_write_out written = {.size = write->size};
    kernel_reply(&mount->kernel, header->unique, 0, &written, sizeof written);
}

static void mark_interrupted(pd_list *list, const struct mount *mount, uint64_t unique)
{
    PD_LIST_EACH (node, list) {
        struct request *request = request_at(node);
        request->interrupted |= request->mount == mount && request->header.unique == unique;
    }
}

/* Programs do not expect a signal to interrupt a file call, so only a fatal one does. The kernel
 * tells of the first signal alone, which a fatal one may follow. */
static void take_interrupt(struct mount *mount, const struct fuse_in_header *header)
{
    const struct fuse_interrupt_in *interrupt = arguments_of(header);
    mark_interrupted(&mount->all->queue, mount, interrupt->unique);
    mark_interrupted(&mount->all->parked, mount, interrupt->unique);
    intake_check_kills(mount->all);
}

/* Returns whether any that was interrupted still waits. */
static bool let_killed_go(pd_list *list)
{
    bool waiting = false;
    PD_LIST_EACH (node, list) {
        struct request *request = request_at(node);
        if (!request->interrupted || !request->awaited)
            continue;
        if (!kernel_is_killing(request->header.pid))
            waiting = true;
        else if (request->sequence)
            request_reply(request, EINTR, NULL, 0);
        else
            request_finish(request, EINTR);
    }
    return waiting;
}

void intake_check_kills(void *all)
{
    struct volumes *self = all;
    bool queued = let_killed_go(&self->queue);
    if (let_killed_go(&self->parked) || queued)
        pd_timer_start(self->kill_check, KILL_CHECK_MS);
}

static bool must_park(enum flow flow, const struct fuse_in_header *header)
{
    return opcode_changes(header->opcode) &&
           (flow == FLOW_HELD || (flow == FLOW_DRAINING && !is_mapped_write(header)));
}

static void take_served(struct mount *mount, const struct fuse_in_header *header)
{
    switch (header->opcode) {
    case FUSE_OPEN:
    case FUSE_OPENDIR:
        take_open(mount, header);
        break;
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
        take_release(mount, header);
        break;
    case FUSE_WRITE:
        take_write(mount, header);
        break;
    case FUSE_FLUSH:
    case FUSE_FSYNC:
        request_new(mount, &mount->all->queue, REQUEST_SYNC, header);
        break;
    case FUSE_FSYNCDIR: /* a change of names is stored before it returns */
        reply(mount, header, 0);
        break;
    case FUSE_IOCTL: /* many programs ask of each file whether it is a terminal */
        reply(mount, header, ENOTTY);
        break;
    default:
        request_new(mount, &mount->all->queue, REQUEST_PLAIN, header);
    }
}

static void take(struct mount *mount, const struct fuse_in_header *header)
{
    /* The store never uses a number again, so there is nothing to forget. */
    if (header->opcode == FUSE_FORGET || header->opcode == FUSE_BATCH_FORGET)
        return;
    if (header->opcode == FUSE_INIT)
        take_init(mount, header);
    else if (header->opcode == FUSE_INTERRUPT)
        take_interrupt(mount, header);
    else if (mount->retired)
        reply(mount, header, ENOTCONN);
    else if (must_park(mount->all->flow, header))
        request_new(mount, &mount->all->parked, REQUEST_PLAIN, header);
    else
        take_served(mount, header);
}

bool intake_is_full(const struct volumes *all)
{
    return all->request_count >= MAX_REQUESTS || all->request_bytes >= MAX_REQUEST_BYTES;
}

bool intake_read(struct mount *mount)
{
    struct volumes *all = mount->all;
    if (!all->inbox)
        all->inbox = pd_resize(NULL, INBOX_SIZE, 1);
    for (int i = 0; i < READS_PER_TURN; i++) {
        if (!mount->watch || (intake_is_full(all) && !mount->retired))
            return true;
        if (read(mount->kernel.device, all->inbox, INBOX_SIZE) < 0) {
            /* Root can abort a mount. */
            if (errno == ENODEV)
                pd_watch_free(pd_take(mount->watch));
            return true;
        }
        take(mount, (const struct fuse_in_header *)all->inbox);
    }
    return false;
}

void intake_unpark(struct volumes *all)
{
    PD_LIST_EACH (node, &all->parked) {
        struct request *request = request_at(node);
        if (request->header.opcode != FUSE_WRITE) {
            pd_list_remove(node);
            pd_list_append(&all->queue, node);
            continue;
        }
        take_write(request->mount, request_whole(request));
        request->awaited = false;
        request_finish(request, 0);
    }
    pd_task_schedule(&all->advance);
}
