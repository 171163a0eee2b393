/* The rows of files' contents. */
#pragma once

#include "services/snapshot-store/format/segment.h"
#include "services/snapshot-store/volumes/volume.h"

struct segment_key {
    uint64_t inode;
    uint64_t number;
};

/* The `count` segments from `first` on, in `arena`. One that is damaged is refused with EIO. NULL
 * on failure. */
struct segment *segments_load(struct fs *fs, struct segment_key first, size_t count,
                              pd_arena *arena, pd_error *err);

/* Returns whether it is crowded. */
bool segment_save(struct fs *fs, struct segment_key key, const struct segment *segment);

/* That one, and all after it in the file. */
void segments_delete_from(struct fs *fs, struct segment_key first);

/* Reads the columns `pages` and `patches`. */
int segment_next(const struct volume *volume, struct segment_key key, pd_db_rows *rows,
                 struct segment *segment, pd_arena *arena, pd_error *err);
