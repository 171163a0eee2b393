/* The calls on names: stat, list, make, move and remove. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "services/guest-agent/file/service.h"
#include "services/guest-agent/file/task.h"
#include "services/guest-agent/file/walk.h"
#include "services/guest-agent/guest/path.h"

/* Sends `response` once `*file` in it describes `path`. */
static int answer(struct task *task, ProtobufCMessage *response, FileInfo **file, const char *path,
                  pd_error *err)
{
    *file = file_describe(&task->actor.accounts, path, task->arena, err);
    if (!*file)
        return -1;
    task_send(task, response);
    return TASK_DONE;
}

static int stat_file(struct task *task, pd_error *err)
{
    const StatFileRequest *request = task->request;
    StatFileResponse response = PADDOCK__V1__STAT_FILE_RESPONSE__INIT;
    const char *path = task_locate(task, request->user, request->path, err);
    return path ? answer(task, &response.base, &response.file, path, err) : -1;
}

void serve_stat_file(struct call *call)
{
    task_start(call, stat_file);
}

/* Encoded messages that are joined read as one, with their repeated fields joined. */
static void append_entry(const struct task *task, const char *path, pd_buffer *batch)
{
    pd_autoarena pd_arena arena = {0};
    FileInfo *file = file_describe(&task->actor.accounts, path, &arena, NULL);
    ListFilesResponse response = PADDOCK__V1__LIST_FILES_RESPONSE__INIT;
    response.files = &file;
    response.n_files = file ? 1 : 0; /* it may have gone since its directory was read */
    pd_message_encode(&response.base, batch);
}

static int list_batch(struct task *task, pd_error *err)
{
    const ListFilesRequest *request = task->request;
    struct walk *walk = task->state;
    pd_autobuffer pd_buffer batch = {0};
    const char *path = NULL;
    while (batch.length < PD_CHUNK_SIZE && (path = walk_next(walk))) {
        append_entry(task, path, &batch);
        if (walk->is_directory && walk->depth < request->depth && walk_enter(walk, err) < 0)
            return -1;
    }
    if (batch.length > 0)
        task_send_bytes(task, &batch);
    return path ? TASK_AGAIN : TASK_DONE;
}

static void release_walk(void *state)
{
    walk_done(state);
}

static int list_files(struct task *task, pd_error *err)
{
    const ListFilesRequest *request = task->request;
    const char *path = task_locate(task, request->user, request->path, err);
    task->state = pd_arena_new(task->arena, struct walk);
    task->release = release_walk;
    task->step = list_batch;
    return !path || walk_begin(task->state, path, err) < 0 ? -1 : list_batch(task, err);
}

void serve_list_files(struct call *call)
{
    task_start(call, list_files);
}

static int make_directory(struct task *task, pd_error *err)
{
    const MakeDirectoryRequest *request = task->request;
    const char *path = task_locate(task, request->user, request->path, err);
    if (!path || file_require_path(request->path, "path", err) < 0)
        return -1;
    int made = file_make_directories(&task->actor.user, path, task->arena, err);
    MakeDirectoryResponse response = PADDOCK__V1__MAKE_DIRECTORY_RESPONSE__INIT;
    response.created = made == 1;
    return made < 0 ? -1 : answer(task, &response.base, &response.file, path, err);
}

void serve_make_directory(struct call *call)
{
    task_start(call, make_directory);
}

static int move(struct task *task, const char *source, const char *destination, pd_error *err)
{
    /* These two come first, so that a move that cannot work makes no directories. */
    struct stat status;
    size_t length = strlen(source);
    if (lstat(source, &status) < 0)
        return file_fail(err, errno == ENOTDIR ? ENOENT : errno, "move", source);
    if (strncmp(source, destination, length) == 0 && destination[length] == '/')
        return pd_fail(err, PD_INVALID_ARGUMENT, "cannot move '%s' into itself", source);

    const char *parent = path_parent(destination, task->arena);
    if (file_make_directories(&task->actor.user, parent, task->arena, err) < 0)
        return -1;
    if (rename(source, destination) == 0)
        return 0;
    int cause = errno;
    if (cause == EXDEV)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "'%s' and '%s' are on different file systems; run mv instead", source,
                       destination);
    return file_fail(err, cause, pd_arena_format(task->arena, "move '%.100s' to", source),
                     destination);
}

static int move_file(struct task *task, pd_error *err)
{
    const MoveFileRequest *request = task->request;
    const char *source = task_locate(task, request->user, request->source, err);
    if (!source || file_require_path(request->source, "source", err) < 0 ||
        file_require_path(request->destination, "destination", err) < 0)
        return -1;
    const char *destination =
        path_resolve(request->destination, task->actor.user.home, task->arena, err);
    if (!destination || move(task, source, destination, err) < 0)
        return -1;
    MoveFileResponse response = PADDOCK__V1__MOVE_FILE_RESPONSE__INIT;
    return answer(task, &response.base, &response.file, destination, err);
}

void serve_move_file(struct call *call)
{
    task_start(call, move_file);
}

static int remove_file(struct task *task, pd_error *err)
{
    const RemoveFileRequest *request = task->request;
    const char *path = task_locate(task, request->user, request->path, err);
    if (!path || file_require_path(request->path, "path", err) < 0)
        return -1;
    if (remove(path) == 0)
        return TASK_DONE;
    if (errno == ENOENT || errno == ENOTDIR)
        return request->allow_missing ? TASK_DONE : file_fail(err, ENOENT, "remove", path);
    if (errno != ENOTEMPTY)
        return file_fail(err, errno, "remove", path);
    if (!request->recursive)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the directory '%s' is not empty; set recursive to remove all of it", path);
    return pd_tree_remove(AT_FDCWD, path, err) < 0 ? pd_wrap(err, "in '%s'", path) : TASK_DONE;
}

void serve_remove_file(struct call *call)
{
    task_start(call, remove_file);
}
