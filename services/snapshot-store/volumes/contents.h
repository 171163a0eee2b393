/* The bytes of files. All past a file's end is kept zeros, so growing it costs nothing. */
#pragma once

#include "services/snapshot-store/volumes/inodes.h"
#include "services/snapshot-store/volumes/segments.h"

#define MAX_FILE_BYTES (UINT64_C(1) << 50)

struct write {
    uint64_t offset;
    struct span data;
    bool append;
    /* Of the pages that it fills wholly, if they are in packs already; or NULL. */
    const struct name *names;
};

/* The pages that a write fills wholly. */
struct whole_pages {
    size_t skipped; /* bytes before the first */
    size_t count;
};

struct whole_pages write_whole_pages(const struct write *write);

/* These three change `inode` and the usage, and leave saving it to the caller. The first adds the
 * segment_key of each segment that it leaves crowded to `crowded`. */
int contents_write(struct fs *fs, struct inode *inode, const struct write *write,
                   pd_buffer *crowded, pd_error *err);
int contents_resize(struct fs *fs, struct inode *inode, uint64_t size, pd_error *err);
void contents_set_target(struct fs *fs, struct inode *link, struct span target);

/* A run of bytes, as a transaction saw it. Its pages are read afterwards. */
struct reading {
    const struct segment *segments;
    size_t offset; /* in the first */
    size_t length;
};

/* Of a file or a symbolic link. It stops at the end. */
int contents_plan(struct fs *fs, const struct inode *inode, uint64_t offset, size_t length,
                  struct reading *reading, pd_error *err);

/* Gives its bytes, in `arena`, with a NUL after them. Outside any transaction.
 *
 * NULL on failure. Reason VOLUME_DAMAGED may also mean that the file has been overwritten and
 * collected since the plan, so plan again before believing it. */
uint8_t *contents_fetch(const struct volume *volume, const struct reading *reading, pd_arena *arena,
                        pd_error *err);

/* NULL on failure. */
const char *contents_target(struct fs *fs, const struct inode *link, pd_error *err);
