/* Folds a layer that only its one child needs into that child, which no longer changes.
 *
 * What the child's chain reads as is the same at every step, so reads go on while blocks are
 * copied, and a process may die anywhere. The cheaper of two ways is taken, so that a large old
 * layer is not copied for each small new one: up:   the child gets the parent's blocks that it
 * lacks, then its header skips the parent; down: the parent gets the child's blocks, then its file
 * is renamed over the child's. */
#pragma once

#include "services/host-worker/pager/store/layer.h"

typedef enum merge_way { MERGE_UP, MERGE_DOWN } merge_way;

merge_way merge_choose(const layer *child);

/* The slow part: copies, and changes the files durably. */
int merge_on_disk(layer *child, merge_way way, pd_error *err);

/* The quick part, while nothing else uses the child's chain. The caller then links the child to its
 * parent's parent. */
void merge_in_memory(layer *child, merge_way way);
