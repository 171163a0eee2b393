/* What is left of hidden snapshots and deleted sandboxes, in the store and on hosts. Each piece of
 * that work is a row until it is done, so it outlasts crashes and outages. Where `tenant_id` is
 * NULL, any tenant's counts. */
#pragma once

#include "common/db/db.h"
#include "services/scheduler/policy/sandbox.h"

#define LEFTOVER_BATCH 500

struct id_batch {
    const char *tenant_id;
    char **ids;
    size_t count;
};

/* Some hidden snapshots of one tenant that no VM and no other snapshot needs. Nothing can come to
 * need them again. */
int leftovers_find_unneeded(pd_db *db, const char *tenant_id, struct id_batch *batch,
                            pd_arena *arena, pd_error *err);

/* Once the store has dropped them: replaces their rows with evictions and erasures. */
int leftovers_note_dropped(pd_db *db, const struct id_batch *batch, pd_error *err);

struct erasure {
    const char *tenant_id; /* NULL if there is none to do */
    const char *positions; /* the rows that it answers */
    bool tenant_is_gone;   /* with its last snapshot */
};

int leftovers_find_erasure(pd_db *db, const char *tenant_id, struct erasure *erasure,
                           pd_arena *arena, pd_error *err);
int leftovers_note_erased(pd_db *db, const struct erasure *erasure, pd_error *err);

int leftovers_find_evictions(pd_db *db, const char *host_id, struct id_batch *batch,
                             pd_arena *arena, pd_error *err);
int leftovers_note_evicted(pd_db *db, const char *host_id, const struct id_batch *batch,
                           pd_error *err);

struct detachment {
    const char *sandbox_id; /* NULL if there is none to do */
    const char *tenant_id;
    const sandbox_makeup *makeup;
};

/* Queued, for a sandbox that is being deleted. It does nothing for one without volumes. */
void leftovers_add_detachment(pd_db_transaction *transaction, const struct sandbox *sandbox);
int leftovers_find_detachment(pd_db *db, struct detachment *detachment, pd_arena *arena,
                              pd_error *err);
int leftovers_note_detached(pd_db *db, const struct detachment *detachment, pd_error *err);
