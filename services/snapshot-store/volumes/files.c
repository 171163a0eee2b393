#include "services/snapshot-store/volumes/files.h"

#include <errno.h>
#include <sys/stat.h>

#include "services/snapshot-store/volumes/removal.h"

struct job {
    const char *verb;
    int (*work)(struct fs *fs, const struct job *job, pd_error *err);
    const void *request;
    void *response;
    const char *path;
    const char *second_path;
    struct once once;
};

static int run_job(struct fs *fs, void *user, pd_error *err)
{
    const struct job *job = user;
    int repeated = once_recall(fs->transaction, &job->once, job->response, fs->arena, err);
    if (repeated != 0)
        return repeated < 0 ? -1 : 0;
    if (job->work(fs, job, err) < 0)
        return fail_on_path(fs, job->verb, job->path, err);
    once_remember(fs->transaction, &job->once, job->response);
    return 0;
}

/* `metadata` may be NULL. */
static int run_change(const struct file_call *call, struct job job, ProtobufCBinaryData path,
                      const VolumeFileMetadata *metadata, pd_error *err)
{
    const struct volume *volume = call->volume;
    job.path = path_clean(path, job.second_path ? "source" : "path", call->arena, err);
    if (!job.path || metadata_check(metadata, err) < 0 ||
        once_prepare(&job.once, &volume->scope, volume->id, &call->caller, job.request, err) < 0)
        return -1;
    return fs_change(volume, run_job, &job, call->arena, err);
}

static int describe(struct fs *fs, const char *path, const struct inode *inode, VolumeFile **file,
                    pd_error *err)
{
    *file = file_describe(fs, path, inode, err);
    return *file ? 0 : -1;
}

static void save_with(struct fs *fs, struct inode *inode, const VolumeFileMetadata *metadata)
{
    if (!metadata)
        return;
    metadata_apply(metadata, inode);
    inode_mark_changed(inode);
    inode_save(fs, inode);
}

static int stat_file(struct fs *fs, const struct job *job, pd_error *err)
{
    Paddock__V1__StatVolumeFileResponse *response = job->response;
    struct inode inode;
    if (path_find(fs, job->path, false, &inode, err) < 0)
        return -1;
    return describe(fs, job->path, &inode, &response->file, err);
}

int files_stat(const struct file_call *call, const Paddock__V1__StatVolumeFileRequest *request,
               Paddock__V1__StatVolumeFileResponse *response, pd_error *err)
{
    struct job job = {"find", stat_file, request, response,
                      path_clean(request->path, "path", call->arena, err)};
    return job.path ? fs_view(call->volume, run_job, &job, call->arena, err) : -1;
}

static int make_directory(struct fs *fs, const struct job *job, pd_error *err)
{
    const Paddock__V1__MakeVolumeDirectoryRequest *request = job->request;
    Paddock__V1__MakeVolumeDirectoryResponse *response = job->response;
    struct destination at;
    if (path_walk(fs, job->path, (struct walk){true, !request->require_parent, request->metadata},
                  &at, err) < 0)
        return -1;
    if (at.exists && !S_ISDIR(at.inode.mode))
        return fs_refuse(fs, EEXIST, err);
    response->created = !at.exists;
    if (!at.exists) {
        const struct making making = making_in(&at.directory, S_IFDIR | 0755, request->metadata);
        if (tree_make(fs, at.place, &making, &at.inode, err) < 0)
            return -1;
        save_with(fs, &at.inode, request->metadata);
    }
    return describe(fs, job->path, &at.inode, &response->file, err);
}

int files_make_directory(const struct file_call *call,
                         const Paddock__V1__MakeVolumeDirectoryRequest *request,
                         Paddock__V1__MakeVolumeDirectoryResponse *response, pd_error *err)
{
    return run_change(call, (struct job){"make the directory", make_directory, request, response},
                      request->path, request->metadata, err);
}

static int make_link(struct fs *fs, const struct job *job, pd_error *err)
{
    const Paddock__V1__MakeVolumeLinkRequest *request = job->request;
    Paddock__V1__MakeVolumeLinkResponse *response = job->response;
    struct destination at;
    if (path_walk(fs, job->path, (struct walk){false, true, request->metadata}, &at, err) < 0 ||
        destination_clear(fs, &at, err) < 0)
        return -1;
    struct making making = making_in(&at.directory, S_IFLNK | 0777, request->metadata);
    making.target = (struct span){request->target.data, request->target.len};
    if (tree_make(fs, at.place, &making, &at.inode, err) < 0)
        return -1;
    save_with(fs, &at.inode, request->metadata);
    return describe(fs, job->path, &at.inode, &response->file, err);
}

