#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/copy/save.h"
#include "cli/volume/copy.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/message/message.h"

struct incoming {
    volume_copy *copy;
    pd_stream *stream;
    const char *shown;
};

static pd_stream *begin_reading(const volume_copy *copy, ProtobufCBinaryData path)
{
    Paddock__V1__ReadVolumeFileRequest request = PADDOCK__V1__READ_VOLUME_FILE_REQUEST__INIT;
    request.volume = copy->remote.volume;
    request.path = path;
    return client_begin(copy->api, &pd_method_read_volume_file, &request.base);
}

static void take_traits(const volume_file *file, file_traits *traits)
{
    traits->mode = file->mode;
    if (file->modify_time)
        traits->modify_time =
            (struct timespec){file->modify_time->seconds, file->modify_time->nanos};
}

static int receive_contents(const void *user, int fd, file_traits *traits, pd_error *err)
{
    const struct incoming *incoming = user;
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ReadVolumeFileResponse *response = NULL;
        if (client_receive(incoming->stream, &pd_method_read_volume_file, &arena, &response, err) <
            0)
            return -1;
        if (!response)
            break;
        if (response->file)
            take_traits(response->file, traits);
        if (pd_write_all(fd, response->data.data, response->data.len, err) < 0)
            return pd_wrap(err, "%s", incoming->shown);
        incoming->copy->bytes += response->data.len;
        if (!isatty(fd))
            copy_show_progress(incoming->copy);
    }
    incoming->copy->files++;
    return 0;
}

struct folder {
    volume_copy *copy;
    int top;
    size_t prefix; /* the length of the volume's part of each path */
    volume_file **files;
    size_t count;
    pd_stream *ahead[FILES_AT_ONCE]; /* by a file's index, in a ring */
};

static void folder_done(struct folder *folder)
{
    for (size_t i = 0; i < FILES_AT_ONCE; i++)
        if (folder->ahead[i])
            pd_stream_cancel(folder->ahead[i]);
    pd_close(&folder->top);
}

/* Where one of the folder's files goes. */
struct spot {
    pd_arena arena;
    const char *shown;
    int parent;
    const char *name;
};

static void spot_done(struct spot *spot)
{
    pd_close(&spot->parent);
    pd_arena_done(&spot->arena);
}

#define autospot pd_cleanup(spot_done) struct spot

