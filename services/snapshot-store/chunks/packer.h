/* Gathers chunks into packs, and stores those in the background. */
#pragma once

#include "services/snapshot-store/catalog/index.h"
#include "services/snapshot-store/catalog/leases.h"
#include "services/snapshot-store/format/block.h"
#include "services/snapshot-store/store.h"

/* Borrows both. Its chunks are under the scope's own key. */
struct packer *packer_new(const struct scope *scope, const struct lease *lease);
/* Before the first pack is full: its packs are a snapshot's, and count for the tenant. */
void packer_charge(struct packer *packer, enum charge charge);
/* From now on it compresses harder. */
void packer_favour_size(struct packer *packer);
/* Waits for the packs that are under way, and drops the rest. Accepts NULL. */
void packer_free(struct packer *packer);

/* Copies the chunk, unless it was lately added. It waits while the storage is behind. After a
 * failure the packer can only be freed. */
int packer_add(struct packer *packer, const struct chunk *chunk, pd_error *err);

/* Returns once every chunk is durable and in the index. */
int packer_finish(struct packer *packer, pd_error *err);

struct packed {
    uint64_t bytes;
    uint64_t chunks;
};

/* What it has stored so far. */
struct packed packer_totals(const struct packer *packer);

/* Whether a blob is a pack that this store wrote, or began to. */
bool is_pack_key(const struct store *store, const char *key);
