/* 256 KiB of a volume's file: pages in packs, and patches that lie over them. Patches stay in the
 * segment's row, so a small file or a small write needs no pack, and no write reads a page first.
 */
#pragma once

#include "services/snapshot-store/format/record.h"

enum { SEGMENT_PAGES = 64, SEGMENT_BYTES = SEGMENT_PAGES * PAGE_BYTES };

/* A segment with more than this in patches is crowded. */
enum { PATCH_BUDGET = 4 * PAGE_BYTES };

struct patch {
    size_t offset;
    struct span bytes;
};

/* A zeroed one holds zeros. */
struct segment {
    struct name pages[SEGMENT_PAGES];
    struct patch *patches; /* in order, and with no overlap */
    size_t patch_count;
};

/* Offsets are within the segment. It borrows `bytes`, and grows in `arena`. */
void segment_patch(struct segment *segment, size_t offset, struct span bytes, pd_arena *arena);
void segment_set_pages(struct segment *segment, size_t first, const struct name *names,
                       size_t count, pd_arena *arena);
/* Makes all from `offset` on zeros. */
void segment_truncate(struct segment *segment, size_t offset, pd_arena *arena);

/* How many bytes of each page lie under patches. */
void segment_measure_patches(const struct segment *segment, size_t covered[SEGMENT_PAGES]);

/* Copies the patches onto `out`, which holds `length` bytes of the pages from `offset` on. */
void segment_overlay(const struct segment *segment, size_t offset, size_t length, uint8_t *out);

struct sealed_segment {
    struct span pages; /* readable without a key, for collection, but authenticated */
    struct span patches;
    bool crowded;
};

/* The results of both are in `arena`. */
struct sealed_segment segment_seal(const struct keys *keys, const char *place,
                                   const struct segment *segment, pd_arena *arena);
int segment_open(const struct keys *keys, const char *place, const struct sealed_segment *sealed,
                 struct segment *segment, pd_arena *arena, pd_error *err);
