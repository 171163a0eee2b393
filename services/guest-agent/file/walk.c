#include "services/guest-agent/file/walk.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "services/guest-agent/file/actor.h"

struct walk_level {
    struct walk_level *parent;
    struct dirent **entries;
    size_t count;
    size_t next;
    size_t path_length;
};

static int is_named(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Is -1 with errno set if the directory cannot be read. */
static int push(struct walk *walk, const char *directory)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_named, compare_names);
    if (count < 0)
        return -1;
    struct walk_level *level = pd_new(struct walk_level);
    *level = (struct walk_level){walk->level, entries, (size_t)count, 0, walk->path.length};
    walk->level = level;
    walk->depth++;
    return 0;
}

static void pop(struct walk *walk)
{
    pd_autofree struct walk_level *level = walk->level;
    for (size_t i = 0; i < level->count; i++)
        free(level->entries[i]);
    free(level->entries);
    walk->level = level->parent;
    walk->depth--;
}

int walk_begin(struct walk *walk, const char *root, pd_error *err)
{
    pd_buffer_append_text(&walk->path, strcmp(root, "/") == 0 ? "" : root);
    return push(walk, root) < 0 ? file_fail(err, errno, "list", root) : 0;
}

int walk_enter(struct walk *walk, pd_error *err)
{
    const char *path = pd_buffer_text(&walk->path);
    if (push(walk, path) == 0 || errno == ENOENT || errno == ENOTDIR || errno == ESRCH ||
        errno == EACCES || errno == EPERM)
        return 0;
    return file_fail(err, errno, "list", path);
}

const char *walk_next(struct walk *walk)
{
    while (walk->level && walk->level->next == walk->level->count)
        pop(walk);
    if (!walk->level)
        return NULL;
    const struct dirent *entry = walk->level->entries[walk->level->next++];
    pd_buffer_truncate(&walk->path, walk->level->path_length);
    pd_buffer_append_text(&walk->path, "/");
    pd_buffer_append_text(&walk->path, entry->d_name);
    const char *path = pd_buffer_text(&walk->path);
    struct stat status;
    walk->is_directory =
        entry->d_type == DT_DIR ||
        (entry->d_type == DT_UNKNOWN && lstat(path, &status) == 0 && S_ISDIR(status.st_mode));
    return path;
}

void walk_done(struct walk *walk)
{
    while (walk->level)
        pop(walk);
    pd_buffer_done(&walk->path);
}
