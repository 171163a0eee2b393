/* The blob `abcdef` is the file <folder>/ab/abcdef. It is written in place, so that a crash leaves
 * nothing that a listing misses. The folder is opened for each call: one that has gone away is then
 * an outage, and not the loss of every blob. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/blob/backend.h"

enum { SHARD_LENGTH = 2 };

typedef struct folder {
    pd_blobs blobs;
    char *path;
} folder;

typedef struct place {
    int root;
    char shard[SHARD_LENGTH + 1];
    char file[SHARD_LENGTH + 1 + PD_BLOB_MAX_KEY + 1];
} place;

static const char *path_of(pd_blobs *blobs)
{
    return PD_CONTAINER(blobs, folder, blobs)->path;
}

static int fail_io(pd_blobs *blobs, int errnum, pd_error *err)
{
    if (errnum == ENOSPC || errnum == EDQUOT)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_STORE_FULL,
                              "the folder %s is full; add space or delete snapshots",
                              path_of(blobs));
    bool refused = errnum == EACCES || errnum == EPERM || errnum == EROFS;
    return pd_fail(err, refused ? PD_FAILED_PRECONDITION : PD_UNAVAILABLE,
                   "cannot use the folder %s: %s", path_of(blobs), strerrordesc_np(errnum));
}

static void place_done(place *at)
{
    pd_close(&at->root);
}

static int find_place(pd_blobs *blobs, const char *key, place *at, pd_error *err)
{
    pd_text_copy(at->shard, sizeof at->shard, key);
    pd_text_format(at->file, sizeof at->file, "%s/%s", at->shard, key);
    at->root = open(path_of(blobs), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return at->root < 0 ? fail_io(blobs, errno, err) : 0;
}

/* On failure errno says why. */
static bool write_durably(const place *at, const void *data, size_t length)
{
    if (mkdirat(at->root, at->shard, 0700) < 0 && errno != EEXIST)
        return false;
    pd_autoclose int shard = openat(at->root, at->shard, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (shard < 0)
        return false;
    pd_autoclose int fd =
        openat(at->root, at->file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    /* The root too, because whoever made the shard may not have synced it yet. */
    return fd >= 0 && pd_write_all(fd, data, length, NULL) == 0 && fsync(fd) == 0 &&
           fsync(shard) == 0 && fsync(at->root) == 0;
}

static int folder_put(pd_blobs *blobs, const char *key, const void *data, size_t length,
                      pd_error *err)
{
    pd_cleanup(place_done) place at;
    if (find_place(blobs, key, &at, err) < 0)
        return -1;
    if (write_durably(&at, data, length))
        return 0;
    int cause = errno;
    unlinkat(at.root, at.file, 0);
    return fail_io(blobs, cause, err);
}

static int folder_get(pd_blobs *blobs, const char *key, uint64_t offset, size_t length, void *out,
                      pd_error *err)
{
    pd_cleanup(place_done) place at;
    if (find_place(blobs, key, &at, err) < 0)
        return -1;
    pd_autoclose int fd = openat(at.root, at.file, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return pd_fail(err, PD_NOT_FOUND, "it is not in the folder %s", path_of(blobs));
    if (fd < 0)
        return fail_io(blobs, errno, err);
    for (size_t done = 0; done < length;) {
        ssize_t count = pread(fd, (char *)out + done, length - done, (off_t)(offset + done));
        if (count == 0)
            return pd_fail(err, PD_OUT_OF_RANGE, "it is shorter than it should be");
        if (count < 0 && errno != EINTR)
            return fail_io(blobs, errno, err);
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static int folder_remove(pd_blobs *blobs, const char *key, pd_error *err)
{
    pd_cleanup(place_done) place at;
    if (find_place(blobs, key, &at, err) < 0)
        return -1;
    if (unlinkat(at.root, at.file, 0) < 0 && errno != ENOENT)
        return fail_io(blobs, errno, err);
    return 0;
}

/* NULL on failure. */
static char **list_names(const char *path, pd_arena *arena, pd_error *err)
{
    size_t count;
    char **names = pd_directory_list(AT_FDCWD, path, arena, &count, err);
    if (!names && err)
        err->code = PD_UNAVAILABLE;
    return names;
}

static int list_shard(pd_blobs *blobs, const char *shard, const char *after, pd_blob_page *page,
                      pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *path = pd_arena_format(&arena, "%s/%s", path_of(blobs), shard);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return 0;
    char **names = list_names(path, &arena, err);
    if (!names)
        return -1;
    for (; *names && page->count < page->capacity; names++) {
        if (strcmp(*names, after) <= 0 || !pd_text_after(*names, shard))
            continue;
        bool found = stat(pd_arena_format(&arena, "%s/%s", path, *names), &status) == 0;
        if (!found && errno != ENOENT)
            return fail_io(blobs, errno, err);
        if (!found || !S_ISREG(status.st_mode))
            continue;
        int64_t written_ms = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
        pd_blob_page_add(page, *names, (uint64_t)status.st_size, pd_wall_ms() - written_ms);
    }
    return 0;
}

static int folder_list(pd_blobs *blobs, const char *after, pd_blob_page *page, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    char **shards = list_names(path_of(blobs), &arena, err);
    if (!shards)
        return -1;
    for (; *shards && page->count < page->capacity; shards++) {
        bool wanted = strlen(*shards) == SHARD_LENGTH && strncmp(*shards, after, SHARD_LENGTH) >= 0;
        if (wanted && list_shard(blobs, *shards, after, page, err) < 0)
            return -1;
    }
    return 0;
}

static void folder_free(pd_blobs *blobs)
{
    pd_autofree folder *self = PD_CONTAINER(blobs, folder, blobs);
    pd_free_at(&self->path);
}

static const pd_blob_backend backend = {
    .put = folder_put,
    .get = folder_get,
    .remove = folder_remove,
    .list = folder_list,
    .free = folder_free,
};

pd_blobs *pd_blobs_open_folder(const char *path, pd_error *err)
{
    if (pd_directory_make(path, 0700, err) < 0)
        return NULL;
    if (access(path, R_OK | W_OK | X_OK) < 0) {
        pd_error_set_errno(err, errno, "cannot write in storage.folder, %s", path);
        return NULL;
    }
    folder *self = pd_new(folder);
    *self = (folder){.blobs = {&backend}, .path = pd_strdup(path)};
    return &self->blobs;
}
