#include "cli/template/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/frame/output.h"
#include "common/base/file.h"

enum { BLOCK_SIZE = 65536 };

typedef struct archive archive;
typedef struct archive_entry archive_entry;
PD_DEFINE_CLEANUP(archive_entry, archive_entry_free)

struct packing {
    archive *tar;
    int root;
    const ignore_rules *rules;
    pd_arena names;
    pd_buffer pending; /* paths, the next one last */
    size_t count;
};

static void packing_done(struct packing *packing)
{
    archive_free(packing->tar);
    pd_close(&packing->root);
    pd_arena_done(&packing->names);
    pd_buffer_done(&packing->pending);
}

static int fail_writing(const struct packing *packing, pd_error *err)
{
    return pd_fail_errno(err, archive_errno(packing->tar),
                         "cannot write the context to a temporary file; see TMPDIR");
}

static int add_contents(const struct packing *packing, const char *path, off_t size, pd_error *err)
{
    pd_autoclose int fd = openat(packing->root, path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    char block[BLOCK_SIZE];
    while (size > 0) {
        ssize_t count = fd < 0 ? -1 : read(fd, block, (size_t)PD_MIN(size, BLOCK_SIZE));
        if (count < 0)
            return pd_fail_errno(err, errno, "cannot read %s", path);
        if (count == 0)
            return pd_fail(err, PD_ABORTED, "%s shrank while it was read", path);
        if (archive_write_data(packing->tar, block, (size_t)count) != count)
            return fail_writing(packing, err);
        size -= count;
    }
    return 0;
}

static int add_entry(struct packing *packing, const char *path, const struct stat *status,
                     pd_error *err)
{
    if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode) && !S_ISLNK(status->st_mode))
        return 0;
    pd_auto(archive_entry) archive_entry *entry = archive_entry_new();
    off_t size = S_ISREG(status->st_mode) ? status->st_size : 0;
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, status->st_mode);
    archive_entry_set_mtime(entry, status->st_mtime, 0);
    archive_entry_set_size(entry, size);
    if (S_ISLNK(status->st_mode)) {
        char target[PATH_MAX] = "";
        if (readlinkat(packing->root, path, target, sizeof target - 1) < 0)
            return pd_fail_errno(err, errno, "cannot read %s", path);
        archive_entry_copy_symlink(entry, target);
    }
    if (archive_write_header(packing->tar, entry) != ARCHIVE_OK)
        return fail_writing(packing, err);
    cli_meter("Packing the context: %zu files", ++packing->count);
    return size > 0 ? add_contents(packing, path, size, err) : 0;
}

static int enter(struct packing *packing, const char *path, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    char **names = pd_directory_list(packing->root, *path ? path : ".", &arena, &count, err);
    while (names && count > 0) {
        char *child =
            pd_arena_format(&packing->names, "%s%s%s", path, *path ? "/" : "", names[--count]);
        pd_buffer_append(&packing->pending, &child, sizeof child);
    }
    return names ? 0 : -1;
}

static int visit_next(struct packing *packing, pd_error *err)
{
    const char *path;
    size_t left = packing->pending.length - sizeof path;
    memcpy(&path, packing->pending.data + left, sizeof path);
    pd_buffer_truncate(&packing->pending, left);
    struct stat status;
    bool is_known = fstatat(packing->root, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
    int errnum = errno;
    if (ignore_excludes(packing->rules, path)) {
        /* One that cannot be read may be excluded for just that reason. */
        if (is_known && S_ISDIR(status.st_mode) && packing->rules->has_exceptions)
            enter(packing, path, NULL);
        return 0;
    }
    if (!is_known)
        return pd_fail_errno(err, errnum, "cannot read %s", path);
    if (add_entry(packing, path, &status, err) < 0)
        return -1;
    return S_ISDIR(status.st_mode) ? enter(packing, path, err) : 0;
}

int pack_context(const char *folder, const ignore_rules *rules, int fd, pd_error *err)
{
    pd_cleanup(packing_done) struct packing packing = {archive_write_new(), -1, rules};
    packing.root = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (packing.root < 0)
        return pd_fail_errno(err, errno, "cannot read the folder %s", folder);
    /* GNU's format takes names as bytes, whatever their encoding. */
    archive_write_set_format_gnutar(packing.tar);
    archive_write_add_filter_zstd(packing.tar);
    archive_write_set_bytes_in_last_block(packing.tar, 1);
    if (archive_write_open_fd(packing.tar, fd) != ARCHIVE_OK)
        return fail_writing(&packing, err);
    int result = enter(&packing, "", err);
    while (result == 0 && packing.pending.length > 0)
        result = visit_next(&packing, err);
    cli_meter_clear();
    if (result < 0)
        return pd_wrap(err, "the context %s", folder);
    return archive_write_close(packing.tar) == ARCHIVE_OK ? 0 : fail_writing(&packing, err);
}
