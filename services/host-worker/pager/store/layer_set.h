/* The layers in one folder, and who needs them. Safe from any thread.
 *
 * References are never stored: a new process counts them again as it loads the records, then
 * sweeps. Each function that returns a layer returns a reference to it. */
#pragma once

#include "services/host-worker/pager/store/layer.h"

typedef struct layer_set layer_set;

/* Takes the descriptor. */
layer_set *layer_set_new(int folder);
/* Closes every layer, referenced or not, and leaves the files. */
void layer_set_free(layer_set *set);

/* For start-up, before other threads: a stored layer, with its parents. */
layer *layer_set_load(layer_set *set, const char *name, pd_error *err);
/* For start-up too: deletes the files that were not loaded. */
int layer_set_sweep(layer_set *set, pd_error *err);

/* An empty layer over `parent`, which may be NULL. */
layer *layer_set_add(layer_set *set, layer *parent, uint64_t size, pd_error *err);

/* A layer whose blocks are all still to be fetched. */
layer *layer_set_add_remote(layer_set *set, uint64_t size, pd_error *err);

/* A layer with the content of a regular file, shared with earlier imports of it. */
layer *layer_set_import(layer_set *set, int source, pd_error *err);

layer *layer_set_retain(layer_set *set, layer *held);
/* The last reference deletes the layer, and releases its parent. Accepts NULL. */
void layer_set_release(layer_set *set, layer *held);

/* The first layer by name after `after` that can take in its parent, or NULL. No layer may be added
 * or frozen meanwhile. */
layer *layer_set_next_to_merge(layer_set *set, const char *after);
/* Links a layer to its parent's parent. Returns the reference that it had to the one in between. */
layer *layer_set_skip_parent(layer_set *set, layer *child);
