/* The tables of packs and chunks: where each chunk is. */
#pragma once

#include "services/snapshot-store/catalog/leases.h"
#include "services/snapshot-store/format/keys.h"

/* About what Postgres takes for one chunk, indexes included. */
enum { INDEX_ROW_BYTES = 130 };

struct location {
    const char *pack; /* its key; NULL if the chunk is unknown */
    uint32_t offset;  /* of the chunk's block */
    uint32_t length;
    bool reusable; /* a new snapshot may refer to it: it is neither condemned nor suspect */
};

/* One location for each name, in `arena`. NULL on failure. */
struct location *index_locate(pd_db *db, const struct name *names, size_t count, pd_arena *arena,
                              pd_error *err);

/* The same for a snapshot's pages. Under a quota, only those of charged packs are reusable. */
struct location *index_locate_charged(pd_db *db, const struct name *names, size_t count,
                                      pd_arena *arena, pd_error *err);

/* Adds a chunk to a list for index_add_pack, which may hold each name once. */
void index_list_chunk(pd_buffer *list, const struct name *name, uint32_t offset, uint32_t length);

/* Whether a pack counts among its tenant's snapshots, and can be refused with QUOTA_EXCEEDED. */
enum charge { CHARGE_NONE, CHARGE_WITHIN_QUOTA, CHARGE_PAST_QUOTA };

/* Durably. Chunks that are known already move to this pack, and are no longer condemned. */
int index_add_pack(const struct lease *lease, const char *tenant, const char *key, size_t size,
                   const pd_buffer *list, enum charge charge, pd_error *err);

/* Has later uploads store this pack's chunks afresh, which mends every snapshot that needs them. */
int index_suspect_pack(pd_db *db, const char *key, pd_error *err);

/* The rest is for collection. */

struct pack_row {
    int64_t id;
    const char *key;
    uint64_t size;
    size_t chunk_count; /* as written */
};

/* Oldest first. NULL on failure. */
struct pack_row *index_list_packs(pd_db *db, const char *tenant, pd_arena *arena, size_t *count,
                                  pd_error *err);

/* The size of the tenant's packs, or of all if it is NULL. */
int index_total_size(pd_db *db, const char *tenant, uint64_t *bytes, pd_error *err);

/* The tenants that have packs, with NULL after them; the shared one comes last. NULL on failure. */
char **index_list_tenants(pd_db *db, pd_arena *arena, pd_error *err);

struct chunk_row {
    struct name name;
    bool condemned;
};

/* The chunks that are still at home in the pack, in its order. NULL on failure. */
struct chunk_row *index_list_chunks(pd_db *db, const struct pack_row *pack, pd_arena *arena,
                                    size_t *count, pd_error *err);

/* `names` holds any number of struct name. The second skips those that are no longer condemned. */
int index_condemn(const struct lease *lease, const pd_buffer *names, bool condemned, pd_error *err);
int index_remove_condemned(const struct lease *lease, const pd_buffer *names, pd_error *err);

/* 1 if the pack had no chunks left, and is now forgotten; 0 if it stays. */
int index_remove_pack(const struct lease *lease, const struct pack_row *pack, pd_error *err);

/* Of the keys in `joined`, separated by spaces, those that are no pack's and never will be, because
 * the lease that is their second part has ended. NULL comes after them; NULL on failure. */
char **index_find_orphans(pd_db *db, const char *joined, pd_arena *arena, pd_error *err);