int files_make_link(const struct file_call *call, const Paddock__V1__MakeVolumeLinkRequest *request,
                    Paddock__V1__MakeVolumeLinkResponse *response, pd_error *err)
{
    if (request->target.len == 0 || request->target.len > MAX_LINK_TARGET)
        return pd_fail(err, PD_INVALID_ARGUMENT, "target must have 1 to %d bytes", MAX_LINK_TARGET);
    return run_change(call, (struct job){"make the link", make_link, request, response},
                      request->path, request->metadata, err);
}

/* Walks to a name that can be taken away, which the root's cannot. */
static int walk_to_name(struct fs *fs, const char *path, struct walk walk, struct destination *at,
                        pd_error *err)
{
    if (path_walk(fs, path, walk, at, err) < 0)
        return -1;
    if (at->place.name.length > 0)
        return 0;
    fs->refusal = EBUSY;
    return pd_fail(err, PD_INVALID_ARGUMENT, "the volume's root must stay where it is");
}

static int move(struct fs *fs, const struct job *job, pd_error *err)
{
    Paddock__V1__MoveVolumeFileResponse *response = job->response;
    struct destination from;
    struct destination to;
    struct renamed renamed;
    if (walk_to_name(fs, job->path, (struct walk){0}, &from, err) < 0)
        return -1;
    if (!from.exists)
        return fs_refuse(fs, ENOENT, err);
    if (walk_to_name(fs, job->second_path, (struct walk){.makes_parents = true}, &to, err) < 0 ||
        tree_rename(fs, &(struct renaming){from.place, to.place}, &renamed, err) < 0) {
        if (fs->refusal == EINVAL)
            return pd_fail(err, PD_INVALID_ARGUMENT, "the destination is inside it");
        return fail_on_path(fs, "put it at", job->second_path, err);
    }
    return describe(fs, job->second_path, &renamed.moved, &response->file, err);
}

int files_move(const struct file_call *call, const Paddock__V1__MoveVolumeFileRequest *request,
               Paddock__V1__MoveVolumeFileResponse *response, pd_error *err)
{
    const struct job job = {"move", move, request, response,
                            .second_path =
                                path_clean(request->destination, "destination", call->arena, err)};
    return job.second_path ? run_change(call, job, request->source, NULL, err) : -1;
}

static int update(struct fs *fs, const struct job *job, pd_error *err)
{
    const Paddock__V1__UpdateVolumeFileRequest *request = job->request;
    Paddock__V1__UpdateVolumeFileResponse *response = job->response;
    struct inode inode;
    if (path_find(fs, job->path, false, &inode, err) < 0)
        return -1;
    save_with(fs, &inode, request->metadata);
    return describe(fs, job->path, &inode, &response->file, err);
}

int files_update(const struct file_call *call, const Paddock__V1__UpdateVolumeFileRequest *request,
                 Paddock__V1__UpdateVolumeFileResponse *response, pd_error *err)
{
    return run_change(call, (struct job){"change", update, request, response}, request->path,
                      request->metadata, err);
}

static int remove_file(struct fs *fs, const struct job *job, pd_error *err)
{
    const Paddock__V1__RemoveVolumeFileRequest *request = job->request;
    struct destination at;
    int result = walk_to_name(fs, job->path, (struct walk){0}, &at, err);
    if (result == 0) {
        const enum removal alone =
            at.exists && S_ISDIR(at.inode.mode) ? REMOVE_EMPTY_DIRECTORY : REMOVE_FILE;
        result = tree_remove(fs, at.place, request->recursive ? REMOVE_ANYTHING : alone, NULL,
                             &at.inode, err);
    }
    return request->allow_missing && (fs->refusal == ENOENT || fs->refusal == ENOTDIR) ? 0 : result;
}

int files_remove(const struct file_call *call, const Paddock__V1__RemoveVolumeFileRequest *request,
                 Paddock__V1__RemoveVolumeFileResponse *response, pd_error *err)
{
    if (run_change(call, (struct job){"remove", remove_file, request, response}, request->path,
                   NULL, err) < 0)
        return -1;
    /* If this fails, the sweep goes on with it. */
    if (request->recursive)
        removal_finish(call->volume, &(pd_error){0});
    return 0;
}
