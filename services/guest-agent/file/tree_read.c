/* TreeService.ReadTree. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/base/map.h"
#include "common/message/message.h"
#include "services/guest-agent/file/service.h"
#include "services/guest-agent/file/task.h"
#include "services/guest-agent/file/walk.h"

struct reading {
    glob_t matches;
    size_t next_match;
    struct walk walk;
    dev_t device;  /* of the current match */
    pd_map linked; /* the first path of each file that has several, by device and inode */
    char *path;    /* of the file that `fd` reads */
    int fd;
};

static void release(void *state)
{
    struct reading *reading = state;
    globfree(&reading->matches);
    walk_done(&reading->walk);
    pd_map_done(&reading->linked, free);
    free(reading->path);
    pd_close(&reading->fd);
}

/* Encoded messages that are joined read as one, with their repeated fields joined. */
static void append_piece(TreePiece *piece, pd_buffer *batch)
{
    ReadTreeResponse response = PADDOCK__INTERNAL__V1__READ_TREE_RESPONSE__INIT;
    response.pieces = &piece;
    response.n_pieces = 1;
    pd_message_encode(&response.base, batch);
}

static void describe_attributes(const char *path, TreeEntry *entry, pd_arena *arena)
{
    ssize_t length = listxattr(path, NULL, 0);
    if (length <= 0)
        return;
    char *names = pd_arena_alloc(arena, (size_t)length + 1);
    length = listxattr(path, names, (size_t)length);
    entry->attributes = pd_arena_array(arena, (size_t)PD_MAX(length, 1), sizeof(void *));
    pd_autofree char *value = pd_alloc(XATTR_SIZE_MAX);
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        ssize_t size = getxattr(path, name, value, XATTR_SIZE_MAX);
        if (size < 0)
            continue;
        TreeAttribute *attribute =
            pd_message_new(arena, &paddock__internal__v1__tree_entry__attribute__descriptor);
        attribute->name = pd_bytes_of(name);
        attribute->value.len = (size_t)size;
        attribute->value.data = (uint8_t *)pd_arena_copy(arena, value, (size_t)size);
        entry->attributes[entry->n_attributes++] = attribute;
    }
}

/* Opens a regular file, unless it was sent under another name, which `entry` then links to. */
static int open_file(struct reading *reading, const char *path, const struct stat *status,
                     TreeEntry *entry, pd_error *err)
{
    pd_autofree char *id =
        pd_format("%jx:%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    const char *first = pd_map_get(&reading->linked, id);
    if (first) {
        entry->link = pd_bytes_of(first);
        return 0;
    }
    if (status->st_nlink > 1)
        pd_map_put(&reading->linked, id, pd_strdup(path));
    free(reading->path);
    reading->path = pd_strdup(path);
    reading->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return reading->fd < 0 ? file_fail(err, errno, "read", path) : 0;
}

static int append_entry(struct reading *reading, const char *path, const struct stat *status,
                        pd_buffer *batch, pd_error *err)
{
    if (S_ISSOCK(status->st_mode))
        return 0;
    pd_autoarena pd_arena arena = {0};
    TreeEntry entry = PADDOCK__INTERNAL__V1__TREE_ENTRY__INIT;
    entry.path = pd_bytes_of(path);
    entry.mode = status->st_mode;
    entry.uid = status->st_uid;
    entry.gid = status->st_gid;
    entry.modify_seconds = status->st_mtime;
    entry.device = status->st_rdev;
    char link[PATH_MAX] = "";
    if (S_ISLNK(status->st_mode) && readlink(path, link, sizeof link - 1) < 0)
        return file_fail(err, errno, "read", path);
    entry.link = pd_bytes_of(link);
    if (S_ISREG(status->st_mode) && open_file(reading, path, status, &entry, err) < 0)
        return -1;
    if (entry.link.len == 0)
        describe_attributes(path, &entry, &arena);
    TreePiece piece = PADDOCK__INTERNAL__V1__TREE_PIECE__INIT;
    piece.entry = &entry;
    append_piece(&piece, batch);
    return 0;
}

static int append_data(struct reading *reading, pd_buffer *batch, pd_error *err)
{
    uint8_t chunk[PD_CHUNK_SIZE];
    ssize_t count = read(reading->fd, chunk, sizeof chunk);
    if (count < 0)
        return file_fail(err, errno, "read", reading->path);
    if (count == 0) {
        pd_close(&reading->fd);
        return 0;
    }
    TreePiece piece = PADDOCK__INTERNAL__V1__TREE_PIECE__INIT;
    piece.data = (ProtobufCBinaryData){(size_t)count, chunk};
    append_piece(&piece, batch);
    return 0;
}

static int append_below(struct reading *reading, const char *path, pd_buffer *batch, pd_error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return file_fail(err, errno, "read", path);
    if (append_entry(reading, path, &status, batch, err) < 0)
        return -1;
    return S_ISDIR(status.st_mode) && status.st_dev == reading->device
               ? walk_enter(&reading->walk, err)
               : 0;
}

static int append_match(struct reading *reading, const char *path, pd_buffer *batch, pd_error *err)
{
    /* A wildcard that matches hidden names matches these too. */
    pd_autofree char *ended = pd_format("%s/", path);
    struct stat status;
    if (strstr(ended, "/./") || strstr(ended, "/../") ||
        (stat(path, &status) < 0 && lstat(path, &status) < 0))
        return 0;
    reading->device = status.st_dev;
    walk_done(&reading->walk);
    if (append_entry(reading, path, &status, batch, err) < 0)
        return -1;
    return S_ISDIR(status.st_mode) ? walk_begin(&reading->walk, path, err) : 0;
}

/* 1, or 0 if nothing is left. */
static int append_next(struct reading *reading, pd_buffer *batch, pd_error *err)
{
    const char *path;
    int result;
    if (reading->fd >= 0)
        result = append_data(reading, batch, err);
    else if ((path = walk_next(&reading->walk)))
        result = append_below(reading, path, batch, err);
    else if (reading->next_match < reading->matches.gl_pathc)
        result =
            append_match(reading, reading->matches.gl_pathv[reading->next_match++], batch, err);
    else
        return 0;
    return result < 0 ? -1 : 1;
}

static int read_batch(struct task *task, pd_error *err)
{
    int more = 1;
    while (more > 0 && task->outbox.count < TASK_BATCH) {
        pd_autobuffer pd_buffer batch = {0};
        while (more > 0 && batch.length < PD_CHUNK_SIZE)
            more = append_next(task->state, &batch, err);
        if (more >= 0 && batch.length > 0)
            task_send_bytes(task, &batch);
    }
    return more < 0 ? -1 : more ? TASK_AGAIN : TASK_DONE;
}

static int read_tree(struct task *task, pd_error *err)
{
    const ReadTreeRequest *request = task->request;
    char *pattern;
    if (pd_bytes_to_text(request->pattern, "the pattern", task->arena, &pattern, err) < 0)
        return -1;
    struct reading *reading = pd_arena_new(task->arena, struct reading);
    reading->fd = -1;
    task->state = reading;
    task->release = release;
    task->step = read_batch;
    int flags = GLOB_PERIOD | GLOB_NOMAGIC | (strpbrk(pattern, "*?[") ? 0 : GLOB_NOESCAPE);
    int found = glob(pattern, flags, NULL, &reading->matches);
    if (found != 0 && found != GLOB_NOMATCH)
        return pd_fail(err, PD_FAILED_PRECONDITION, "cannot look for '%.700s'", pattern);
    return read_batch(task, err);
}

void serve_read_tree(struct call *call)
{
    task_start(call, read_tree);
}
