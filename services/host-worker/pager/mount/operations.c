#include "services/host-worker/pager/mount/operations.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/log.h"

enum {
    /* Attributes change only through the kernel, so it may keep them. It may not keep names. */
    ATTRIBUTE_SECONDS = 24 * 60 * 60,
    MAX_BACKGROUND_REQUESTS = MOUNT_MAX_WAITING / 2,
    FETCH_UNIT = 256 * 1024,
};

typedef struct request {
    file_system *system;
    const struct fuse_in_header *header;
    const void *body;
    volume *target; /* NULL for the root */
    void *reply;
} request;

#define ANSWER(call, type, ...) (*(type *)(call)->reply = (type){__VA_ARGS__}, (int)sizeof(type))

static int failure(const pd_error *err)
{
    switch (err->code) {
    case PD_OUT_OF_RANGE:
    case PD_RESOURCE_EXHAUSTED:
        return -ENOSPC;
    case PD_PERMISSION_DENIED:
        return -EROFS;
    default:
        pd_log_error("%s", err->message);
        return -EIO;
    }
}

static struct fuse_attr attributes(const file_system *system, volume *target)
{
    if (!target)
        return (struct fuse_attr){
            .ino = FUSE_ROOT_ID, .mode = S_IFDIR | 0500, .nlink = 2, .uid = system->worker};
    pager_entry entry = volume_describe(target);
    return (struct fuse_attr){.ino = target->record.node,
                              .size = entry.size,
                              .blocks = (entry.size + 511) / 512,
                              .mode = S_IFREG | (entry.sealed ? 0444 : 0600),
                              .nlink = 1,
                              .uid = entry.owner,
                              .blksize = LAYER_BLOCK};
}

/* Nothing that is agreed here needs to be remembered, so a later pager need not have seen it. */
static int on_init(const request *call)
{
    const struct fuse_init_in *offer = call->body;
    uint32_t wanted =
        FUSE_ASYNC_READ | FUSE_ASYNC_DIO | FUSE_BIG_WRITES | FUSE_MAX_PAGES | FUSE_PARALLEL_DIROPS;
    return ANSWER(call, struct fuse_init_out, .major = FUSE_KERNEL_VERSION,
                  .minor = FUSE_KERNEL_MINOR_VERSION, .flags = offer->flags & wanted,
                  .max_readahead = offer->max_readahead, .max_write = MOUNT_MAX_TRANSFER,
                  .max_pages = MOUNT_MAX_TRANSFER / getpagesize(),
                  .max_background = MAX_BACKGROUND_REQUESTS,
                  .congestion_threshold = MAX_BACKGROUND_REQUESTS * 3 / 4);
}

static int on_lookup(const request *call)
{
    volume *found = store_find(call->system->files, call->body);
    if (!found)
        return -ENOENT;
    struct fuse_attr attr = attributes(call->system, found);
    store_release(call->system->files, found);
    return ANSWER(call, struct fuse_entry_out, .nodeid = attr.ino, .attr_valid = ATTRIBUTE_SECONDS,
                  .attr = attr);
}

static int on_getattr(const request *call)
{
    return ANSWER(call, struct fuse_attr_out, .attr_valid = ATTRIBUTE_SECONDS,
                  .attr = attributes(call->system, call->target));
}

/* Only the owner can change, which the kernel allows to root alone. Times and groups are not kept.
 */
static int on_setattr(const request *call)
{
    const struct fuse_setattr_in *wanted = call->body;
    struct fuse_attr now = attributes(call->system, call->target);
    if ((wanted->valid & FATTR_SIZE && wanted->size != now.size) ||
        (wanted->valid & FATTR_MODE && wanted->mode != now.mode))
        return -EPERM;
    if (wanted->valid & FATTR_UID && wanted->uid != now.uid) {
        pd_error err;
        if (call->target->record.entry.sealed)
            return -EPERM;
        if (volume_set_owner(call->target, wanted->uid, &err) < 0)
            return failure(&err);
    }
    return on_getattr(call);
}

static int on_open(const request *call)
{
    const struct fuse_open_in *how = call->body;
    /* Refusing the writes would be too late: they reach the shared page cache first. */
    if (call->target->record.entry.sealed && (how->flags & O_ACCMODE) != O_RDONLY)
        return -EROFS;
    uint64_t handle = call->header->unique;
    if (!handles_open(&call->system->open, handle, call->target, call->header->uid))
        return -ENFILE;
    return ANSWER(call, struct fuse_open_out, .fh = handle,
                  .open_flags = FOPEN_KEEP_CACHE | FOPEN_NOFLUSH);
}

static int on_release(const request *call)
{
    const struct fuse_release_in *closed = call->body;
    handles_close(&call->system->open, closed->fh);
    return 0;
}

static int on_read(const request *call)
{
    const struct fuse_read_in *range = call->body;
    uint64_t size = call->target->record.entry.size;
    if (range->size > MOUNT_MAX_TRANSFER)
        return -EINVAL;
    if (range->offset >= size)
        return 0;
    pd_error err;
    size_t length = PD_MIN(range->size, size - range->offset);
    if (volume_read(call->target, call->reply, length, range->offset, &err) < 0)
        return failure(&err);
    return (int)length;
}

static int on_write(const request *call)
{
    const struct fuse_write_in *range = call->body;
    pd_error err;
    if (volume_write(call->target, range + 1, range->size, range->offset, &err) < 0)
        return failure(&err);
    volume_write_behind(call->target, range->size, range->offset);
    return ANSWER(call, struct fuse_write_out, .size = range->size);
}

static int on_fallocate(const request *call)
{
    const struct fuse_fallocate_in *range = call->body;
    if (!(range->mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)))
        return -EOPNOTSUPP;
    pd_error err;
    return volume_zero(call->target, range->length, range->offset, &err) < 0 ? failure(&err) : 0;
}

