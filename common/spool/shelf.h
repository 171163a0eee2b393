/* Private to the spool: its batches on disk. Each process keeps its own in a folder that it has
 * locked, so a folder without a lock is what a dead one has left. Nothing waits for the disk. */
#pragma once

#include "common/base/buffer.h"

typedef struct pd_shelf pd_shelf;

/* `parent` is a directory's descriptor, which is not taken. */
pd_shelf *pd_shelf_open(int parent, pd_error *err);
/* Batches that are still there stay for the next process. Accepts NULL. */
void pd_shelf_close(pd_shelf *shelf);

/* Adds a piece to the batch `id`. It is new unless it was the last one to be added to. */
int pd_shelf_add(pd_shelf *shelf, const char *id, const pd_buffer *piece, pd_error *err);
void pd_shelf_remove(pd_shelf *shelf, const char *id);

/* Gets the whole pieces of a batch, joined, and may take them. */
typedef void pd_shelf_heir(void *user, const char *id, pd_buffer *pieces);

/* Takes over the batches of dead processes, each one's in the order of their ids. */
int pd_shelf_inherit(pd_shelf *shelf, pd_shelf_heir *heir, void *user, pd_error *err);
