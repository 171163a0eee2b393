#include "services/template-builder/context/select.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/reason.h"

enum { MAX_LINKS = 40, MAX_WORK = 20 * TREE_MAX_ENTRIES };

void picks_done(struct picks *picks)
{
    pd_buffer_done(&picks->items);
}

void picks_add(struct picks *picks, struct pick pick)
{
    pd_buffer_append(&picks->items, &pick, sizeof pick);
}

size_t picks_count(const struct picks *picks)
{
    return picks->items.length / sizeof(struct pick);
}

struct pick picks_at(const struct picks *picks, size_t index)
{
    struct pick pick;
    memcpy(&pick, picks->items.data + index * sizeof pick, sizeof pick);
    return pick;
}

static bool has_wildcards(const char *pattern)
{
    return strpbrk(pattern, "*?[");
}

char *path_clean(const char *directory, const char *path, pd_arena *arena)
{
    pd_autofree char *joined = pd_format("%s/%s", *path == '/' ? "" : directory, path);
    char *clean = pd_arena_alloc(arena, strlen(joined) + 2);
    char *end = clean;
    char *rest = joined;
    for (const char *name; (name = strtok_r(rest, "/", &rest));) {
        if (strcmp(name, "..") == 0) {
            while (end > clean && *--end != '/')
                continue;
        } else if (strcmp(name, ".") != 0) {
            *end++ = '/';
            end = stpcpy(end, name);
        }
    }
    if (end == clean)
        *end++ = '/';
    *end = '\0';
    return clean;
}

static const struct entry *parent_of(const tree *from, const struct entry *entry)
{
    const char *slash = strrchr(entry->path, '/');
    pd_autofree char *path = pd_strndup(entry->path, slash ? (size_t)(slash - entry->path) : 0);
    return tree_find(from, path);
}

static const struct entry *child_of(const tree *from, const struct entry *directory,
                                    const char *name)
{
    if (!S_ISDIR(directory->mode))
        return NULL;
    if (strcmp(name, ".") == 0)
        return directory;
    if (strcmp(name, "..") == 0)
        return parent_of(from, directory);
    pd_autofree char *path = pd_format("%s/%s", directory->path, name);
    return tree_find(from, path);
}

/* What a link leads to in the end, or NULL. Any other entry is itself. */
static const struct entry *resolve(const tree *from, const struct entry *entry, size_t *work)
{
    pd_autofree char *path = pd_strdup("");
    char *rest = path;
    for (unsigned links = 0; entry; ++*work) {
        if (S_ISLNK(entry->mode)) {
            if (++links > MAX_LINKS)
                return NULL;
            pd_autofree char *previous = path;
            rest = path = pd_format("%s/%s", entry->link, rest);
            entry = *path == '/' ? tree_find(from, "") : parent_of(from, entry);
        }
        const char *name = strtok_r(rest, "/", &rest);
        if (!name)
            break;
        entry = child_of(from, entry, name);
    }
    return entry;
}

static void add_pick(struct picks *picks, const struct entry *entry)
{
    const char *slash = strrchr(entry->path, '/');
    picks_add(picks, (struct pick){entry, slash ? slash + 1 : ""});
}

static void add_children(const tree *from, const struct entry *directory, const char *pattern,
                         struct picks *found)
{
    if (!has_wildcards(pattern)) {
        const struct entry *child = child_of(from, directory, pattern);
        if (child)
            add_pick(found, child);
        return;
    }
    struct entries below = tree_below(from, directory);
    size_t skipped = strlen(directory->path) + 1;
    found->work += below.count;
    for (size_t i = 0; i < below.count; i++) {
        const char *name = below.items[i]->path + skipped;
        if (!strchr(name, '/') && fnmatch(pattern, name, 0) == 0)
            add_pick(found, below.items[i]);
    }
}

static int check_work(const struct picks *picks, pd_error *err)
{
    if (picks->work <= MAX_WORK && picks_count(picks) <= TREE_MAX_ENTRIES)
        return 0;
    return pd_fail(err, PD_RESOURCE_EXHAUSTED, "the sources match too many files; name fewer");
}

/* Replaces each of `level` with its children that match. */
static int descend(const tree *from, const char *pattern, struct picks *level, pd_error *err)
{
    pd_cleanup(picks_done) struct picks parents = {pd_buffer_take(&level->items)};
    for (size_t i = 0; i < picks_count(&parents); i++) {
        const struct entry *directory = resolve(from, picks_at(&parents, i).entry, &level->work);
        level->work++;
        if (directory)
            add_children(from, directory, pattern, level);
        if (check_work(level, err) < 0)
            return -1;
    }
    return 0;
}

int tree_select(const tree *from, const char *pattern, bool follow, struct picks *picks,
                pd_error *err)
{
    if (strlen(pattern) >= PATH_MAX)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the name '%.100s...' is too long", pattern);
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(picks_done) struct picks level = {.work = picks->work};
    add_pick(&level, tree_find(from, ""));
    char *rest = path_clean("/", pattern, &arena);
    for (const char *name; (name = strtok_r(rest, "/", &rest));)
        if (descend(from, name, &level, err) < 0)
            return -1;
    if (picks_count(&level) == 0 && !has_wildcards(pattern))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_FILE_NOT_FOUND, "it has no '%.300s'",
                              pattern);
    picks->work = level.work;
    for (size_t i = 0; i < picks_count(&level); i++) {
        struct pick pick = picks_at(&level, i);
        const struct entry *target = follow ? resolve(from, pick.entry, &picks->work) : NULL;
        pick.entry = target ? target : pick.entry;
        picks->work += tree_below(from, pick.entry).count;
        picks_add(picks, pick);
        if (check_work(picks, err) < 0)
            return -1;
    }
    return 0;
}
