#include "services/template-builder/disk/tree.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/map.h"
#include "common/base/text.h"

/* As many as Linux follows in one path. */
enum { MAX_LINKS_FOLLOWED = 40 };

typedef struct node {
    struct node *parent;
    pd_map children;
    ext2_ino_t ino;
    uint32_t type;
    uint32_t order; /* entries keep it, so that old ones stay in their blocks */
    uint32_t depth;
    uint32_t layer;  /* the last one that put it, or anything below it, there */
    uint32_t pruned; /* the last one that removed all older entries below it */
    bool changed;    /* its entries are not those on the disk */
    char name[];
} node;

struct tree {
    filesystem *fs;
    node *root;
    uint32_t layer;
    uint64_t entries, max_entries;
};

static const inode_attributes implied_directory = {S_IFDIR | 0755};

static void node_free(void *given)
{
    node *self = given;
    pd_map_done(&self->children, node_free);
    free(self);
}

static int count_entry(tree *self, pd_error *err)
{
    if (++self->entries > self->max_entries)
        return image_too_large(
            err, "the layers have more than %ju entries, the limit that images.max_entries sets",
            (uintmax_t)self->max_entries);
    return 0;
}

static void mark_current(const tree *self, node *at)
{
    for (; at->layer != self->layer; at = at->parent)
        at->layer = self->layer;
}

static int unlink_all(tree *self, const node *top, pd_error *err)
{
    pd_autofree node **children = (node **)pd_map_values(&top->children);
    for (node **child = children; *child; child++)
        if (unlink_all(self, *child, err) < 0)
            return -1;
    return inode_unlink(self->fs, top->ino, err);
}

static int detach(tree *self, node *old, pd_error *err)
{
    int result = unlink_all(self, old, err);
    old->parent->changed = true;
    pd_map_remove(&old->parent->children, old->name);
    node_free(old);
    return result;
}

/* Takes the place of whatever has that name. */
static node *attach(tree *self, node *parent, const char *name, ext2_ino_t ino, uint32_t type,
                    pd_error *err)
{
    size_t length = strlen(name);
    if (length > EXT2_NAME_LEN) {
        (void)image_invalid(err, "a name is longer than %d bytes", EXT2_NAME_LEN);
        return NULL;
    }
    if (parent->depth == DISK_MAX_DEPTH) {
        (void)image_too_large(err, "it lies more than %d directories deep", DISK_MAX_DEPTH);
        return NULL;
    }
    node *old = pd_map_get(&parent->children, name);
    if (count_entry(self, err) < 0 || (old && detach(self, old, err) < 0))
        return NULL;
    node *added = pd_alloc(sizeof *added + length + 1);
    *added = (node){parent,
                    .ino = ino,
                    .type = type,
                    .order = (uint32_t)self->entries,
                    .depth = parent->depth + 1,
                    .changed = type == S_IFDIR};
    memcpy(added->name, name, length + 1);
    pd_map_put(&parent->children, name, added);
    parent->changed = true;
    mark_current(self, added);
    return added;
}

static node *create(tree *self, node *parent, const char *name, const inode_attributes *attributes,
                    pd_error *err)
{
    ext2_ino_t ino;
    if (inode_create(self->fs, attributes, &ino, err) < 0)
        return NULL;
    return attach(self, parent, name, ino, attributes->mode & S_IFMT, err);
}

typedef struct walk {
    bool creates;
    bool replaces; /* an earlier layer's file gives way, as it would under an overlay */
    int links_followed;
} walk;

static int enter(tree *self, walk *how, node **at, char *path, pd_error *err);

static int follow(tree *self, walk *how, node **at, const node *link, pd_error *err)
{
    if (++how->links_followed > MAX_LINKS_FOLLOWED)
        return image_invalid(err, "the symbolic links on its way form a loop");
    pd_autofree char *target = pd_alloc(FS_BLOCK_SIZE);
    if (inode_read_target(self->fs, link->ino, target, err) < 0)
        return -1;
    if (*target == '/')
        *at = self->root;
    return enter(self, how, at, target, err);
}

static int step(tree *self, walk *how, node **at, const char *name, pd_error *err)
{
    node *next = pd_text_equal(name, "..") ? (*at)->parent : pd_map_get(&(*at)->children, name);
    if (next && next->type == S_IFLNK)
        return follow(self, how, at, next, err);
    if (next && next->type != S_IFDIR && !(how->replaces && next->layer != self->layer))
        return image_invalid(err, "'%s' is not a directory", name);
    if (!next && !how->creates)
        return image_invalid(err, "there is no directory '%s'", name);
    if (!next || next->type != S_IFDIR)
        next = create(self, *at, name, &implied_directory, err);
    if (!next)
        return -1;
    *at = next;
    return 0;
}

/* Moves `*at` to the directory `path`, which it takes apart. */
static int enter(tree *self, walk *how, node **at, char *path, pd_error *err)
{
    for (const char *name; (name = strsep(&path, "/"));)
        if (*name && !pd_text_equal(name, ".") && step(self, how, at, name, err) < 0)
            return -1;
    return 0;
}

