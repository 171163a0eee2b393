#include "services/host-worker/helper/shelf.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

/* Its lines: FORMAT, the version, and for each file its path, size and time. It is written last,
 * and its own time is that of the last put. */
#define LIST "contents"
#define FORMAT "paddock-vmm 1"
#define DRAFT ".new"

enum { MAX_LIST_SIZE = 64 * 1024, COPY_STEP = 1 << 30 };

static char *folder_of(const shelf *self, pd_vmm_version version)
{
    return pd_format("%s/%s-%u.%u", self->folder, pd_vmm_kind_name(self->kind), version.major,
                     version.minor);
}

static int write_list(const vmm_copy *vmm, pd_buffer *list, pd_error *err)
{
    pd_buffer_printf(list, FORMAT "\n%u.%u.%u\n", vmm->version.major, vmm->version.minor,
                     vmm->version.patch);
    for (const pd_root_file *file = vmm->files.first; file; file = file->next) {
        struct stat status;
        if (stat(file->source, &status) < 0)
            return pd_fail_errno(err, errno, "cannot find %s", file->source);
        pd_buffer_printf(list, "%s %jd %jd\n", file->target, (intmax_t)status.st_size,
                         (intmax_t)status.st_mtime);
    }
    return 0;
}

static int copy_file(const pd_root_file *file, const char *folder, pd_error *err)
{
    pd_autofree char *path = pd_format("%s%s", folder, file->target);
    pd_autofree char *parent = pd_strdup(path);
    if (pd_directory_make(dirname(parent), 0700, err) < 0)
        return -1;
    pd_autoclose int from = open(file->source, O_RDONLY | O_CLOEXEC);
    pd_autoclose int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
    ssize_t count = -1;
    while (from >= 0 && to >= 0 && (count = sendfile(to, from, NULL, COPY_STEP)) > 0)
        continue;
    if (count < 0 || fsync(to) < 0)
        return pd_fail_errno(err, errno, "cannot copy %s to %s", file->source, path);
    return 0;
}

static int draw_up(const char *draft, const vmm_copy *vmm, const pd_buffer *list, pd_error *err)
{
    if (pd_tree_remove(AT_FDCWD, draft, err) < 0)
        return -1;
    for (const pd_root_file *file = vmm->files.first; file; file = file->next)
        if (copy_file(file, draft, err) < 0)
            return -1;
    pd_autofree char *path = pd_format("%s/" LIST, draft);
    return pd_file_replace(AT_FDCWD, path, list->data, list->length, 0600, true, err);
}

int shelf_put(const shelf *self, const vmm_copy *installed, pd_error *err)
{
    pd_autofree char *folder = folder_of(self, installed->version);
    pd_autofree char *list_path = pd_format("%s/" LIST, folder);
    pd_autofree char *draft = pd_format("%s/" DRAFT, self->folder);
    pd_autobuffer pd_buffer wanted = {0}, found = {0};
    if (write_list(installed, &wanted, err) < 0)
        return -1;
    if (pd_file_read(AT_FDCWD, list_path, MAX_LIST_SIZE, &found, NULL) == 0 &&
        pd_text_equal(pd_buffer_text(&found), pd_buffer_text(&wanted))) {
        utimensat(AT_FDCWD, list_path, NULL, 0);
        return 0;
    }
    if (draw_up(draft, installed, &wanted, err) < 0 || pd_tree_remove(AT_FDCWD, folder, err) < 0) {
        pd_tree_remove(AT_FDCWD, draft, NULL);
        return -1;
    }
    return rename(draft, folder) < 0 ? pd_fail_errno(err, errno, "cannot rename %s", draft) : 0;
}

static int read_copy(const char *folder, pd_arena *arena, vmm_copy *vmm, pd_error *err)
{
    *vmm = (vmm_copy){.files = {arena}};
    char **lines =
        pd_file_read_lines(pd_arena_format(arena, "%s/" LIST, folder), MAX_LIST_SIZE, arena, err);
    if (!lines)
        return -1;
    if (!pd_text_equal(lines[0], FORMAT) || !lines[1] ||
        !pd_vmm_version_parse(lines[1], &vmm->version))
        return pd_fail(err, PD_DATA_LOSS, "its " LIST " is in a format that is not known");
    for (char **line = lines + 2; *line; line++) {
        const char *target = strsep(line, " ");
        const char *source = pd_arena_format(arena, "%s%s", folder, target);
        struct stat status;
        if (!*target)
            continue;
        if (!*line || stat(source, &status) < 0 || status.st_size != strtoll(*line, NULL, 10))
            return pd_fail(err, PD_DATA_LOSS, "%s is missing or cut short", target);
        pd_root_files_add(&vmm->files, source, target);
    }
    return 0;
}

typedef struct entry {
    const char *folder;
    struct timespec put_time;
} entry;

static int compare_entries(const void *first, const void *second)
{
    struct timespec a = ((const entry *)first)->put_time, b = ((const entry *)second)->put_time;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? 1 : -1;
    return (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

static entry *list_others(const shelf *self, pd_vmm_version installed, pd_arena *arena,
                          size_t *count)
{
    pd_autofree char *own = folder_of(self, installed);
    size_t name_count = 0;
    char **names = pd_directory_list(AT_FDCWD, self->folder, arena, &name_count, NULL);
    entry *entries = pd_arena_array(arena, name_count + 1, sizeof *entries);
    *count = 0;
    for (size_t i = 0; i < name_count; i++) {
        const char *folder = pd_arena_format(arena, "%s/%s", self->folder, names[i]);
        struct stat list = {0};
        stat(pd_arena_format(arena, "%s/" LIST, folder), &list);
        if (pd_text_after(names[i], pd_vmm_kind_name(self->kind)) && !pd_text_equal(folder, own))
            entries[(*count)++] = (entry){folder, list.st_mtim};
    }
    qsort(entries, *count, sizeof *entries, compare_entries);
    return entries;
}

size_t shelf_take(const shelf *self, pd_vmm_version installed, size_t limit, pd_arena *arena,
                  vmm_copy *others)
{
    size_t count, taken = 0;
    const entry *entries = list_others(self, installed, arena, &count);
    for (const entry *each = entries; each < entries + count; each++) {
        pd_error err;
        if (taken == limit) {
            pd_log_info("removing %s, which is beyond runtime.kept_vmms", each->folder);
            pd_tree_remove(AT_FDCWD, each->folder, NULL);
        } else if (read_copy(each->folder, arena, &others[taken], &err) == 0) {
            taken++;
        } else {
            pd_log_warn("cannot use the VMM in %s: %s", each->folder, err.message);
        }
    }
    return taken;
}
