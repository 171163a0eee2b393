#include "services/template-builder/disk/disk.h"

#include <archive.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "services/template-builder/disk/tar.h"
#include "services/template-builder/disk/tree.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"
/* The other names that begin so are AUFS's bookkeeping, which old layers have. */
#define RESERVED ".wh..wh."

/* Holes cost nothing, so only what ext4 can address limits a sparse file. */
#define MAX_FILE_SIZE (INT64_C(8) << 40)
enum { MAX_MAJOR = 0xfff, MAX_MINOR = 0xfffff, MAX_XATTR_NAME = 255 };

struct disk {
    disk_limits limits;
    uint64_t unpacked;
    filesystem *fs;
    tree *names;
};

disk *disk_new(int fd, disk_limits limits, pd_error *err)
{
    pd_auto(disk) disk *self = pd_new(disk);
    self->limits = limits;
    if (!(self->fs = filesystem_new(fd, limits.bytes, err)) ||
        !(self->names = tree_new(self->fs, limits.entries, err)))
        return NULL;
    return pd_take(self);
}

void disk_free(disk *self)
{
    if (self->names)
        tree_free(self->names);
    if (self->fs)
        filesystem_free(self->fs);
    free(self);
}

static int read_attributes(struct archive_entry *entry, inode_attributes *read, pd_error *err)
{
    uint32_t mode = archive_entry_mode(entry);
    uint64_t uid = (uint64_t)archive_entry_uid(entry), gid = (uint64_t)archive_entry_gid(entry);
    uint64_t major = archive_entry_rdevmajor(entry), minor = archive_entry_rdevminor(entry);
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISCHR(mode) && !S_ISBLK(mode) &&
        !S_ISFIFO(mode))
        return image_invalid(err, "it is of no known type");
    if (uid >= UINT32_MAX || gid >= UINT32_MAX || major > MAX_MAJOR || minor > MAX_MINOR)
        return image_invalid(err, "its owner, group or device number is out of range");
    *read = (inode_attributes){
        .mode = S_ISLNK(mode) ? S_IFLNK | 0777 : mode,
        .uid = (uint32_t)uid,
        .gid = (uint32_t)gid,
        .modified = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)},
        .major = (uint32_t)major,
        .minor = (uint32_t)minor,
    };
    return 0;
}

/* Those that Linux would let root set, but for what belongs to the machine that made the layer. */
static bool keeps_xattr(const char *name, uint32_t mode)
{
    if (strlen(name) > MAX_XATTR_NAME || pd_text_after(name, "trusted.overlay.") ||
        pd_text_equal(name, "security.selinux"))
        return false;
    if (pd_text_equal(name, "system.posix_acl_access"))
        return !S_ISLNK(mode);
    if (pd_text_equal(name, "system.posix_acl_default"))
        return S_ISDIR(mode);
    if (!pd_text_empty(pd_text_after(name, "user.")))
        return S_ISREG(mode) || S_ISDIR(mode);
    return !pd_text_empty(pd_text_after(name, "security.")) ||
           !pd_text_empty(pd_text_after(name, "trusted."));
}

static int write_xattrs(disk *self, ext2_ino_t ino, struct archive_entry *entry, pd_error *err)
{
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (keeps_xattr(name, archive_entry_mode(entry)) &&
            inode_set_xattr(self->fs, ino, name, value, size, err) < 0)
            return -1;
    return 0;
}

static int write_body(disk *self, ext2_ino_t ino, tar_reader *reader, struct archive_entry *entry,
                      pd_error *err)
{
    if (archive_entry_filetype(entry) == AE_IFLNK) {
        const char *target = archive_entry_symlink(entry);
        if (pd_text_empty(target) || strlen(target) > DISK_MAX_PATH)
            return image_invalid(err, "its target is empty, or longer than %d bytes",
                                 DISK_MAX_PATH);
        return inode_write_target(self->fs, ino, target, err);
    }
    if (archive_entry_filetype(entry) != AE_IFREG)
        return 0;
    int64_t size = archive_entry_size(entry);
    if (size < 0 || size > MAX_FILE_SIZE)
        return image_too_large(err, "it is longer than 8 TiB");
    return inode_write_contents(self->fs, ino, (uint64_t)size, tar_read, reader, err);
}

static int add(disk *self, const char *path, tar_reader *reader, struct archive_entry *entry,
               pd_error *err)
{
    if (archive_entry_hardlink(entry)) {
        char target[DISK_MAX_PATH + 1];
        if (tar_clean_path(archive_entry_hardlink(entry), target, err) < 0)
            return -1;
        return tree_link(self->names, path, target, err);
    }
    inode_attributes attributes;
    ext2_ino_t ino;
    if (read_attributes(entry, &attributes, err) < 0 ||
        tree_add(self->names, path, &attributes, &ino, err) < 0 ||
        write_body(self, ino, reader, entry, err) < 0)
        return -1;
    return write_xattrs(self, ino, entry, err);
}

/* `name` is the last part of `path`. */
static int white_out(disk *self, const char *path, const char *name, pd_error *err)
{
    int parent_length = (int)(name - path);
    if (pd_text_equal(name, OPAQUE)) {
        pd_autofree char *parent = pd_strndup(path, (size_t)PD_MAX(parent_length - 1, 0));
        return tree_hide(self->names, parent, true, err);
    }
    const char *hidden = name + strlen(WHITEOUT);
    if (!*hidden || pd_text_equal(hidden, ".") || pd_text_equal(hidden, ".."))
        return image_invalid(err, "it is a whiteout that names no entry");
    pd_autofree char *target = pd_format("%.*s%s", parent_length, path, hidden);
    return tree_hide(self->names, target, false, err);
}

static int apply_entry(disk *self, tar_reader *reader, struct archive_entry *entry, pd_error *err)
{
    char path[DISK_MAX_PATH + 1];
    if (tar_clean_path(archive_entry_pathname(entry), path, err) < 0)
        return -1;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    /* As in Docker, a layer has no say in the root's mode or owner. */
    if (!*path || (pd_text_after(path, RESERVED) && !pd_text_equal(path, OPAQUE)))
        return 0;
    int result = pd_text_after(name, WHITEOUT) ? white_out(self, path, name, err)
                                               : add(self, path, reader, entry, err);
    return result < 0 ? pd_wrap(err, "/%.200s", path) : 0;
}

int disk_apply(disk *self, file_span layer, const digest *diff_id, pd_error *err)
{
    pd_auto(tar_reader) tar_reader *reader =
        tar_open(layer, &self->unpacked, self->limits.bytes, err);
    if (!reader)
        return -1;
    struct archive_entry *entry;
    int more;
    while ((more = tar_next(reader, &entry, err)) > 0)
        if (apply_entry(self, reader, entry, err) < 0)
            return -1;
    digest found;
    if (more < 0 || tar_finish(reader, &found, err) < 0)
        return -1;
    if (!digest_equal(&found, diff_id))
        return image_invalid(err, "unpacked, its digest is %s, and the config says %s", found.text,
                             diff_id->text);
    return tree_end_layer(self->names, err);
}

int disk_finish(disk *self, const char *workdir, pd_error *err)
{
    /* e2fsck wants it. */
    const inode_attributes lost_and_found = {S_IFDIR | 0700};
    if (tree_add(self->names, "lost+found", &lost_and_found, &(ext2_ino_t){0}, err) < 0)
        return -1;
    if (tree_make_directory(self->names, workdir, err) < 0)
        return pd_wrap(err, "its WORKDIR, %.200s", workdir);
    return tree_end_layer(self->names, err) < 0 ? -1 : filesystem_finish(self->fs, err);
}
