#include "common/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/base/user_text.h"

enum { READ_STEP = 4096, MAX_TREE_DEPTH = 256 };

PD_DEFINE_CLEANUP(DIR, closedir)

int pd_write_all(int fd, const void *data, size_t length, pd_error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)data + done, length - done);
        if (count < 0 && errno != EINTR)
            return pd_fail_errno(err, errno, "cannot write");
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

int pd_file_read(int dir, const char *path, size_t limit, pd_buffer *out, pd_error *err)
{
    pd_autoclose int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pd_fail_errno(err, errno, "cannot open %s", path);
    for (size_t total = 0; total <= limit;) {
        ssize_t count = read(fd, pd_buffer_reserve(out, READ_STEP), READ_STEP);
        if (count == 0)
            return 0;
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return pd_fail_errno(err, errno, "cannot read %s", path);
        pd_buffer_commit(out, (size_t)count);
        total += (size_t)count;
    }
    return pd_fail(err, PD_INVALID_ARGUMENT, "%s is larger than the limit of %zu bytes", path,
                   limit);
}

char **pd_file_read_lines(const char *path, size_t limit, pd_arena *arena, pd_error *err)
{
    pd_autobuffer pd_buffer contents = {0};
    if (pd_file_read(AT_FDCWD, path, limit, &contents, err) < 0)
        return NULL;
    char *rest = pd_text_of_file(pd_buffer_text(&contents), contents.length, arena, err);
    if (!rest) {
        pd_error_prefix(err, "%s", path);
        return NULL;
    }
    size_t count = 1;
    for (const char *at = rest; *at; at++)
        count += *at == '\n';
    char **lines = pd_arena_array(arena, count + 1, sizeof *lines);
    for (size_t i = 0; rest; i++)
        lines[i] = pd_trimmed(strsep(&rest, "\n"), arena);
    return lines;
}

static int sync_parent(int dir, const char *path, pd_error *err)
{
    pd_autofree char *copy = pd_strdup(path);
    pd_autoclose int parent = openat(dir, dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || fsync(parent) < 0)
        return pd_fail_errno(err, errno, "cannot sync the directory of %s", path);
    return 0;
}

int pd_file_replace(int dir, const char *path, const void *data, size_t length, mode_t mode,
                    bool durable, pd_error *err)
{
    char suffix[PD_ID_SIZE];
    pd_random_id(suffix);
    pd_autofree char *temporary = pd_format("%s.%s.tmp", path, suffix);
    pd_autoclose int fd = openat(dir, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return pd_fail_errno(err, errno, "cannot create %s", path);
    if (pd_write_all(fd, data, length, NULL) < 0 || fchmod(fd, mode) < 0 ||
        (durable && fsync(fd) < 0) || renameat(dir, temporary, dir, path) < 0) {
        int cause = errno;
        unlinkat(dir, temporary, 0);
        return pd_fail_errno(err, cause, "cannot write %s", path);
    }
    return durable ? sync_parent(dir, path, err) : 0;
}

int pd_file_put(int dir, const char *path, const char *text, pd_error *err)
{
    pd_autoclose int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || pd_write_all(fd, text, strlen(text), NULL) < 0)
        return pd_fail_errno(err, errno, "cannot write '%s' to %s", text, path);
    return 0;
}

int pd_directory_make(const char *path, mode_t mode, pd_error *err)
{
    pd_autofree char *partial = pd_strdup(path);
    for (char *end = partial; *end;) {
        end = strchrnul(end + 1, '/');
        char saved = *end;
        *end = '\0';
        if (mkdir(partial, saved ? 0755 : mode) < 0 && errno != EEXIST)
            return pd_fail_errno(err, errno, "cannot make the directory %s", partial);
        *end = saved;
    }
    return 0;
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

char **pd_directory_list(int dir, const char *path, pd_arena *arena, size_t *count, pd_error *err)
{
    pd_autofree struct dirent **entries = NULL;
    int found = scandirat(dir, path, &entries, is_child, alphasort);
    if (found < 0) {
        pd_error_set_errno(err, errno, "cannot list %s", path);
        return NULL;
    }
    *count = (size_t)found;
    char **names = pd_arena_array(arena, *count + 1, sizeof *names);
    for (size_t i = 0; i < *count; i++) {
        names[i] = pd_arena_strdup(arena, entries[i]->d_name);
        free(entries[i]);
    }
    return names;
}

static int remove_below(int dir, const char *path, unsigned depth, pd_error *err)
{
    if (unlinkat(dir, path, 0) == 0 || errno == ENOENT)
        return 0;
    /* A mount point answers EBUSY here, before anything below it is touched. */
    if (errno == EISDIR && unlinkat(dir, path, AT_REMOVEDIR) == 0)
        return 0;
    if (errno != ENOTEMPTY)
        return pd_fail_errno(err, errno, "cannot remove %s", path);
    if (depth == MAX_TREE_DEPTH)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "cannot remove a tree deeper than %d levels",
                       MAX_TREE_DEPTH);

    pd_autoclose int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    pd_auto(DIR) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return pd_fail_errno(err, errno, "cannot list %s", path);
    pd_take_fd(&fd);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_child(entry) && remove_below(dirfd(listing), entry->d_name, depth + 1, err) < 0)
            return -1;
    if (unlinkat(dir, path, AT_REMOVEDIR) < 0)
        return pd_fail_errno(err, errno, "cannot remove %s", path);
    return 0;
}

int pd_tree_remove(int dir, const char *path, pd_error *err)
{
    return remove_below(dir, path, 0, err);
}

size_t pd_raise_file_limit(void)
{
    struct rlimit limit;
    pd_assert(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    bool raised = setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    return raised ? limit.rlim_max : limit.rlim_cur;
}

char *pd_sibling_program(const char *name)
{
    /* Not realpath: it fails once a rebuild or an upgrade has replaced the running program. */
    char self[PATH_MAX] = "";
    pd_assert(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    return pd_format("%s/%s", dirname(self), name);
}
