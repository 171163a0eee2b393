/* A tree of files from a hostile source: a build context, an archive in one, or a stage's sandbox.
 *
 * Its names exist only in memory, and all contents lie in one nameless file. So no path or link in
 * it ever meets this machine's file system. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/map.h"

#define TREE_MAX_BYTES ((uint64_t)10 << 30)
enum { TREE_MAX_ENTRIES = 500000, TREE_MAX_NAMES_MIB = 64, DIGEST_SIZE = 32 };

/* Hard links share one. */
struct content {
    uint64_t offset;
    uint64_t size;
    uint8_t digest[DIGEST_SIZE];
};

struct attribute {
    struct attribute *next;
    const char *name;
    const void *value;
    size_t size;
};

struct entry {
    const char *path; /* "/a/b"; empty for the root */
    uint32_t mode;    /* st_mode */
    uint32_t uid;
    uint32_t gid;
    int64_t modify_seconds;
    uint64_t device;
    const char *link;              /* a symbolic link's text, or else NULL */
    const struct content *content; /* a regular file's */
    struct attribute *attributes;
    bool implied; /* a directory that was only named by what it holds */
};

typedef struct tree tree;

/* `scratch` is a folder for the nameless file. NULL on failure. */
tree *tree_new(const char *scratch, pd_error *err);
void tree_free(tree *self);
PD_DEFINE_CLEANUP(tree, tree_free)

/* Copies in an entry, in place of any with its path, and makes its parents. A path with `..`, or
 * through a link, is refused. A regular file's `link` names an earlier file that it is the same as.
 */
int tree_add(tree *self, const struct entry *entry, pd_error *err);
/* These two add to the last entry. */
int tree_add_attribute(tree *self, const char *name, const void *value, size_t size, pd_error *err);
int tree_add_data(tree *self, const void *data, size_t size, pd_error *err);
/* Fails if `size` more bytes would be too many. */
int tree_check_room(const tree *self, uint64_t size, pd_error *err);
/* After this it can be read, and no longer be added to. */
void tree_seal(tree *self);

const struct entry *tree_find(const tree *self, const char *path);

/* All that is below a directory, each after its parent. */
struct entries {
    const struct entry *const *items;
    size_t count;
};
struct entries tree_below(const tree *self, const struct entry *directory);

int tree_read(const tree *self, const struct content *content, uint64_t offset, void *data,
              size_t size, pd_error *err);
