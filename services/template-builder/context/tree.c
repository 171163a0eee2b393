#include "services/template-builder/context/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct tree {
    pd_arena arena;
    pd_map entries;
    const struct entry **sorted; /* once it is sealed */
    int spool;
    uint64_t size;
    size_t added;      /* entries, with those that were replaced */
    size_t name_bytes; /* of paths, links and attributes */

    struct entry *last;
    struct content *open; /* what the last entry's data goes into, if it takes any */
    crypto_hash_sha256_state hash;
};

tree *tree_new(const char *scratch, pd_error *err)
{
    int spool = open(scratch, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (spool < 0) {
        pd_error_set(err, PD_INTERNAL, "", "cannot make a file in %s: %m", scratch);
        return NULL;
    }
    tree *self = pd_new(tree);
    self->spool = spool;
    struct entry *root = pd_arena_new(&self->arena, struct entry);
    *root = (struct entry){"", S_IFDIR | 0755, .implied = true};
    pd_map_put(&self->entries, root->path, root);
    return self;
}

void tree_free(tree *self)
{
    if (!self)
        return;
    pd_close(&self->spool);
    free(self->sorted);
    pd_map_done(&self->entries, NULL);
    pd_arena_done(&self->arena);
    free(self);
}

static int charge(tree *self, size_t entries, size_t name_bytes, pd_error *err)
{
    self->added += entries;
    self->name_bytes += name_bytes;
    if (self->added > TREE_MAX_ENTRIES)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "it has more than %d files", TREE_MAX_ENTRIES);
    if (self->name_bytes > TREE_MAX_NAMES_MIB * PD_MIB)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "its names and attributes exceed %d MiB",
                       TREE_MAX_NAMES_MIB);
    return 0;
}

static int clean_path(const char *path, char clean[PATH_MAX], pd_error *err)
{
    size_t used = 0;
    for (const char *name = path; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");
        if (length == 2 && memcmp(name, "..", 2) == 0)
            return pd_fail(err, PD_INVALID_ARGUMENT, "'%.300s' may lead outside: it has '..'",
                           path);
        if (length > NAME_MAX || used + length + 2 > PATH_MAX)
            return pd_fail(err, PD_INVALID_ARGUMENT, "the name '%.100s...' is too long", path);
        if (length > 1 || *name != '.') {
            clean[used++] = '/';
            memcpy(clean + used, name, length);
            used += length;
        }
        name += length;
    }
    clean[used] = '\0';
    return 0;
}

static int put(tree *self, const char *path, const struct entry *entry, pd_error *err)
{
    if (charge(self, 1, strlen(path) + (entry->link ? strlen(entry->link) : 0), err) < 0)
        return -1;
    struct entry *copy = pd_arena_new(&self->arena, struct entry);
    *copy = *entry;
    copy->path = pd_arena_strdup(&self->arena, path);
    copy->link = entry->link ? pd_arena_strdup(&self->arena, entry->link) : NULL;
    pd_map_put(&self->entries, path, copy);
    self->last = copy;
    return 0;
}

/* `path` is not the root's, and is the same afterwards. */
static int make_parents(tree *self, char *path, int64_t modify_seconds, pd_error *err)
{
    size_t length = strlen(path);
    const struct entry *parent = NULL;
    while (!parent) {
        *strrchr(path, '/') = '\0';
        parent = tree_find(self, path);
    }
    const struct entry implied = {
        .mode = S_IFDIR | 0755, .modify_seconds = modify_seconds, .implied = true};
    for (size_t at = strlen(path); at < length; at = strlen(path)) {
        path[at] = '/';
        if (strlen(path) < length && S_ISDIR(parent->mode) && put(self, path, &implied, err) < 0)
            return -1;
    }
    if (S_ISDIR(parent->mode))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT, "'%.300s' goes through '%.300s', which is %s",
                   path + 1, parent->path + 1, S_ISLNK(parent->mode) ? "a link" : "no directory");
}

static void close_content(tree *self)
{
    if (self->open)
        crypto_hash_sha256_final(&self->hash, self->open->digest);
    self->open = NULL;
}

static int add_hard_link(tree *self, const char *path, const char *target, pd_error *err)
{
    char clean[PATH_MAX];
    const struct entry *file = clean_path(target, clean, NULL) == 0 ? tree_find(self, clean) : NULL;
    if (!file || S_ISDIR(file->mode))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.300s' is a hard link to '%.300s', which is no earlier file in it",
                       path + 1, target);
    return put(self, path, file, err);
}

