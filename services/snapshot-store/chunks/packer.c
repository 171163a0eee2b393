#include "services/snapshot-store/chunks/packer.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/snapshot-store/chunks/crew.h"

/* About 4 MiB before compression. */
enum { BLOCKS_PER_PACK = 64, PACKS_UNDER_WAY = 3 };
/* By then the older ones are in the index, where the caller finds them. */
enum { MAX_RECENT = 65536 };

struct pack {
    struct packer *packer;
    pd_buffer blocks[BLOCKS_PER_PACK];
    size_t count;
};

struct packer {
    const struct scope *scope;
    const struct lease *lease;
    struct crew crew;
    struct pack *pack;
    /* Nodes have blocks of their own, so that walking a tree reads no pages. */
    pd_buffer pages;
    pd_buffer nodes;
    struct name_set recent;
    enum charge charge;
    _Atomic bool thorough;
    _Atomic uint64_t bytes;
    _Atomic uint64_t chunks;
};

typedef struct pack pack;

static void pack_free(pack *self)
{
    for (size_t i = 0; self && i < self->count; i++)
        pd_buffer_done(&self->blocks[i]);
    free(self);
}

PD_DEFINE_CLEANUP(pack, pack_free)

/* Returns the number of chunks. */
static size_t seal_blocks(pack *self, pd_buffer *bytes, pd_buffer *list)
{
    pd_cleanup(codec_done) struct codec codec = {.thorough = self->packer->thorough};
    size_t chunks = 0;
    pd_buffer_reserve(bytes, self->count * (BLOCK_CAPACITY + PD_KIB));
    for (size_t i = 0; i < self->count; i++) {
        pd_autobuffer pd_buffer plain = pd_buffer_take(&self->blocks[i]);
        size_t offset = bytes->length;
        block_seal(&codec, &self->packer->scope->own, &plain, bytes);
        struct chunk chunk;
        for (struct span rest = {plain.data, plain.length}; block_next(&rest, &chunk); chunks++)
            index_list_chunk(list, &chunk.name, offset, bytes->length - offset);
    }
    return chunks;
}

static int store_pack(void *user, pd_error *err)
{
    pd_auto(pack) pack *self = user;
    struct packer *packer = self->packer;
    struct store *store = packer->scope->store;
    pd_autobuffer pd_buffer bytes = {0};
    pd_autobuffer pd_buffer list = {0};
    size_t chunks = seal_blocks(self, &bytes, &list);

    /* The lease tells a pack that is yet to be indexed from an orphan. */
    char id[PD_ID_SIZE];
    pd_random_id(id);
    pd_autofree char *key = pd_format("%s-%s-%s", id, packer->lease->id, store->id);
    if (pd_blob_put(store->blobs, key, bytes.data, bytes.length, err) < 0)
        return -1;
    if (index_add_pack(packer->lease, packer->scope->tenant, key, bytes.length, &list,
                       packer->charge, err) < 0) {
        /* After any other failure, the index may have taken it all the same. */
        if (pd_error_is(err, PD_REASON_QUOTA_EXCEEDED))
            pd_blob_delete(store->blobs, key, NULL);
        return -1;
    }
    packer->bytes += bytes.length;
    packer->chunks += chunks;
    return 0;
}

bool is_pack_key(const struct store *store, const char *key)
{
    const char *hyphen = strrchr(key, '-');
    return hyphen && strcmp(hyphen + 1, store->id) == 0;
}

static void close_block(struct packer *packer, pd_buffer *block)
{
    if (block->length == 0)
        return;
    if (!packer->pack) {
        packer->pack = pd_new(pack);
        packer->pack->packer = packer;
    }
    packer->pack->blocks[packer->pack->count++] = pd_buffer_take(block);
}

static int close_pack(struct packer *packer, pd_error *err)
{
    close_block(packer, &packer->pages);
    close_block(packer, &packer->nodes);
    if (crew_wait(&packer->crew, PACKS_UNDER_WAY - 1, err) < 0)
        return -1;
    if (packer->pack)
        crew_submit(&packer->crew, store_pack, pd_take(packer->pack));
    if (packer->recent.count > MAX_RECENT)
        name_set_done(&packer->recent);
    return 0;
}

int packer_add(struct packer *packer, const struct chunk *chunk, pd_error *err)
{
    if (name_set_has(&packer->recent, &chunk->name))
        return 0;
    pd_buffer *block = chunk->contents.length == PAGE_BYTES ? &packer->pages : &packer->nodes;
    if (!block_add(block, chunk)) {
        close_block(packer, block);
        /* The last place is for the other open block. */
        if (packer->pack->count == BLOCKS_PER_PACK - 1 && close_pack(packer, err) < 0)
            return -1;
        block_add(block, chunk);
    }
    name_set_add(&packer->recent, &chunk->name);
    return 0;
}

int packer_finish(struct packer *packer, pd_error *err)
{
    return close_pack(packer, err) < 0 ? -1 : crew_wait(&packer->crew, 0, err);
}

struct packed packer_totals(const struct packer *packer)
{
    return (struct packed){packer->bytes, packer->chunks};
}

struct packer *packer_new(const struct scope *scope, const struct lease *lease)
{
    struct packer *packer = pd_new(struct packer);
    packer->scope = scope;
    packer->lease = lease;
    crew_init(&packer->crew, scope->store->putters);
    return packer;
}

void packer_charge(struct packer *packer, enum charge charge)
{
    packer->charge = pd_text_equal(packer->scope->tenant, SHARED_TENANT) ? CHARGE_NONE : charge;
}

void packer_favour_size(struct packer *packer)
{
    packer->thorough = true;
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;
    crew_done(&packer->crew);
    pack_free(packer->pack);
    pd_buffer_done(&packer->pages);
    pd_buffer_done(&packer->nodes);
    name_set_done(&packer->recent);
    free(packer);
}
