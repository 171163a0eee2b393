/* TreeService.WriteTree. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/message/message.h"
#include "services/guest-agent/file/service.h"
#include "services/guest-agent/file/task.h"

struct writing {
    pd_arena arena;   /* of the current entry */
    TreeEntry *entry; /* while its owner, mode and time are still to be set */
    char *path;
    int fd;
};

static void release(void *state)
{
    struct writing *writing = state;
    pd_close(&writing->fd);
    pd_arena_done(&writing->arena);
}

static int set_attributes(struct writing *writing, pd_error *err)
{
    for (size_t i = 0; i < writing->entry->n_attributes; i++) {
        const TreeAttribute *attribute = writing->entry->attributes[i];
        char *name;
        if (pd_bytes_to_text(attribute->name, "an attribute", &writing->arena, &name, err) < 0)
            return -1;
        /* Archives from other systems have kinds that this one lacks. */
        if (lsetxattr(writing->path, name, attribute->value.data, attribute->value.len, 0) < 0 &&
            errno != ENOTSUP && errno != EPERM)
            return file_fail(err, errno, "set an attribute of", writing->path);
    }
    return 0;
}

/* In this order, since a write or a new owner clears set-id bits and capabilities. */
static int finish_entry(struct writing *writing, pd_error *err)
{
    const TreeEntry *entry = writing->entry;
    const char *path = writing->path;
    pd_close(&writing->fd);
    if (!entry)
        return 0;
    const struct timespec times[2] = {{entry->modify_seconds, 0}, {entry->modify_seconds, 0}};
    if (lchown(path, entry->uid, entry->gid) < 0 ||
        (!S_ISLNK(entry->mode) && chmod(path, entry->mode & ALLPERMS) < 0) ||
        utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) < 0)
        return file_fail(err, errno, "set the owner, mode and time of", path);
    return set_attributes(writing, err);
}

static int make_directory(struct writing *writing, pd_error *err)
{
    const TreeEntry *entry = writing->entry;
    struct stat status;
    if (entry->only_missing || (lstat(writing->path, &status) == 0 && S_ISLNK(status.st_mode)))
        writing->entry = NULL;
    return file_make_directories(&(struct user){.uid = entry->uid, .gid = entry->gid},
                                 writing->path, &writing->arena, err);
}

static int make_other(struct writing *writing, const char *target, pd_error *err)
{
    const TreeEntry *entry = writing->entry;
    const char *path = writing->path;
    if (unlink(path) < 0 && errno != ENOENT)
        return errno == EISDIR
                   ? pd_fail(err, PD_FAILED_PRECONDITION,
                             "cannot put a file in place of the directory '%.700s'", path)
                   : file_fail(err, errno, "replace", path);
    int result;
    if (S_ISLNK(entry->mode))
        result = symlink(target, path);
    else if (!S_ISREG(entry->mode))
        result = mknod(path, entry->mode, entry->device);
    else if (*target)
        result = link(target, path);
    else
        result = writing->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return result < 0 ? file_fail(err, errno, "make", path) : 0;
}

static int begin_entry(struct writing *writing, const TreeEntry *entry, pd_error *err)
{
    if (finish_entry(writing, err) < 0)
        return -1;
    pd_arena_done(&writing->arena);
    writing->entry = pd_message_copy(&writing->arena, &entry->base);
    char *target;
    if (pd_bytes_to_text(entry->path, "a path", &writing->arena, &writing->path, err) < 0 ||
        pd_bytes_to_text(entry->link, "a link", &writing->arena, &target, err) < 0)
        return -1;
    if (*writing->path != '/')
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.700s' is not absolute", writing->path);
    return S_ISDIR(entry->mode) ? make_directory(writing, err) : make_other(writing, target, err);
}

static int write_data(const struct writing *writing, ProtobufCBinaryData data, pd_error *err)
{
    if (data.len > 0 && writing->fd < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "data must follow the entry of a regular file");
    for (size_t done = 0; done < data.len;) {
        ssize_t count = write(writing->fd, data.data + done, data.len - done);
        if (count <= 0)
            return file_fail(err, count < 0 ? errno : EIO, "write", writing->path);
        done += (size_t)count;
    }
    return 0;
}

static int write_pieces(struct writing *writing, const WriteTreeRequest *request, pd_error *err)
{
    for (size_t i = 0; i < request->n_pieces; i++) {
        const TreePiece *piece = request->pieces[i];
        if ((piece->entry && begin_entry(writing, piece->entry, err) < 0) ||
            write_data(writing, piece->data, err) < 0)
            return -1;
    }
    return 0;
}

static int write_messages(struct task *task, pd_error *err)
{
    for (const pd_buffer *message; (message = task_receive(task));) {
        pd_autoarena pd_arena arena = {0};
        WriteTreeRequest *request;
        if (pd_message_decode(&paddock__internal__v1__write_tree_request__descriptor, message->data,
                              message->length, &arena, &request, err) < 0 ||
            write_pieces(task->state, request, err) < 0)
            return -1;
    }
    if (!task->input_ended)
        return TASK_AWAIT_MESSAGES;
    return finish_entry(task->state, err) < 0 ? -1 : TASK_DONE;
}

static int write_tree(struct task *task, pd_error *err)
{
    struct writing *writing = pd_arena_new(task->arena, struct writing);
    writing->fd = -1;
    task->state = writing;
    task->release = release;
    task->step = write_messages;
    return write_pieces(writing, task->request, err) < 0 ? -1 : TASK_AWAIT_MESSAGES;
}

void serve_write_tree(struct call *call)
{
    task_start(call, write_tree);
}
