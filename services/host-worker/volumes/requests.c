#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/channel/mounts.h"
#include "common/message/message.h"
#include "services/host-worker/volumes/translate.h"

#define FIELD(name) PADDOCK__INTERNAL__V1__FS_OPERATION__CHANGE__FIELD__FIELD_##name
/* Appends an operation to the batch, and is its arguments. */
#define ADD(from, member, KIND)                                                                    \
    (add_operation(from, PADDOCK__INTERNAL__V1__FS_OPERATION__KIND_##KIND)->member =               \
         pd_message_new((from)->arena,                                                             \
                        &paddock__internal__v1__fs_operation__##member##__descriptor))
#define OPERATION(name) Paddock__Internal__V1__FsOperation__##name

enum { MAX_NAME = 255, MAX_TARGET = 4095, MAX_LISTED = 1024, SMALLEST_ENTRY = 32 };
#define NS_PER_SECOND INT64_C(1000000000)

/* One request. What is taken past its end reads as zeros, and sets `error`. */
typedef struct source {
    struct fuse_in_header header;
    const uint8_t *at;
    size_t left;
    int error;
    pd_arena *arena;
    translation *out;
} source;

static void refuse(source *from, int error)
{
    if (!from->error)
        from->error = error;
}

static ProtobufCBinaryData take_bytes(source *from, size_t length)
{
    if (length > from->left) {
        refuse(from, EINVAL);
        return (ProtobufCBinaryData){0};
    }
    ProtobufCBinaryData bytes = {length, (uint8_t *)from->at};
    from->at += length;
    from->left -= length;
    return bytes;
}

static void take(source *from, void *out, size_t size)
{
    ProtobufCBinaryData bytes = take_bytes(from, size);
    memset(out, 0, size);
    if (bytes.len)
        memcpy(out, bytes.data, size);
}

static ProtobufCBinaryData take_text(source *from, size_t most)
{
    ProtobufCBinaryData text = take_bytes(from, strnlen((const char *)from->at, from->left));
    take_bytes(from, 1);
    if (text.len == 0 || text.len > most)
        refuse(from, text.len ? ENAMETOOLONG : EINVAL);
    return text;
}

static ProtobufCBinaryData take_name(source *from)
{
    ProtobufCBinaryData name = take_text(from, MAX_NAME);
    if (!from->error && (memchr(name.data, '/', name.len) ||
                         (name.len <= 2 && memcmp(name.data, "..", name.len) == 0)))
        refuse(from, EINVAL);
    return name;
}

/* The store's numbers are signed, and it gives inode 0 a meaning of its own. */
static uint64_t check_inode(source *from, uint64_t inode)
{
    if (inode == 0 || inode > INT64_MAX)
        refuse(from, EINVAL);
    return inode;
}

static uint64_t check_offset(source *from, uint64_t offset, uint32_t length, int error)
{
    if (offset > (uint64_t)INT64_MAX - length)
        refuse(from, error);
    return offset;
}

static Paddock__Internal__V1__FsOperation *
add_operation(source *from, Paddock__Internal__V1__FsOperation__KindCase kind)
{
    fs_batch *batch = from->out->batch;
    Paddock__Internal__V1__FsOperation *operation =
        pd_message_new(from->arena, &paddock__internal__v1__fs_operation__descriptor);
    operation->kind_case = kind;
    pd_assert(batch->n_operations < PD_MOUNTS_MAX_WRITES);
    return batch->operations[batch->n_operations++] = operation;
}

static void ask_lookup(source *from)
{
    OPERATION(Lookup) *lookup = ADD(from, lookup, LOOKUP);
    lookup->parent = from->header.nodeid;
    lookup->name = take_name(from);
}

static void ask_stat(source *from)
{
    OPERATION(Stat) *stat = ADD(from, stat, STAT);
    stat->inode = from->header.nodeid;
}

static void ask_usage(source *from)
{
    ADD(from, usage, USAGE);
}

static void ask_link_target(source *from)
{
    OPERATION(Read) *read = ADD(from, read, READ);
    read->inode = from->header.nodeid;
    read->length = from->out->room = MAX_TARGET;
}

static struct fuse_read_in take_range(source *from)
{
    struct fuse_read_in range;
    take(from, &range, sizeof range);
    if (range.size > PD_MOUNTS_MAX_TRANSFER)
        refuse(from, EINVAL);
    from->out->offset = check_offset(from, range.offset, 0, EINVAL);
    from->out->room = range.size;
    return range;
}

static void ask_read(source *from)
{
    struct fuse_read_in range = take_range(from);
    OPERATION(Read) *read = ADD(from, read, READ);
    read->inode = from->header.nodeid;
    read->offset = range.offset;
    read->length = range.size;
}

static void ask_list(source *from)
{
    struct fuse_read_in range = take_range(from);
    OPERATION(List) *list = ADD(from, list, LIST);
    list->inode = from->header.nodeid;
    list->after = range.offset;
    list->limit = PD_MAX(PD_MIN(range.size / SMALLEST_ENTRY, MAX_LISTED), 1);
}

/* Beyond the years 1678 to 2262 it is the nearest of those. */
static int64_t nanoseconds(uint64_t seconds, uint32_t fraction)
{
    const int64_t most = INT64_MAX / NS_PER_SECOND - 1;
    return PD_MAX(PD_MIN((int64_t)seconds, most), -most) * NS_PER_SECOND +
           PD_MIN(fraction, NS_PER_SECOND - 1);
}

static uint32_t time_field(uint32_t valid, uint32_t given, uint32_t now, uint32_t field,
                           uint32_t field_now)
{
    if (valid & now)
        return field_now;
    return valid & given ? field : 0;
}

static void ask_change(source *from)
{
    struct fuse_setattr_in wanted;
    take(from, &wanted, sizeof wanted);
    const uint32_t valid = wanted.valid;
    OPERATION(Change) *change = ADD(from, change, CHANGE);
    change->inode = from->header.nodeid;
    change->fields =
        (valid & FATTR_MODE ? FIELD(MODE) : 0) | (valid & FATTR_UID ? FIELD(UID) : 0) |
        (valid & FATTR_GID ? FIELD(GID) : 0) | (valid & FATTR_SIZE ? FIELD(SIZE) : 0) |
        time_field(valid, FATTR_ATIME, FATTR_ATIME_NOW, FIELD(ACCESS_TIME),
                   FIELD(ACCESS_TIME_NOW)) |
        time_field(valid, FATTR_MTIME, FATTR_MTIME_NOW, FIELD(MODIFY_TIME), FIELD(MODIFY_TIME_NOW));
    change->mode = wanted.mode & ALLPERMS;
    change->uid = wanted.uid;
    change->gid = wanted.gid;
    change->size = valid & FATTR_SIZE ? check_offset(from, wanted.size, 0, EFBIG) : 0;
    change->access_time_ns = nanoseconds(wanted.atime, wanted.atimensec);
    change->modify_time_ns = nanoseconds(wanted.mtime, wanted.mtimensec);
}

static OPERATION(Make) * add_make(source *from, uint32_t type, uint32_t mode)
{
    OPERATION(Make) *make = ADD(from, make, MAKE);
    make->parent = from->header.nodeid;
    make->name = take_name(from);
    make->mode = type | (mode & ALLPERMS);
    make->uid = from->header.uid;
    make->gid = from->header.gid;
    return make;
}

static void ask_create(source *from)
{
    struct fuse_create_in create;
    take(from, &create, sizeof create);
    from->out->exclusive = create.flags & O_EXCL;
    add_make(from, S_IFREG, create.mode);
}

static void ask_node(source *from)
{
    struct fuse_mknod_in node;
    take(from, &node, sizeof node);
    if (!S_ISREG(node.mode) && !S_ISFIFO(node.mode) && !S_ISSOCK(node.mode))
        refuse(from, EPERM);
    add_make(from, node.mode & S_IFMT, node.mode);
}

static void ask_directory(source *from)
{
    struct fuse_mkdir_in directory;
    take(from, &directory, sizeof directory);
    add_make(from, S_IFDIR, directory.mode);
}

static void ask_symbolic_link(source *from)
{
    OPERATION(Make) *make = add_make(from, S_IFLNK, ACCESSPERMS);
    make->target = take_text(from, MAX_TARGET);
}

static void ask_link(source *from)
{
    struct fuse_link_in old;
    take(from, &old, sizeof old);
    OPERATION(Link) *link = ADD(from, link, LINK);
    link->inode = check_inode(from, old.oldnodeid);
    link->parent = from->header.nodeid;
    link->name = take_name(from);
}

static void ask_remove(source *from)
{
    OPERATION(Remove) *remove = ADD(from, remove, REMOVE);
    remove->parent = from->header.nodeid;
    remove->name = take_name(from);
    remove->directory = from->header.opcode == FUSE_RMDIR;
    remove->hold = from->out->keep && !remove->directory;
}

static void ask_rename(source *from)
{
    /* The older request is the start of the newer. */
    struct fuse_rename2_in target = {0};
    take(from, &target,
         from->header.opcode == FUSE_RENAME2 ? sizeof target : sizeof(struct fuse_rename_in));
    if (target.flags != 0 && target.flags != RENAME_NOREPLACE && target.flags != RENAME_EXCHANGE)
        refuse(from, EINVAL);
    OPERATION(Rename) *rename = ADD(from, rename, RENAME);
    rename->parent = from->header.nodeid;
    rename->name = take_name(from);
    rename->new_parent = check_inode(from, target.newdir);
    rename->new_name = take_name(from);
    rename->no_replace = target.flags == RENAME_NOREPLACE;
    rename->exchange = target.flags == RENAME_EXCHANGE;
    rename->hold = from->out->keep;
}

static void ask_write(source *from)
{
    struct fuse_write_in range;
    take(from, &range, sizeof range);
    OPERATION(Write) *write = ADD(from, write, WRITE);
    write->inode = from->header.nodeid;
    write->offset = check_offset(from, range.offset, range.size, EFBIG);
    write->data = take_bytes(from, range.size);
    write->append = (range.flags & O_APPEND) && !(range.write_flags & FUSE_WRITE_CACHE);
}

static const struct {
    void (*ask)(source *from);
    bool changes;
} opcodes[] = {
    [FUSE_LOOKUP] = {ask_lookup},
    [FUSE_GETATTR] = {ask_stat},
    [FUSE_STATFS] = {ask_usage},
    [FUSE_READLINK] = {ask_link_target},
    [FUSE_READ] = {ask_read},
    [FUSE_READDIR] = {ask_list},
    [FUSE_SETATTR] = {ask_change, true},
    [FUSE_CREATE] = {ask_create, true},
    [FUSE_MKNOD] = {ask_node, true},
    [FUSE_MKDIR] = {ask_directory, true},
    [FUSE_SYMLINK] = {ask_symbolic_link, true},
    [FUSE_LINK] = {ask_link, true},
    [FUSE_UNLINK] = {ask_remove, true},
    [FUSE_RMDIR] = {ask_remove, true},
    [FUSE_RENAME] = {ask_rename, true},
    [FUSE_RENAME2] = {ask_rename, true},
    [FUSE_WRITE] = {ask_write, true},
};

/* Takes the first request off `rest`. */
static int translate_one(source *rest)
{
    source from = {.arena = rest->arena, .out = rest->out};
    take(rest, &from.header, sizeof from.header);
    if (from.header.len < sizeof from.header)
        return EINVAL;
    ProtobufCBinaryData arguments = take_bytes(rest, from.header.len - sizeof from.header);
    if (rest->error)
        return rest->error;
    from.at = arguments.data;
    from.left = arguments.len;

    translation *out = from.out;
    const uint32_t opcode = from.header.opcode;
    size_t count = out->batch->n_operations;
    if (count > 0 && (opcode != FUSE_WRITE || out->opcode != FUSE_WRITE ||
                      from.header.nodeid != out->node || count == PD_MOUNTS_MAX_WRITES))
        return EINVAL;
    if (opcode >= PD_COUNT(opcodes) || !opcodes[opcode].ask)
        return ENOSYS;
    out->opcode = opcode;
    out->node = check_inode(&from, from.header.nodeid);
    out->changes = opcodes[opcode].changes;
    opcodes[opcode].ask(&from);
    return from.error;
}

static void ask_fuse(source *rest, ProtobufCBinaryData bytes)
{
    rest->at = bytes.data;
    rest->left = bytes.len;
    if (bytes.len == 0 || bytes.len > PD_MOUNTS_MAX_REQUEST)
        refuse(rest, EINVAL);
    while (rest->left > 0 && !rest->error)
        refuse(rest, translate_one(rest));
}

static void ask_attach(source *from, bool fresh)
{
    OPERATION(Attach) *attach = ADD(from, attach, ATTACH);
    attach->fresh = fresh;
}

static void ask_release(source *from, uint64_t inode)
{
    OPERATION(Release) *release = ADD(from, release, RELEASE);
    release->inodes = pd_arena_new(from->arena, uint64_t);
    release->inodes[release->n_inodes++] = check_inode(from, inode);
}

static void number_batch(source *from, const guest_request *request)
{
    fs_batch *batch = from->out->batch;
    batch->slot = request->slot;
    batch->sequence = request->sequence;
    batch->id = request->id;
    if (batch->slot >= PD_MOUNTS_SLOTS || batch->sequence > INT64_MAX || batch->id == 0)
        refuse(from, EINVAL);
}

int translate_request(const guest_request *request, pd_arena *arena, translation *out)
{
    *out = (translation){pd_message_new(arena, &paddock__internal__v1__fs_batch__descriptor),
                         .keep = request->keep};
    out->batch->operations =
        pd_arena_array(arena, PD_MOUNTS_MAX_WRITES, sizeof(Paddock__Internal__V1__FsOperation *));
    source from = {.arena = arena, .out = out};
    switch (request->kind_case) {
    case PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__REQUEST__KIND_FUSE:
        ask_fuse(&from, request->fuse);
        break;
    case PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__REQUEST__KIND_ATTACH:
        ask_attach(&from, request->attach);
        break;
    case PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__REQUEST__KIND_RELEASE:
        ask_release(&from, request->release);
        break;
    default:
        return EINVAL;
    }
    if (out->changes)
        number_batch(&from, request);
    return from.error;
}
