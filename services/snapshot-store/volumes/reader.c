#include "services/snapshot-store/volumes/reader.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "services/snapshot-store/volumes/contents.h"

#define PIECE_BYTES PD_MIB
enum { LISTED_AT_ONCE = 256, MAX_LIST_DEPTH = 256 };

struct download {
    const char *path;
    uint64_t offset;
    uint64_t remaining;
    uint64_t inode; /* 0 until the first message has been sent */
    /* Of the next message. */
    struct inode seen;
    VolumeFile *file;
    struct reading reading;
};

static int plan_piece(struct fs *fs, void *user, pd_error *err)
{
    struct download *download = user;
    struct inode *seen = &download->seen;
    if ((download->inode ? inode_load(fs, download->inode, seen, err)
                         : path_find(fs, download->path, true, seen, err)) < 0 ||
        contents_plan(fs, seen, download->offset, PD_MIN(download->remaining, PIECE_BYTES),
                      &download->reading, err) < 0)
        return fail_on_path(fs, "read", download->path, err);
    download->file = download->inode ? NULL : file_describe(fs, download->path, seen, err);
    return 0;
}

static uint8_t *read_piece(const struct volume *volume, struct download *download, pd_arena *arena,
                           pd_error *err)
{
    uint8_t *data = NULL;
    for (int attempt = 0; attempt < 2 && !data; attempt++) {
        if (fs_view(volume, plan_piece, download, arena, err) < 0)
            return NULL;
        data = contents_fetch(volume, &download->reading, arena, err);
        if (!data && err->code != PD_DATA_LOSS)
            return NULL;
    }
    return data;
}

int files_read(const struct file_call *call, const Paddock__V1__ReadVolumeFileRequest *request,
               message_sink *sink, void *user, pd_error *err)
{
    struct download download = {path_clean(request->path, "path", call->arena, err),
                                request->offset, request->length ? request->length : UINT64_MAX};
    if (!download.path)
        return -1;
    do {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ReadVolumeFileResponse response = PADDOCK__V1__READ_VOLUME_FILE_RESPONSE__INIT;
        response.data.data = read_piece(call->volume, &download, &arena, err);
        response.data.len = download.reading.length;
        response.file = download.file;
        if (!response.data.data ||
            (download.seen.links == 0 && inode_prolong(call->volume, download.inode, err) < 0) ||
            sink(user, &response.base, err) < 0)
            return -1;
        /* It ends where the file did at first, or sooner if that shrinks. */
        const uint64_t size = download.seen.size;
        download.remaining =
            PD_MIN(download.remaining, size - PD_MIN(size, download.offset)) - response.data.len;
        download.offset += response.data.len;
        download.inode = download.seen.number;
    } while (download.remaining > 0);
    return 0;
}

struct listing {
    const struct volume *volume;
    uint32_t depth;
    message_sink *sink;
    void *user;
};

/* A directory that is being listed, and its latest entries. */
struct level {
    const char *path;
    uint64_t inode; /* 0: the one at `path` */
    uint32_t depth;
    uint64_t after;
    const struct entry *entries;
    Paddock__V1__ListVolumeFilesResponse response;
};

static const char *path_within(const struct level *level, const char *name, pd_arena *arena)
{
    return pd_arena_format(arena, "%s/%s", level->path[1] ? level->path : "", name);
}

static int find_directory(struct fs *fs, struct level *level, pd_error *err)
{
    struct inode inode;
    if (path_find(fs, level->path, true, &inode, err) < 0)
        return -1;
    level->inode = inode.number;
    return S_ISDIR(inode.mode) ? 0 : fs_refuse(fs, ENOTDIR, err);
}

static int list_some(struct fs *fs, void *user, pd_error *err)
{
    struct level *level = user;
    Paddock__V1__ListVolumeFilesResponse *response = &level->response;
    if (!level->inode && find_directory(fs, level, err) < 0)
        return fail_on_path(fs, "list", level->path, err);
    level->entries =
        entries_list(fs, level->inode, level->after, LISTED_AT_ONCE, &response->n_files, err);
    if (!level->entries)
        return -1;
    response->files = pd_arena_array(fs->arena, response->n_files, sizeof(void *));
    for (size_t i = 0; i < response->n_files; i++) {
        const struct entry *entry = &level->entries[i];
        const char *path = path_within(level, entry->name, fs->arena);
        if (level->depth > MAX_LIST_DEPTH || strlen(path) >= MAX_PATH_BYTES)
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "a listing cannot go over %d levels deep, nor hold a path of over %d "
                           "bytes; give a smaller depth",
                           MAX_LIST_DEPTH, MAX_PATH_BYTES - 1);
        response->files[i] = file_describe(fs, path, &entry->inode, err);
        if (!response->files[i])
            return -1;
    }
    return 0;
}

/* All that a level keeps while those below it are listed. Whole entries, with their paths and
 * targets, would add up to a GiB in a deep tree. */
struct child {
    uint64_t inode;
    char name[MAX_NAME_BYTES + 1];
};

/* Sends the next entries, and adds the directories that are to be listed to `children`. */
static int send_some(const struct listing *listing, struct level *level, pd_buffer *children,
                     pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    if (fs_view(listing->volume, list_some, level, &arena, err) < 0 ||
        (level->response.n_files > 0 &&
         listing->sink(listing->user, &level->response.base, err) < 0))
        return -1;
    for (size_t i = 0; i < level->response.n_files; i++) {
        const struct entry *entry = &level->entries[i];
        level->after = entry->position;
        if (!S_ISDIR(entry->inode.mode) || level->depth >= listing->depth)
            continue;
        struct child child = {entry->inode.number};
        pd_text_copy(child.name, sizeof child.name, entry->name);
        pd_buffer_append(children, &child, sizeof child);
    }
    return 0;
}

static int list_directory(const struct listing *listing, struct level level, pd_error *err)
{
    level.response =
        (Paddock__V1__ListVolumeFilesResponse)PADDOCK__V1__LIST_VOLUME_FILES_RESPONSE__INIT;
    do {
        pd_autobuffer pd_buffer children = {0};
        if (send_some(listing, &level, &children, err) < 0)
            return -1;
        for (size_t i = 0; i < children.length / sizeof(struct child); i++) {
            const struct child *child = (const struct child *)children.data + i;
            pd_autoarena pd_arena arena = {0};
            const struct level below = {path_within(&level, child->name, &arena), child->inode,
                                        level.depth + 1};
            if (list_directory(listing, below, err) < 0)
                return -1;
        }
    } while (level.response.n_files == LISTED_AT_ONCE);
    return 0;
}

int files_list(const struct file_call *call, const Paddock__V1__ListVolumeFilesRequest *request,
               message_sink *sink, void *user, pd_error *err)
{
    const char *path = path_clean(request->path, "path", call->arena, err);
    if (!path)
        return -1;
    return list_directory(&(struct listing){call->volume, request->depth, sink, user},
                          (struct level){path, .depth = 1}, err);
}
