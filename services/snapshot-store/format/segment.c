#include "services/snapshot-store/format/segment.h"

#include <endian.h>
#include <string.h>

#include "common/base/reason.h"

struct patch_head {
    uint32_t offset;
    uint32_t length;
};

static size_t end_of(const struct patch *patch)
{
    return patch->offset + patch->bytes.length;
}

/* What there is of it from `from` up to `to`, which may be nothing. */
static struct patch clip(const struct patch *patch, size_t from, size_t to)
{
    from = PD_MAX(from, patch->offset);
    to = PD_MIN(to, end_of(patch));
    if (from >= to)
        return (struct patch){0};
    return (struct patch){from,
                          {(const uint8_t *)patch->bytes.data + (from - patch->offset), to - from}};
}

static void keep(struct segment *segment, struct patch patch)
{
    if (patch.bytes.length > 0)
        segment->patches[segment->patch_count++] = patch;
}

/* Puts `bytes`, which fill the range or are none, in place of the patches in it. */
static void splice(struct segment *segment, size_t from, size_t to, struct span bytes,
                   pd_arena *arena)
{
    const struct patch *old = segment->patches;
    const size_t count = segment->patch_count;
    segment->patches = pd_arena_array(arena, count + 2, sizeof *old);
    segment->patch_count = 0;
    for (size_t i = 0; i < count; i++)
        keep(segment, clip(&old[i], 0, from));
    keep(segment, (struct patch){from, bytes});
    for (size_t i = 0; i < count; i++)
        keep(segment, clip(&old[i], to, SEGMENT_BYTES));
}

void segment_patch(struct segment *segment, size_t offset, struct span bytes, pd_arena *arena)
{
    pd_assert(offset + bytes.length <= SEGMENT_BYTES);
    splice(segment, offset, offset + bytes.length, bytes, arena);
}

void segment_set_pages(struct segment *segment, size_t first, const struct name *names,
                       size_t count, pd_arena *arena)
{
    pd_assert(first + count <= SEGMENT_PAGES);
    memcpy(&segment->pages[first], names, count * sizeof *names);
    splice(segment, first * PAGE_BYTES, (first + count) * PAGE_BYTES, (struct span){0}, arena);
}

void segment_truncate(struct segment *segment, size_t offset, pd_arena *arena)
{
    static const uint8_t zeros[PAGE_BYTES];
    const size_t kept_pages = (offset + PAGE_BYTES - 1) / PAGE_BYTES;
    for (size_t page = kept_pages; page < SEGMENT_PAGES; page++)
        segment->pages[page] = (struct name){0};
    splice(segment, offset, SEGMENT_BYTES, (struct span){0}, arena);
    if (kept_pages > 0 && !name_is_zero(&segment->pages[kept_pages - 1]))
        segment_patch(segment, offset, (struct span){zeros, kept_pages * PAGE_BYTES - offset},
                      arena);
}

void segment_measure_patches(const struct segment *segment, size_t covered[SEGMENT_PAGES])
{
    memset(covered, 0, SEGMENT_PAGES * sizeof *covered);
    for (size_t i = 0; i < segment->patch_count; i++) {
        const struct patch *patch = &segment->patches[i];
        for (size_t page = patch->offset / PAGE_BYTES; page * PAGE_BYTES < end_of(patch); page++)
            covered[page] += clip(patch, page * PAGE_BYTES, (page + 1) * PAGE_BYTES).bytes.length;
    }
}

void segment_overlay(const struct segment *segment, size_t offset, size_t length, uint8_t *out)
{
    for (size_t i = 0; i < segment->patch_count; i++) {
        struct patch part = clip(&segment->patches[i], offset, offset + length);
        if (part.bytes.length > 0)
            memcpy(out + (part.offset - offset), part.bytes.data, part.bytes.length);
    }
}

static struct span place_of(const char *place, struct span pages, pd_buffer *out)
{
    pd_buffer_append(out, place, strlen(place) + 1);
    pd_buffer_append(out, pages.data, pages.length);
    return (struct span){out->data, out->length};
}

/* Patches that touch become one. */
static void encode_patches(const struct segment *segment, pd_buffer *out)
{
    const struct patch *patches = segment->patches;
    for (size_t first = 0, end = 0; first < segment->patch_count;) {
        for (end++; end < segment->patch_count && patches[end].offset == end_of(&patches[end - 1]);)
            end++;
        const size_t offset = patches[first].offset;
        struct patch_head head = {htobe32(offset), htobe32(end_of(&patches[end - 1]) - offset)};
        pd_buffer_append(out, &head, sizeof head);
        for (; first < end; first++)
            pd_buffer_append(out, patches[first].bytes.data, patches[first].bytes.length);
    }
}

struct sealed_segment segment_seal(const struct keys *keys, const char *place,
                                   const struct segment *segment, pd_arena *arena)
{
    size_t count = SEGMENT_PAGES;
    while (count > 0 && name_is_zero(&segment->pages[count - 1]))
        count--;
    const size_t length = count * sizeof(struct name);
    const struct span pages = {pd_arena_copy(arena, segment->pages, length), length};
    pd_autobuffer pd_buffer context = {0};
    pd_autobuffer pd_buffer plain = {0};
    encode_patches(segment, &plain);
    const struct span encoded = {pd_buffer_text(&plain), plain.length};
    return (struct sealed_segment){
        pages, record_seal(keys, place_of(place, pages, &context), encoded, arena),
        plain.length > PATCH_BUDGET + sizeof(struct patch_head)};
}

/* Takes the first patch off `rest`. False if there is no whole one. */
static bool next_patch(struct span *rest, struct patch *patch)
{
    struct patch_head head;
    if (rest->length < sizeof head)
        return false;
    memcpy(&head, rest->data, sizeof head);
    const uint8_t *bytes = (const uint8_t *)rest->data + sizeof head;
    *patch = (struct patch){be32toh(head.offset), {bytes, be32toh(head.length)}};
    if (patch->bytes.length > rest->length - sizeof head || end_of(patch) > SEGMENT_BYTES)
        return false;
    *rest = (struct span){bytes + patch->bytes.length,
                          rest->length - sizeof head - patch->bytes.length};
    return true;
}

int segment_open(const struct keys *keys, const char *place, const struct sealed_segment *sealed,
                 struct segment *segment, pd_arena *arena, pd_error *err)
{
    pd_autobuffer pd_buffer context = {0};
    struct span plain;
    if (record_open(keys, place_of(place, sealed->pages, &context), sealed->patches, &plain, arena,
                    err) < 0)
        return -1;
    struct patch patch;
    size_t count = 0;
    for (struct span rest = plain; next_patch(&rest, &patch);)
        count++;
    *segment = (struct segment){.patches = pd_arena_array(arena, count, sizeof patch)};
    bool in_order = true;
    for (size_t end = 0; next_patch(&plain, &patch); end = end_of(&patch)) {
        in_order &= patch.offset >= end;
        keep(segment, patch);
    }
    if (!in_order || plain.length > 0 || sealed->pages.length > sizeof segment->pages)
        return pd_fail_reason(err, PD_DATA_LOSS, PD_REASON_VOLUME_DAMAGED,
                              "a segment is malformed");
    memcpy(segment->pages, sealed->pages.data, sealed->pages.length);
    return 0;
}