static int on_fsync(const request *call)
{
    pd_error err;
    return volume_sync(call->target, &err) < 0 ? failure(&err) : 0;
}

static int on_statfs(const request *call)
{
    struct statvfs below;
    if (fstatvfs(call->system->data_folder, &below) < 0)
        return -errno;
    return ANSWER(call, struct fuse_statfs_out,
                  .st = {.blocks = below.f_blocks,
                         .bfree = below.f_bavail,
                         .bavail = below.f_bavail,
                         .bsize = LAYER_BLOCK,
                         .frsize = below.f_frsize,
                         .namelen = PAGER_ID_SIZE - 1});
}

static int on_opendir(const request *call)
{
    return ANSWER(call, struct fuse_open_out, .fh = 0);
}

typedef struct listing {
    const struct fuse_read_in *range;
    char *out;
    size_t length;
    uint64_t position;
} listing;

static bool list_entry(void *context, const pager_entry *entry, uint64_t node)
{
    listing *list = context;
    if (++list->position <= list->range->offset)
        return true;
    struct fuse_dirent head = {node, list->position, strlen(entry->id), DT_REG};
    size_t size = FUSE_DIRENT_SIZE(&head);
    if (list->length + size > PD_MIN(list->range->size, MOUNT_MAX_TRANSFER))
        return false;
    char *out = memset(list->out + list->length, 0, size);
    memcpy(out, &head, FUSE_NAME_OFFSET);
    memcpy(out + FUSE_NAME_OFFSET, entry->id, head.namelen);
    list->length += size;
    return true;
}

static int on_readdir(const request *call)
{
    listing list = {.range = call->body, .out = call->reply};
    store_each(call->system->files, list_entry, &list);
    return (int)list.length;
}

static int on_releasedir(const request *call)
{
    (void)call;
    return 0;
}

static const struct operation {
    int (*run)(const request *call);
    bool needs_file;
} operations[] = {
    [FUSE_INIT] = {on_init},
    [FUSE_LOOKUP] = {on_lookup},
    [FUSE_GETATTR] = {on_getattr},
    [FUSE_STATFS] = {on_statfs},
    [FUSE_OPENDIR] = {on_opendir},
    [FUSE_READDIR] = {on_readdir},
    [FUSE_RELEASEDIR] = {on_releasedir},
    [FUSE_SETATTR] = {on_setattr, true},
    [FUSE_OPEN] = {on_open, true},
    [FUSE_RELEASE] = {on_release, true},
    [FUSE_READ] = {on_read, true},
    [FUSE_WRITE] = {on_write, true},
    [FUSE_FALLOCATE] = {on_fallocate, true},
    [FUSE_FSYNC] = {on_fsync, true},
};

bool operation_has_reply(uint32_t opcode)
{
    return opcode != FUSE_FORGET && opcode != FUSE_BATCH_FORGET && opcode != FUSE_INTERRUPT;
}

/* A change needs only the blocks at its ends, and only those that it does not wholly replace. */
static pager_extent lacking_edge(volume *target, uint64_t offset, uint64_t length)
{
    uint64_t edges[] = {offset, offset + length};
    pager_extent block = {0};
    for (size_t i = 0; i < PD_COUNT(edges) && !block.length; i++)
        if (edges[i] % LAYER_BLOCK)
            block = volume_missing_span(target, edges[i], edges[i] + 1);
    return block;
}

static pager_extent lacking_blocks(volume *target, const struct fuse_in_header *header)
{
    const void *body = header + 1;
    const struct fuse_read_in *reading = body;
    const struct fuse_write_in *writing = body;
    const struct fuse_fallocate_in *zeroing = body;
    if (header->opcode == FUSE_READ)
        return volume_missing_span(target, reading->offset, reading->offset + reading->size);
    if (header->opcode == FUSE_WRITE)
        return lacking_edge(target, writing->offset, writing->size);
    return lacking_edge(target, zeroing->offset, zeroing->length);
}

static bool find_shortfall(volume *target, const struct fuse_in_header *header, shortfall *lack)
{
    lack->needed = lacking_blocks(target, header);
    if (!lack->needed.length)
        return false;
    uint64_t start = lack->needed.offset / FETCH_UNIT * FETCH_UNIT;
    uint64_t last = lack->needed.offset + lack->needed.length - 1;
    lack->fetch.extent = volume_missing_span(target, start, (last / FETCH_UNIT + 1) * FETCH_UNIT);
    if (!lack->fetch.extent.length) /* they came this moment */
        lack->fetch.extent = lack->needed;
    memcpy(lack->fetch.image_id, target->record.fetch_id, PAGER_ID_SIZE);
    return true;
}

bool operation_lacks(file_system *system, const struct fuse_in_header *header, shortfall *lack)
{
    if (header->opcode != FUSE_READ && header->opcode != FUSE_WRITE &&
        header->opcode != FUSE_FALLOCATE)
        return false;
    volume *target = store_find_node(system->files, header->nodeid);
    bool lacks = target && find_shortfall(target, header, lack);
    store_release(system->files, target);
    return lacks;
}

int operation_run(file_system *system, const struct fuse_in_header *header, void *reply)
{
    if (header->opcode >= PD_COUNT(operations) || !operations[header->opcode].run)
        return -ENOSYS;
    const struct operation *operation = &operations[header->opcode];
    request call = {system, header, header + 1, NULL, reply};
    if (header->nodeid > FUSE_ROOT_ID) {
        call.target = store_find_node(system->files, header->nodeid);
        if (!call.target)
            return -ESTALE;
    }
    int result = operation->needs_file && !call.target ? -EPERM : operation->run(&call);
    store_release(system->files, call.target);
    return result;
}
