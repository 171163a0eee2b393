#include "cli/copy/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/frame/output.h"

enum { BLOCK_SIZE = 65536 };

typedef struct archive archive;
typedef struct archive_entry archive_entry;
PD_DEFINE_CLEANUP(archive, archive_free)

static int fail_archive(archive *a, const char *what, const char *name, pd_error *err)
{
    const char *cause = archive_error_string(a);
    int errnum = archive_errno(a);
    /* libarchive's own faults have the numbers -1, EILSEQ and EINVAL. */
    bool from_system = errnum > 0 && errnum != EILSEQ && errnum != EINVAL;
    return pd_fail(err, PD_ABORTED, "cannot %s %s: %s%s%s", what, name, cause ? cause : "it failed",
                   from_system ? ": " : "", from_system ? strerror(errnum) : "");
}

static bool is_carried(archive_entry *entry)
{
    mode_t type = archive_entry_filetype(entry);
    if (type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK ||
        (type == 0 && archive_entry_hardlink(entry)))
        return true;
    cli_progress("paddock: left out %s, which is a device, pipe or socket",
                 archive_entry_pathname(entry));
    return false;
}

static int copy_entry(archive *from, archive *to, archive_entry *entry, pd_error *err)
{
    pd_autofree char *name = pd_strdup(archive_entry_pathname(entry));
    if (archive_write_header(to, entry) != ARCHIVE_OK)
        return fail_archive(to, "write", name, err);
    char block[BLOCK_SIZE];
    for (int64_t left = archive_entry_size(entry); left > 0;) {
        la_ssize_t count = archive_read_data(from, block, PD_MIN(sizeof block, (uint64_t)left));
        if (count < 0)
            return fail_archive(from, "read", name, err);
        if (count == 0)
            break;
        if (archive_write_data(to, block, (size_t)count) != count)
            return fail_archive(to, "write", name, err);
        left -= count;
    }
    return archive_write_finish_entry(to) == ARCHIVE_OK ? 0 : fail_archive(to, "write", name, err);
}

int tar_pack(const char *folder, bool with_top, int fd, pd_error *err)
{
    pd_auto(archive) archive *disk = archive_read_disk_new();
    pd_auto(archive) archive *tar = archive_write_new();
    pd_autofree char *top = pd_format("%s/.", folder);
    archive_read_disk_set_symlink_physical(disk);
    archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL |
                                             ARCHIVE_READDISK_NO_FFLAGS |
                                             ARCHIVE_READDISK_NO_SPARSE);
    /* GNU's format takes names as bytes, whatever their encoding. */
    archive_write_set_format_gnutar(tar);
    archive_write_set_bytes_per_block(tar, BLOCK_SIZE);
    archive_write_set_bytes_in_last_block(tar, 1);
    if (archive_write_open_fd(tar, fd) != ARCHIVE_OK)
        return fail_archive(tar, "send", folder, err);
    if (archive_read_disk_open(disk, top) != ARCHIVE_OK)
        return fail_archive(disk, "read", folder, err);

    archive_entry *entry;
    for (int result; (result = archive_read_next_header(disk, &entry)) != ARCHIVE_EOF;) {
        if (result != ARCHIVE_OK)
            return fail_archive(disk, "read", folder, err);
        archive_read_disk_descend(disk);
        pd_autofree char *name = pd_strdup(archive_entry_pathname(entry) + strlen(folder) + 1);
        archive_entry_copy_pathname(entry, name);
        if ((with_top || name[1]) && is_carried(entry) && copy_entry(disk, tar, entry, err) < 0)
            return -1;
    }
    return archive_write_close(tar) == ARCHIVE_OK ? 0 : fail_archive(tar, "send", folder, err);
}

static bool names_top(const char *path)
{
    return path[strspn(path, "./")] == '\0' && path[0] != '/' && !strstr(path, "..");
}

static int unpack_here(bool with_top, int fd, pd_error *err)
{
    pd_auto(archive) archive *tar = archive_read_new();
    pd_auto(archive) archive *disk = archive_write_disk_new();
    archive_read_support_format_tar(tar);
    archive_write_disk_set_options(
        disk, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                  ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS | ARCHIVE_EXTRACT_SECURE_SYMLINKS);
    if (archive_read_open_fd(tar, fd, BLOCK_SIZE) != ARCHIVE_OK)
        return fail_archive(tar, "read", "the sandbox's archive", err);

    archive_entry *entry;
    for (int result; (result = archive_read_next_header(tar, &entry)) != ARCHIVE_EOF;) {
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return fail_archive(tar, "read", "the sandbox's archive", err);
        const char *name = archive_entry_pathname(entry);
        if (!name)
            return pd_fail(err, PD_ABORTED, "the sandbox's archive has an entry without a name");
        if (names_top(name) && !(with_top && archive_entry_filetype(entry) == AE_IFDIR))
            continue;
        /* libarchive would apply its mode to what it links to, even through a symbolic link. */
        if (archive_entry_hardlink(entry) && archive_entry_size(entry) != 0)
            return pd_fail(err, PD_ABORTED,
                           "the sandbox's archive has a hard link with contents: %s", name);
        archive_entry_set_perm(entry, archive_entry_perm(entry) & ACCESSPERMS);
        if (is_carried(entry) && copy_entry(tar, disk, entry, err) < 0)
            return -1;
    }
    if (archive_write_close(disk) != ARCHIVE_OK)
        return fail_archive(disk, "finish", "the folder", err);
    /* The sender may pad the archive, and would take a closed pipe for a failure. */
    for (char padding[PIPE_BUF]; read(fd, padding, sizeof padding) > 0;)
        continue;
    return 0;
}

int tar_unpack(const char *folder, bool with_top, int fd, pd_error *err)
{
    /* libarchive's checks are relative to the working directory. */
    pd_autoclose int previous = open(".", O_PATH | O_CLOEXEC);
    pd_autoclose int inside = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (inside < 0 || fchdir(inside) < 0)
        return pd_fail_errno(err, errno, "cannot enter %s, which must be a folder and no link",
                             folder);
    int result = unpack_here(with_top, fd, err);
    if (previous >= 0 && fchdir(previous) < 0)
        return pd_fail_errno(err, errno, "cannot return to the working directory");
    return result;
}
