#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/volume/copy.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/optional.h"
#include "common/message/time.h"

struct sender {
    volume_copy *copy;
    pd_stream *unconfirmed[FILES_AT_ONCE]; /* a ring */
    size_t next;
};

static void sender_done(struct sender *sender)
{
    for (size_t i = 0; i < FILES_AT_ONCE; i++)
        if (sender->unconfirmed[i])
            pd_stream_cancel(sender->unconfirmed[i]);
}

/* Waits for the oldest file, whose place in the ring is then free. */
static int confirm_oldest(struct sender *sender, pd_error *err)
{
    sender->next = (sender->next + 1) % FILES_AT_ONCE;
    pd_auto(pd_stream) pd_stream *stream = pd_take(sender->unconfirmed[sender->next]);
    if (!stream)
        return 0;
    pd_autoarena pd_arena arena = {0};
    void *response = NULL;
    if (client_receive(stream, &pd_method_write_volume_file, &arena, &response, err) < 0)
        return -1;
    sender->copy->files++;
    return response ? 0 : pd_fail(err, PD_INTERNAL, "the API did not confirm a file");
}

static Paddock__V1__VolumeFileMetadata *metadata_of(const struct stat *status, pd_arena *arena)
{
    Paddock__V1__VolumeFileMetadata *metadata =
        pd_message_new(arena, &paddock__v1__volume_file_metadata__descriptor);
    metadata->mode = pd_uint32_new(arena, status->st_mode & ACCESSPERMS);
    metadata->modify_time = pd_timestamp_new(arena, 0);
    metadata->modify_time->seconds = status->st_mtim.tv_sec;
    metadata->modify_time->nanos = (int32_t)status->st_mtim.tv_nsec;
    return metadata;
}

static int send_contents(volume_copy *copy, pd_stream *stream, int fd, const char *name,
                         pd_error *err)
{
    uint8_t chunk[PD_CHUNK_SIZE];
    Paddock__V1__WriteVolumeFileRequest request = PADDOCK__V1__WRITE_VOLUME_FILE_REQUEST__INIT;
    while (!request.last && !pd_stream_status(stream)) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (count < 0)
            return pd_fail_errno(err, errno, "cannot read %s", name);
        request.data = (ProtobufCBinaryData){(size_t)count, chunk};
        request.last = count == 0;
        pd_stream_send(stream, &request.base);
        copy->bytes += request.data.len;
        copy_show_progress(copy);
        while (!pd_stream_writable(stream))
            pd_loop_turn(pd_stream_loop(stream));
    }
    pd_stream_end(stream);
    return 0;
}

static int send_file(struct sender *sender, const char *local, const char *path, pd_error *err)
{
    bool piped = pd_text_equal(local, "-");
    pd_autoclose int fd = piped ? dup(STDIN_FILENO) : open(local, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return pd_fail_errno(err, errno, "cannot read %s", local);
    if (confirm_oldest(sender, err) < 0)
        return -1;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__WriteVolumeFileRequest__Target target =
        PADDOCK__V1__WRITE_VOLUME_FILE_REQUEST__TARGET__INIT;
    target.path = pd_bytes_of(path);
    target.metadata = !piped && S_ISREG(status.st_mode) ? metadata_of(&status, &arena) : NULL;
    Paddock__V1__WriteVolumeFileRequest first = PADDOCK__V1__WRITE_VOLUME_FILE_REQUEST__INIT;
    first.volume = sender->copy->remote.volume;
    first.target = &target;
    pd_stream *stream = sender->unconfirmed[sender->next] =
        client_begin(sender->copy->api, &pd_method_write_volume_file, &first.base);
    return send_contents(sender->copy, stream, fd, local, err);
}

static int send_link(const volume_copy *copy, const char *local, const char *path, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    uint8_t target[PATH_MAX];
    ssize_t length = readlink(local, (char *)target, sizeof target);
    if (length < 0)
        return pd_fail_errno(err, errno, "cannot read %s", local);
    Paddock__V1__MakeVolumeLinkRequest request = PADDOCK__V1__MAKE_VOLUME_LINK_REQUEST__INIT;
    request.volume = copy->remote.volume;
    request.path = pd_bytes_of(path);
    request.target = (ProtobufCBinaryData){(size_t)length, target};
    return client_call(copy->api, &pd_method_make_volume_link, &request.base, &arena, NULL, err);
}

static int send_folder(struct sender *sender, const char *local, const char *path, pd_error *err);

static int send_entry(struct sender *sender, const char *local, const char *path, pd_error *err)
{
    struct stat status;
    if (lstat(local, &status) < 0)
        return pd_fail_errno(err, errno, "cannot read %s", local);
    if (S_ISREG(status.st_mode))
        return send_file(sender, local, path, err);
    if (S_ISDIR(status.st_mode))
        return send_folder(sender, local, path, err);
    if (S_ISLNK(status.st_mode))
        return send_link(sender->copy, local, path, err);
    copy_warn_left_out(local);
    return 0;
}

static int send_folder(struct sender *sender, const char *local, const char *path, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct stat status;
    if (stat(local, &status) < 0)
        return pd_fail_errno(err, errno, "cannot read %s", local);
    Paddock__V1__MakeVolumeDirectoryRequest request =
        PADDOCK__V1__MAKE_VOLUME_DIRECTORY_REQUEST__INIT;
    request.volume = sender->copy->remote.volume;
    request.path = pd_bytes_of(path);
    request.metadata = metadata_of(&status, &arena);
    size_t count;
    char **names = pd_directory_list(AT_FDCWD, local, &arena, &count, err);
    if (!names || client_call(sender->copy->api, &pd_method_make_volume_directory, &request.base,
                              &arena, NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (send_entry(sender, pd_arena_format(&arena, "%s/%s", local, names[i]),
                       pd_arena_format(&arena, "%s/%s", path, names[i]), err) < 0)
            return -1;
    return 0;
}

int volume_upload(volume_copy *copy, bool is_folder, pd_error *err)
{
    pd_cleanup(sender_done) struct sender sender = {copy};
    if ((is_folder ? send_folder : send_file)(&sender, copy->local, copy->remote.path, err) < 0)
        return -1;
    for (size_t i = 0; i < FILES_AT_ONCE; i++)
        if (confirm_oldest(&sender, err) < 0)
            return -1;
    return 0;
}
