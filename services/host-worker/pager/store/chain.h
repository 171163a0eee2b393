/* Questions about a layer together with its parents. The caller keeps the chain from changing. */
#pragma once

#include "services/host-worker/pager/client/remote.h"
#include "services/host-worker/pager/store/layer.h"

bool chain_has(const layer *top, const layer *wanted);
unsigned chain_depth(const layer *top);
/* The disk space of all but an import. */
uint64_t chain_held_bytes(const layer *top);

/* Appends a pager_extent for each run that the layers above `since` hold, or may come to hold.
 * `since` is in the chain, or NULL. */
void chain_changes(const layer *top, const layer *since, pd_buffer *extents);

/* The first run of blocks that are still to be fetched and touch [start, end). Its length is 0 if
 * there is none. */
pager_extent chain_first_missing(const layer *top, uint64_t start, uint64_t end);
/* The same, from the first such block to the last. */
pager_extent chain_missing_span(const layer *top, uint64_t start, uint64_t end);

/* Keeps those blocks of a piece of `top`'s content that are still to be fetched. */
int chain_supply(layer *top, const pager_piece *piece, pd_error *err);
