#include "services/snapshot-store/volumes/file_call.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/message/message.h"
#include "common/message/time.h"
#include "services/snapshot-store/volumes/contents.h"

#define NS_PER_SECOND INT64_C(1000000000)

int fail_on_path(const struct fs *fs, const char *verb, const char *path, pd_error *err)
{
    if (fs->refusal && fs->refusal != EIO)
        pd_error_prefix(err, "cannot %s %.600s", verb, path);
    return -1;
}

static Google__Protobuf__Timestamp *timestamp_of(int64_t ns, pd_arena *arena)
{
    Google__Protobuf__Timestamp *time = pd_timestamp_new(arena, 0);
    const int64_t rest = ns % NS_PER_SECOND;
    time->seconds = ns / NS_PER_SECOND - (rest < 0);
    time->nanos = (int32_t)(rest < 0 ? rest + NS_PER_SECOND : rest);
    return time;
}

static Paddock__V1__VolumeFileType type_of(uint32_t mode)
{
    if (S_ISREG(mode))
        return PADDOCK__V1__VOLUME_FILE_TYPE__VOLUME_FILE_TYPE_REGULAR;
    if (S_ISDIR(mode))
        return PADDOCK__V1__VOLUME_FILE_TYPE__VOLUME_FILE_TYPE_DIRECTORY;
    return S_ISLNK(mode) ? PADDOCK__V1__VOLUME_FILE_TYPE__VOLUME_FILE_TYPE_SYMBOLIC_LINK
                         : PADDOCK__V1__VOLUME_FILE_TYPE__VOLUME_FILE_TYPE_OTHER;
}

VolumeFile *file_describe(struct fs *fs, const char *path, const struct inode *inode, pd_error *err)
{
    const char *target = S_ISLNK(inode->mode) ? contents_target(fs, inode, err) : "";
    if (!target)
        return NULL;
    VolumeFile *file = pd_message_new(fs->arena, &paddock__v1__volume_file__descriptor);
    file->path = pd_bytes_of(path);
    file->type = type_of(inode->mode);
    file->size = inode->size;
    file->mode = inode->mode & PERMISSION_BITS;
    file->uid = inode->uid;
    file->gid = inode->gid;
    file->access_time = timestamp_of(inode->access_ns, fs->arena);
    file->modify_time = timestamp_of(inode->modify_ns, fs->arena);
    file->change_time = timestamp_of(inode->change_ns, fs->arena);
    file->link_target = pd_bytes_of(target);
    return file;
}

int metadata_check(const VolumeFileMetadata *metadata, pd_error *err)
{
    if (!metadata)
        return 0;
    if (metadata->mode && metadata->mode->value > PERMISSION_BITS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "mode is octal %o; the most is 7777",
                       metadata->mode->value);
    if ((metadata->uid && metadata->uid->value == UINT32_MAX) ||
        (metadata->gid && metadata->gid->value == UINT32_MAX))
        return pd_fail(err, PD_INVALID_ARGUMENT, "uid and gid must be below %u", UINT32_MAX);
    const Google__Protobuf__Timestamp *time = metadata->modify_time;
    const int64_t farthest = INT64_MAX / NS_PER_SECOND - 1;
    if (time && (time->seconds > farthest || time->seconds < -farthest || time->nanos < 0 ||
                 time->nanos >= NS_PER_SECOND))
        return pd_fail(err, PD_INVALID_ARGUMENT, "modify_time must be a time from 1678 to 2261");
    return 0;
}

void metadata_apply(const VolumeFileMetadata *metadata, struct inode *inode)
{
    if (!metadata)
        return;
    if (metadata->mode && !S_ISLNK(inode->mode))
        inode->mode = (inode->mode & S_IFMT) | metadata->mode->value;
    if (metadata->uid)
        inode->uid = metadata->uid->value;
    if (metadata->gid)
        inode->gid = metadata->gid->value;
    if (metadata->modify_time)
        inode->modify_ns =
            metadata->modify_time->seconds * NS_PER_SECOND + metadata->modify_time->nanos;
}

int destination_clear(struct fs *fs, const struct destination *destination, pd_error *err)
{
    if (!destination->exists)
        return 0;
    if (S_ISDIR(destination->inode.mode))
        return fs_refuse(fs, EISDIR, err);
    return tree_remove(fs, destination->place, REMOVE_FILE, NULL, &(struct inode){0}, err);
}
