#include "services/snapshot-store/upkeep/compact.h"

#include "services/snapshot-store/chunks/fetch.h"
#include "services/snapshot-store/chunks/packer.h"

/* Old packs go after this much has been moved out of them, so that little space is needed. */
#define ROUND_BYTES (64 * PD_MIB)
enum { MOVE_BATCH = 1024 };
/* Small writes to volumes leave small packs, which are joined once there are enough of them. */
enum { SMALL_PACK_CHUNKS = 64, SMALL_PACKS_TO_JOIN = 32 };

struct compaction {
    struct store *store;
    const struct lease *lease;
    struct scope scope;
    struct packer *packer;
    uint64_t removed_bytes;
    pd_error damage;
};

static void compaction_done(struct compaction *work)
{
    packer_free(work->packer);
    scope_done(&work->scope);
}

/* The row goes first. A crash between the two leaves an orphan, and no chunk without its pack. */
static int remove_if_empty(struct compaction *work, const struct pack_row *pack, pd_error *err)
{
    int removed = index_remove_pack(work->lease, pack, err);
    if (removed <= 0)
        return removed;
    work->removed_bytes += pack->size;
    return pd_blob_delete(work->store->blobs, pack->key, err);
}

/* A damaged pack stays as it is, and does not keep the others from being rewritten. */
static int move_batch(struct compaction *work, const struct chunk_row *chunks, size_t count,
                      pd_error *err)
{
    pd_autofree uint8_t *data = pd_resize(NULL, count, PAGE_BYTES);
    pd_autofree struct wanted *wanted = pd_alloc_array(count, sizeof *wanted);
    for (size_t i = 0; i < count; i++)
        wanted[i] = (struct wanted){chunks[i].name, data + i * PAGE_BYTES, PAGE_BYTES};
    if (fetch_chunks(&work->scope, wanted, count, err) < 0) {
        work->damage = *err;
        return err->code == PD_DATA_LOSS ? 0 : -1;
    }
    for (size_t i = 0; i < count; i++) {
        struct chunk chunk = {wanted[i].name, {wanted[i].out, wanted[i].size}};
        if (packer_add(work->packer, &chunk, err) < 0)
            return -1;
    }
    return 0;
}

static int move_out(struct compaction *work, const struct pack_row *pack, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const struct chunk_row *chunks = index_list_chunks(work->store->db, pack, &arena, &count, err);
    if (!chunks || store_check_running(work->store, err) < 0)
        return -1;
    for (size_t at = 0; at < count; at += MOVE_BATCH)
        if (move_batch(work, chunks + at, PD_MIN(count - at, MOVE_BATCH), err) < 0)
            return -1;
    return 0;
}

static int rewrite(struct compaction *work, const struct pack_row *packs, size_t count,
                   pd_error *err)
{
    for (size_t first = 0, end = 0; first < count;) {
        for (uint64_t bytes = 0; end < count && bytes < ROUND_BYTES; bytes += packs[end++].size)
            if (move_out(work, &packs[end], err) < 0)
                return -1;
        if (packer_finish(work->packer, err) < 0)
            return -1;
        for (; first < end; first++)
            if (remove_if_empty(work, &packs[first], err) < 0)
                return -1;
    }
    return 0;
}

/* Removes the empty packs, and leaves in the list only those that are worth rewriting. */
static int select_packs(struct compaction *work, struct pack_row *packs, size_t *count, bool erase,
                        pd_error *err)
{
    size_t small = 0;
    for (size_t i = 0; i < *count; i++)
        small += packs[i].chunk_count < SMALL_PACK_CHUNKS;
    size_t selected = 0;
    for (size_t i = 0; i < *count; i++) {
        pd_autoarena pd_arena arena = {0};
        size_t live;
        if (!index_list_chunks(work->store->db, &packs[i], &arena, &live, err) ||
            (live == 0 && remove_if_empty(work, &packs[i], err) < 0))
            return -1;
        const size_t written = packs[i].chunk_count;
        bool joins = small >= SMALL_PACKS_TO_JOIN && written < SMALL_PACK_CHUNKS;
        if (live > 0 && (joins || (erase ? live < written : 2 * live <= written)))
            packs[selected++] = packs[i];
    }
    *count = selected;
    return 0;
}

int compact(struct store *store, const struct lease *lease, const char *tenant, bool erase,
            uint64_t *freed_bytes, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(compaction_done) struct compaction work = {store, lease};
    size_t count;
    struct pack_row *packs = index_list_packs(store->db, tenant, &arena, &count, err);
    if (!packs || select_packs(&work, packs, &count, erase, err) < 0)
        return -1;
    uint64_t written = 0;
    /* Only this needs the key, which a deleted tenant no longer has. */
    if (count > 0) {
        if (scope_open(&work.scope, store, tenant, false, err) < 0)
            return -1;
        work.scope.uncached = true;
        work.packer = packer_new(&work.scope, lease);
        if (rewrite(&work, packs, count, err) < 0)
            return -1;
        written = packer_totals(work.packer).bytes;
    }
    *freed_bytes += work.removed_bytes - PD_MIN(written, work.removed_bytes);
    return work.damage.code == PD_OK ? 0 : pd_fail_with(err, &work.damage);
}
