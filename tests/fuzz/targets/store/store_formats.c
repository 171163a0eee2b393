/* Snapshots' manifests and blocks, and volumes' segments. The input is sealed with the right key,
 * so that it gets to the parser behind the seal, and is also tried as if it were sealed already. */
#include "services/snapshot-store/format/block.h"
#include "services/snapshot-store/format/root.h"
#include "services/snapshot-store/format/segment.h"
#include "tests/fuzz/support/fuzz.h"

static const struct keys keys = {{1}, {2}, {3}};

static struct span span_of(fuzz_bytes bytes)
{
    return (struct span){bytes.length ? (const void *)bytes.data : "", bytes.length};
}

/* The chunks that are read must make up the same block again. */
static bool block(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_cleanup(codec_done) struct codec codec = {0};
    pd_autobuffer pd_buffer plain = fuzz_buffer(fuzz_take(&input, BLOCK_CAPACITY));
    pd_autobuffer pd_buffer pack = {0}, opened = {0}, again = {0};
    pd_error err = {0};
    require(block_open(&codec, &keys, span_of(fuzz_view(&plain)), &opened, &err) < 0);
    fuzz_refused(&err);
    block_seal(&codec, &keys, &plain, &pack);
    require(block_open(&codec, &keys, span_of(fuzz_view(&pack)), &opened, NULL) == 0);
    require(fuzz_equal(fuzz_view(&plain), fuzz_view(&opened)));
    pack.data[plain.length % pack.length] ^= 1;
    require(block_open(&codec, &keys, span_of(fuzz_view(&pack)), &opened, NULL) < 0);

    struct span rest = span_of(fuzz_view(&plain));
    for (struct chunk chunk; block_next(&rest, &chunk);)
        require(block_add(&again, &chunk));
    require(fuzz_equal(fuzz_view(&again), (fuzz_bytes){plain.data, plain.length - rest.length}));
    return rest.length == 0;
}

/* A version, and the plain form of a manifest's root. */
static bool root(fuzz_bytes input, pd_arena *arena)
{
    struct root first, second;
    require(root_open(&keys, "id", span_of(input), &first, NULL) < 0);
    uint8_t version = fuzz_byte(&input);
    pd_autobuffer pd_buffer sealed = fuzz_buffer((fuzz_bytes){&version, 1}), again = {0};
    keys_seal(&keys, span_of_text(pd_arena_format(arena, "root %u id", version)), span_of(input),
              &sealed);
    require(root_open(&keys, "other", span_of(fuzz_view(&sealed)), &first, NULL) < 0);
    pd_error err = {0};
    if (root_open(&keys, "id", span_of(fuzz_view(&sealed)), &first, &err) < 0)
        return fuzz_refused(&err);
    root_seal(&keys, "id", &first, &again);
    require(root_open(&keys, "id", span_of(fuzz_view(&again)), &second, NULL) == 0);
    require(memcmp(&first, &second, sizeof first) == 0);
    return true;
}

static fuzz_bytes contents_of(const struct segment *segment, pd_arena *arena)
{
    uint8_t *bytes = pd_arena_alloc(arena, SEGMENT_BYTES);
    segment_overlay(segment, 0, SEGMENT_BYTES, bytes);
    return (fuzz_bytes){bytes, SEGMENT_BYTES};
}

/* The names of its pages, and after "%%" the plain form of its patches. */
static bool segment(fuzz_bytes input, pd_arena *arena)
{
    struct sealed_segment sealed = {span_of(fuzz_part(&input)), span_of(input)};
    struct segment first, second;
    require(segment_open(&keys, "p", &sealed, &first, arena, NULL) < 0);
    pd_autobuffer pd_buffer place = fuzz_buffer((fuzz_bytes){(const uint8_t *)"p", 2});
    pd_buffer_append(&place, sealed.pages.data, sealed.pages.length);
    sealed.patches = record_seal(&keys, span_of(fuzz_view(&place)), span_of(input), arena);
    pd_error err = {0};
    if (segment_open(&keys, "p", &sealed, &first, arena, &err) < 0)
        return fuzz_refused(&err);
    size_t covered[SEGMENT_PAGES];
    segment_measure_patches(&first, covered);
    for (size_t page = 0; page < SEGMENT_PAGES; page++)
        require(covered[page] <= PAGE_BYTES);
    sealed = segment_seal(&keys, "p", &first, arena);
    require(segment_open(&keys, "p", &sealed, &second, arena, NULL) == 0);
    require(fuzz_equal(contents_of(&first, arena), contents_of(&second, arena)));
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {{"block", block}, {"root", root}, {"segment", segment}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("store_formats", fuzz_one)
