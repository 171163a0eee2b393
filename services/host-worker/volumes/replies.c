#include <errno.h>
#include <linux/fuse.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/buffer.h"
#include "common/channel/mounts.h"
#include "services/host-worker/volumes/translate.h"

typedef Paddock__Internal__V1__FsAttributes fs_attributes;
typedef Paddock__Internal__V1__FsResult fs_result;

/* How long the kernel believes attributes, and the names of directories. A file's name is looked up
 * each time, so whoever opens it sees what was stored before. */
enum { BELIEVED_SECONDS = 1 };
enum { BLOCK_SIZE = 4096, SECTOR_SIZE = 512, MAX_NAME = 255, MAX_ERRNO = 511 };
#define NS_PER_SECOND INT64_C(1000000000)

static void split_time(int64_t time_ns, uint64_t *seconds, uint32_t *fraction)
{
    int64_t rest = time_ns % NS_PER_SECOND;
    *seconds = (uint64_t)(time_ns / NS_PER_SECOND - (rest < 0));
    *fraction = (uint32_t)(rest < 0 ? rest + NS_PER_SECOND : rest);
}

static uint64_t units(uint64_t bytes, uint64_t unit)
{
    return bytes / unit + (bytes % unit != 0);
}

static struct fuse_attr attributes_of(const fs_attributes *stored)
{
    struct fuse_attr given = {
        .ino = stored->inode,
        .size = stored->size,
        .blocks = units(stored->size, SECTOR_SIZE),
        .mode = stored->mode,
        .nlink = stored->link_count,
        .uid = stored->uid,
        .gid = stored->gid,
        /* Programs size their buffers by it. */
        .blksize = S_ISREG(stored->mode) ? PD_MOUNTS_MAX_TRANSFER / 2 : BLOCK_SIZE,
    };
    split_time(stored->access_time_ns, &given.atime, &given.atimensec);
    split_time(stored->modify_time_ns, &given.mtime, &given.mtimensec);
    split_time(stored->change_time_ns, &given.ctime, &given.ctimensec);
    return given;
}

static void put_entry(const fs_attributes *stored, pd_buffer *reply)
{
    const struct fuse_entry_out entry = {
        .nodeid = stored->inode,
        .entry_valid = S_ISDIR(stored->mode) ? BELIEVED_SECONDS : 0,
        .attr_valid = BELIEVED_SECONDS,
        .attr = attributes_of(stored),
    };
    pd_buffer_append(reply, &entry, sizeof entry);
}

static void put_attributes(const fs_attributes *stored, pd_buffer *reply)
{
    const struct fuse_attr_out attributes = {.attr_valid = BELIEVED_SECONDS,
                                             .attr = attributes_of(stored)};
    pd_buffer_append(reply, &attributes, sizeof attributes);
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
    return limit - PD_MIN(used, limit);
}

static void put_usage(const Paddock__Internal__V1__FsUsage *usage, pd_buffer *reply)
{
    uint64_t free_blocks = left_of(usage->size_limit_bytes, usage->used_bytes) / BLOCK_SIZE;
    const struct fuse_statfs_out status = {{
        .blocks = usage->size_limit_bytes / BLOCK_SIZE,
        .bfree = free_blocks,
        .bavail = free_blocks,
        .files = usage->file_limit,
        .ffree = left_of(usage->file_limit, usage->file_count),
        .bsize = BLOCK_SIZE,
        .frsize = BLOCK_SIZE,
        .namelen = MAX_NAME,
    }};
    pd_buffer_append(reply, &status, sizeof status);
}

/* Returns whether it fitted. */
static bool put_name(const struct fuse_dirent *head, const void *name, size_t room,
                     pd_buffer *reply)
{
    static const uint8_t padding[sizeof(uint64_t)];
    size_t size = FUSE_DIRENT_SIZE(head);
    if (reply->length + size > room)
        return false;
    pd_buffer_append(reply, head, FUSE_NAME_OFFSET);
    pd_buffer_append(reply, name, head->namelen);
    pd_buffer_append(reply, padding, size - FUSE_NAME_OFFSET - head->namelen);
    return true;
}

/* The store leaves the positions 1 and 2 for "." and "..". */
static void put_listing(const translation *asked, const fs_result *listed, pd_buffer *reply)
{
    const fs_attributes *own = listed->attributes;
    const uint64_t dots[] = {own->inode, own->parent ? own->parent : own->inode};
    for (uint64_t i = asked->offset; i < PD_COUNT(dots); i++)
        if (!put_name(&(struct fuse_dirent){dots[i], i + 1, (uint32_t)i + 1, S_IFDIR >> 12}, "..",
                      asked->room, reply))
            return;
    for (size_t i = 0; i < listed->n_entries && listed->entries[i]->attributes; i++) {
        const Paddock__Internal__V1__FsEntry *entry = listed->entries[i];
        struct fuse_dirent head = {entry->attributes->inode, entry->position,
                                   (uint32_t)entry->name.len, entry->attributes->mode >> 12};
        if (!put_name(&head, entry->name.data, asked->room, reply))
            return;
    }
}

/* Returns whether the result has what the request needs. */
static bool put_reply(const translation *asked, const fs_result *result, pd_buffer *reply)
{
    switch (asked->opcode) {
    case FUSE_STATFS:
        if (result->usage)
            put_usage(result->usage, reply);
        return result->usage;
    case FUSE_READDIR:
        if (result->attributes)
            put_listing(asked, result, reply);
        return result->attributes;
    case FUSE_GETATTR:
    case FUSE_SETATTR:
        if (result->attributes)
            put_attributes(result->attributes, reply);
        return result->attributes;
    case FUSE_LOOKUP:
    case FUSE_CREATE:
    case FUSE_MKNOD:
    case FUSE_MKDIR:
    case FUSE_SYMLINK:
    case FUSE_LINK:
        if (result->attributes)
            put_entry(result->attributes, reply);
        return result->attributes;
    default:
        return true;
    }
}

static uint32_t error_of(const translation *asked, const fs_result *result)
{
    /* Another sandbox has made the file since the lookup. This has the kernel look again. */
    if (asked->opcode == FUSE_CREATE && result->error == EEXIST && !asked->exclusive)
        return ESTALE;
    return result->error <= MAX_ERRNO ? result->error : EIO;
}

void translate_answer(const translation *asked, const fs_answer *answer, pd_arena *arena,
                      guest_answer *out)
{
    const fs_result *last = answer->n_results ? answer->results[answer->n_results - 1] : NULL;
    pd_autobuffer pd_buffer reply = {0};
    if (last && last->error)
        out->error = error_of(asked, last);
    else if (!last || answer->n_results != asked->batch->n_operations ||
             last->data.len > asked->room || !put_reply(asked, last, &reply))
        out->error = EIO;
    if (!last || out->error)
        return;

    out->fuse = last->data;
    if (reply.length)
        out->fuse = (ProtobufCBinaryData){
            reply.length, (uint8_t *)pd_arena_copy(arena, reply.data, reply.length)};
    if (last->held_inode) {
        out->inode = last->held_inode;
        out->kept = true;
    } else if (last->attributes && S_ISREG(last->attributes->mode)) {
        out->inode = last->attributes->inode;
        out->version = last->attributes->version;
    }
}
