#pragma once

#include "services/snapshot-store/snapshots/snapshot.h"

enum { MAX_RANGES = 16384 };

/* The extents last until it returns, and fit one message. */
typedef int extent_sink(void *user, Extent **extents, size_t count, pd_error *err);

/* Gives extents that cover the ranges, in their order. */
int snapshot_read(const struct snapshot *snapshot, Range *const *ranges, size_t count,
                  extent_sink *sink, void *user, pd_error *err);

SnapshotDescription *snapshot_describe(const struct snapshot *snapshot, pd_arena *arena,
                                       pd_error *err);
