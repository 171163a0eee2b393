/* The names in a file system, as layers add and remove them. They are kept in memory, and go to
 * the disk when a layer ends.
 *
 * No path here is ever given to the kernel. Symbolic links are followed within the tree, whose root
 * is its own parent, so there is no outside to reach. */
#pragma once

#include "services/template-builder/disk/inode.h"

typedef struct tree tree;

/* Makes the root directory. `fs` must outlast it. */
tree *tree_new(filesystem *fs, uint64_t max_entries, pd_error *err);
void tree_free(tree *self);
PD_DEFINE_CLEANUP(tree, tree_free)

/* Paths are relative to the root, not empty, and have no ".", ".." or empty part. Missing parents
 * are made. What was there is replaced, but a directory that stays one keeps its entries. */
int tree_add(tree *self, const char *path, const inode_attributes *attributes, ext2_ino_t *ino,
             pd_error *err);
int tree_link(tree *self, const char *path, const char *target, pd_error *err);

/* Removes what earlier layers put at `path`, or with `only_below` in it. That path may be empty. */
int tree_hide(tree *self, const char *path, bool only_below, pd_error *err);

/* As mkdir -p, for any path. */
int tree_make_directory(tree *self, const char *path, pd_error *err);

int tree_end_layer(tree *self, pd_error *err);