/* `*name` is the last part of `path`. */
static node *find_parent(tree *self, walk how, const char *path, const char **name, pd_error *err)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    pd_autofree char *parents = pd_strndup(path, (size_t)(*name - path));
    node *at = self->root;
    return enter(self, &how, &at, parents, err) < 0 ? NULL : at;
}

int tree_add(tree *self, const char *path, const inode_attributes *attributes, ext2_ino_t *ino,
             pd_error *err)
{
    const char *name;
    node *parent = find_parent(self, (walk){.creates = true, .replaces = true}, path, &name, err);
    if (!parent)
        return -1;
    node *found = pd_map_get(&parent->children, name);
    if (found && found->type == S_IFDIR && S_ISDIR(attributes->mode)) {
        mark_current(self, found);
        if (count_entry(self, err) < 0 ||
            inode_set_attributes(self->fs, found->ino, attributes, err) < 0)
            return -1;
    } else if (!(found = create(self, parent, name, attributes, err))) {
        return -1;
    }
    *ino = found->ino;
    return 0;
}

int tree_link(tree *self, const char *path, const char *target, pd_error *err)
{
    const char *name;
    node *parent = find_parent(self, (walk){0}, target, &name, NULL);
    const node *original = parent ? pd_map_get(&parent->children, name) : NULL;
    if (!original || original->type == S_IFDIR)
        return image_invalid(err, "it is a hard link to '%.200s', which is no file of the image",
                             target);
    /* Making the new name may remove the old. */
    ext2_ino_t ino = original->ino;
    uint32_t type = original->type;
    if (inode_link(self->fs, ino, err) < 0)
        return -1;
    parent = find_parent(self, (walk){.creates = true, .replaces = true}, path, &name, err);
    return parent && attach(self, parent, name, ino, type, err) ? 0 : -1;
}

static int prune(tree *self, node *top, bool only_below, pd_error *err)
{
    if (top->layer != self->layer && !only_below)
        return detach(self, top, err);
    if (top->pruned == self->layer)
        return 0;
    top->pruned = self->layer;
    pd_autofree node **children = (node **)pd_map_values(&top->children);
    for (node **child = children; *child; child++)
        if (prune(self, *child, false, err) < 0)
            return -1;
    return 0;
}

/* It follows no link: a directory that has become one has already lost its entries, and those at
 * the link's target are not meant. */
int tree_hide(tree *self, const char *path, bool only_below, pd_error *err)
{
    pd_autofree char *copy = pd_strdup(path);
    node *at = self->root;
    for (char *rest = *copy ? copy : NULL; at && rest;)
        at = pd_map_get(&at->children, strsep(&rest, "/"));
    if (count_entry(self, err) < 0)
        return -1;
    return at ? prune(self, at, only_below, err) : 0;
}

int tree_make_directory(tree *self, const char *path, pd_error *err)
{
    pd_autofree char *copy = pd_strdup(path);
    return enter(self, &(walk){.creates = true}, &(node *){self->root}, copy, err);
}

static int compare_order(const void *a, const void *b)
{
    uint32_t first = (*(node *const *)a)->order, second = (*(node *const *)b)->order;
    return (first > second) - (first < second);
}

static int write_entries(tree *self, node *directory, node **children, pd_error *err)
{
    size_t count = directory->children.count;
    qsort(children, count, sizeof *children, compare_order);
    pd_autofree inode_entry *entries = pd_alloc_array(count + 2, sizeof *entries);
    entries[0] = (inode_entry){".", directory->ino, S_IFDIR};
    entries[1] = (inode_entry){"..", directory->parent->ino, S_IFDIR};
    for (size_t i = 0; i < count; i++)
        entries[i + 2] = (inode_entry){children[i]->name, children[i]->ino, children[i]->type};
    directory->changed = false;
    return inode_write_directory(self->fs, directory->ino, entries, count + 2, err);
}

static int write_changed(tree *self, node *directory, pd_error *err)
{
    pd_autofree node **children = (node **)pd_map_values(&directory->children);
    if (directory->changed && write_entries(self, directory, children, err) < 0)
        return -1;
    for (node **child = children; *child; child++)
        if ((*child)->type == S_IFDIR && write_changed(self, *child, err) < 0)
            return -1;
    return 0;
}

int tree_end_layer(tree *self, pd_error *err)
{
    self->layer++;
    return write_changed(self, self->root, err);
}

tree *tree_new(filesystem *fs, uint64_t max_entries, pd_error *err)
{
    pd_assert(max_entries <= DISK_MAX_ENTRIES);
    pd_auto(tree) tree *self = pd_new(tree);
    node *root = pd_alloc(sizeof *root + 1);
    *root = (node){root, .type = S_IFDIR, .changed = true};
    *self = (tree){fs, root, .layer = 1, .max_entries = max_entries};
    return inode_create(fs, &implied_directory, &root->ino, err) < 0 ? NULL : pd_take(self);
}

void tree_free(tree *self)
{
    node_free(self->root);
    free(self);
}