static int find_spot(const struct folder *folder, const volume_file *file, struct spot *spot,
                     pd_error *err)
{
    char *rest = pd_arena_strdup(&spot->arena, remote_text(&spot->arena, file->path));
    if (strlen(rest) <= folder->prefix)
        return pd_fail(err, PD_INTERNAL, "the API listed %s, which is not in the folder", rest);
    rest += folder->prefix;
    spot->shown = pd_arena_format(&spot->arena, "%s/%s", folder->copy->local, rest);
    spot->parent = dup(folder->top);
    for (;;) {
        spot->name = strsep(&rest, "/");
        if (pd_text_equal(spot->name, ".."))
            return pd_fail(err, PD_INTERNAL, "%s leads out of the folder", spot->shown);
        if (!rest)
            return 0;
        pd_autoclose int above = pd_take_fd(&spot->parent);
        spot->parent = openat(above, spot->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (spot->parent < 0)
            return pd_fail_errno(err, errno, "cannot write %s: a file or a link is in the way",
                                 spot->shown);
    }
}

static int make_link(struct spot *spot, const volume_file *file, pd_error *err)
{
    if ((unlinkat(spot->parent, spot->name, 0) < 0 && errno != ENOENT) ||
        symlinkat(remote_text(&spot->arena, file->link_target), spot->parent, spot->name) < 0)
        return pd_fail_errno(err, errno, "cannot make the link %s", spot->shown);
    return 0;
}

static int receive_entry(struct folder *folder, size_t index, pd_error *err)
{
    const volume_file *file = folder->files[index];
    pd_auto(pd_stream) pd_stream *stream = pd_take(folder->ahead[index % FILES_AT_ONCE]);
    autospot spot = {.parent = -1};
    if (find_spot(folder, file, &spot, err) < 0)
        return -1;
    const struct incoming incoming = {folder->copy, stream, spot.shown};
    if (stream)
        return save_in(spot.parent, spot.name, spot.shown,
                       (file_source){receive_contents, &incoming}, err);
    if (file->type == VOLUME_FILE_TYPE(SYMBOLIC_LINK))
        return make_link(&spot, file, err);
    if (file->type != VOLUME_FILE_TYPE(DIRECTORY))
        copy_warn_left_out(spot.shown);
    else if (mkdirat(spot.parent, spot.name, 0700) < 0 && errno != EEXIST)
        return pd_fail_errno(err, errno, "cannot make %s", spot.shown);
    return 0;
}

static int set_folder_mode(const struct folder *folder, const volume_file *file, pd_error *err)
{
    autospot spot = {.parent = -1};
    if (find_spot(folder, file, &spot, err) < 0)
        return -1;
    pd_autoclose int fd = openat(spot.parent, spot.name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fchmod(fd, file->mode & ACCESSPERMS) < 0)
        return pd_fail_errno(err, errno, "cannot make the folder %s", spot.shown);
    return 0;
}

/* A large file is read alone: a stream that waited for its turn behind one could time out. */
static bool may_begin(const struct folder *folder, size_t current, size_t index)
{
    return index == current ||
           (index < current + FILES_AT_ONCE && folder->files[current]->size <= PD_MIB &&
            folder->files[index]->size <= PD_MIB);
}

static void begin_entry(struct folder *folder, size_t index)
{
    const volume_file *file = folder->files[index];
    if (file->type == VOLUME_FILE_TYPE(REGULAR))
        folder->ahead[index % FILES_AT_ONCE] = begin_reading(folder->copy, file->path);
}

/* Folders get their modes last and from the inside out, since a mode may forbid writing. */
static int receive_entries(struct folder *folder, pd_error *err)
{
    for (size_t done = 0, begun = 0; done < folder->count; done++) {
        while (begun < folder->count && may_begin(folder, done, begun))
            begin_entry(folder, begun++);
        if (receive_entry(folder, done, err) < 0)
            return -1;
    }
    for (size_t i = folder->count; i-- > 0;)
        if (folder->files[i]->type == VOLUME_FILE_TYPE(DIRECTORY) &&
            set_folder_mode(folder, folder->files[i], err) < 0)
            return -1;
    return 0;
}

static int receive_folder(volume_copy *copy, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(folder_done) struct folder folder = {copy, -1};
    volume_file *top = NULL;
    if (remote_stat(copy->api, copy->remote, &arena, &top, err) < 0)
        return -1;
    folder.prefix = top->path.len > 1 ? top->path.len + 1 : 1;
    folder.files = remote_list(copy->api, copy->remote, UINT32_MAX, &arena, &folder.count, err);
    const mode_t mode = (top->mode & 0755) | S_IRWXU;
    if (!folder.files || pd_directory_make(copy->local, mode, err) < 0)
        return -1;
    folder.top = open(copy->local, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder.top < 0)
        return pd_fail_errno(err, errno, "cannot enter %s, which must be a folder and no link",
                             copy->local);
    pd_auto(pd_watch) pd_watch *signals = save_watch_signals(copy->api->loop, err);
    return signals ? receive_entries(&folder, err) : -1;
}

int volume_download(volume_copy *copy, bool is_folder, pd_error *err)
{
    if (is_folder)
        return receive_folder(copy, err);
    pd_auto(pd_stream) pd_stream *stream = begin_reading(copy, pd_bytes_of(copy->remote.path));
    const struct incoming incoming = {copy, stream, copy->local};
    return save_file(copy->local, (file_source){receive_contents, &incoming}, copy->api->loop, err);
}