static bool is_well_formed(const struct entry *entry)
{
    mode_t mode = entry->mode;
    if (S_ISLNK(mode))
        return entry->link && *entry->link && strlen(entry->link) < PATH_MAX;
    return S_ISREG(mode) ||
           (!entry->link && (S_ISDIR(mode) || S_ISFIFO(mode) || S_ISCHR(mode) || S_ISBLK(mode)));
}

int tree_add(tree *self, const struct entry *entry, pd_error *err)
{
    close_content(self);
    char path[PATH_MAX];
    if (clean_path(entry->path, path, err) < 0)
        return -1;
    if (!is_well_formed(entry))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.300s' is no valid kind of file", entry->path);
    const struct entry *earlier = tree_find(self, path);
    if (earlier && S_ISDIR(earlier->mode) && !S_ISDIR(entry->mode))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.300s' is both a directory and not one",
                       entry->path);
    if (*path && make_parents(self, path, entry->modify_seconds, err) < 0)
        return -1;
    if (S_ISREG(entry->mode) && entry->link)
        return add_hard_link(self, path, entry->link, err);
    if (put(self, path, entry, err) < 0)
        return -1;
    if (S_ISREG(entry->mode)) {
        self->last->content = self->open = pd_arena_new(&self->arena, struct content);
        self->open->offset = self->size;
        crypto_hash_sha256_init(&self->hash);
    }
    return 0;
}

int tree_add_attribute(tree *self, const char *name, const void *value, size_t size, pd_error *err)
{
    if (charge(self, 0, sizeof(struct attribute) + strlen(name) + size, err) < 0)
        return -1;
    struct attribute *attribute = pd_arena_new(&self->arena, struct attribute);
    *attribute = (struct attribute){self->last->attributes, pd_arena_strdup(&self->arena, name),
                                    pd_arena_copy(&self->arena, value, size), size};
    self->last->attributes = attribute;
    return 0;
}

int tree_check_room(const tree *self, uint64_t size, pd_error *err)
{
    if (size <= TREE_MAX_BYTES - self->size)
        return 0;
    return pd_fail(err, PD_RESOURCE_EXHAUSTED, "it unpacks to more than %d GiB",
                   (int)(TREE_MAX_BYTES >> 30));
}

int tree_add_data(tree *self, const void *data, size_t size, pd_error *err)
{
    if (size == 0)
        return 0;
    if (!self->open)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it has contents for something that is no file");
    if (tree_check_room(self, size, err) < 0)
        return -1;
    crypto_hash_sha256_update(&self->hash, data, size);
    /* Zeros stay a hole, as they cost next to nothing to upload. */
    const uint8_t *bytes = data;
    bool is_zero = bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
    for (size_t done = 0; !is_zero && done < size;) {
        ssize_t count = pwrite(self->spool, bytes + done, size - done, (off_t)(self->size + done));
        if (count < 0)
            return pd_fail_errno(err, errno, "the builder cannot keep it");
        done += (size_t)count;
    }
    self->size += size;
    self->open->size += size;
    return 0;
}

void tree_seal(tree *self)
{
    close_content(self);
    self->sorted = (const struct entry **)pd_map_values(&self->entries);
}

const struct entry *tree_find(const tree *self, const char *path)
{
    return pd_map_get(&self->entries, path);
}

/* The place of the first entry that does not sort before the directory's path and `last`. */
static size_t search(const tree *self, const struct entry *directory, char last)
{
    pd_autofree char *bound = pd_format("%s%c", directory->path, last);
    size_t low = 0;
    for (size_t high = self->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(self->sorted[middle]->path, bound) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct entries tree_below(const tree *self, const struct entry *directory)
{
    size_t first = search(self, directory, '/');
    return (struct entries){self->sorted + first, search(self, directory, '/' + 1) - first};
}

int tree_read(const tree *self, const struct content *content, uint64_t offset, void *data,
              size_t size, pd_error *err)
{
    pd_assert(offset + size <= content->size);
    ssize_t count = pread(self->spool, data, size, (off_t)(content->offset + offset));
    if (count < 0)
        return pd_fail_errno(err, errno, "the builder cannot read its own copy");
    /* A hole at the end was never written. */
    memset((uint8_t *)data + count, 0, size - (size_t)count);
    return 0;
}
