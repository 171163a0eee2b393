/* The table of snapshots. One is pending while its host takes it, then ready, and hidden once it is
 * deleted, expired or abandoned. Only ready ones are read, into `arena`. What returns nothing is
 * queued. leftovers.h deals with the hidden ones. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "common/token/snapshot_grant.h"
#include "services/scheduler/policy/snapshot.h"

#define MAX_MANUAL_SNAPSHOTS 10000
#define BUILD_SNAPSHOT_BATCH 1000

void snapshots_add_pending(pd_db_transaction *transaction, const struct snapshot *snapshot);

/* Makes a pending one ready, with its name and its figures. The name must be free. */
void snapshots_publish(pd_db_transaction *transaction, const struct snapshot *snapshot);

/* Whether the sandbox may have one more manual snapshot, named `name` unless that is empty. With
 * `take`, a snapshot may have that name already, unless it is another owner's. Others wait until
 * the transaction ends. */
int snapshots_check_room(pd_db_transaction *transaction, const struct sandbox *sandbox,
                         const char *name, bool take, pd_error *err);
/* The same, and the snapshot that has the name loses it. */
int snapshots_make_room(pd_db_transaction *transaction, const struct sandbox *sandbox,
                        const char *name, bool take, pd_error *err);

/* One that users see, by id or else by name. While it is locked it stays ready. Fails with
 * SNAPSHOT_NOT_FOUND. */
int snapshots_lock(pd_db_transaction *transaction, const char *tenant_id, const char *id_or_name,
                   struct snapshot *snapshot, pd_arena *arena, pd_error *err);

/* The same for one of the template-builder's, and for one of either kind. */
int snapshots_lock_for_build(pd_db_transaction *transaction, const char *tenant_id, const char *id,
                             struct snapshot *snapshot, pd_arena *arena, pd_error *err);
int snapshots_lock_either(pd_db_transaction *transaction, const char *tenant_id, const char *id,
                          struct snapshot *snapshot, pd_arena *arena, pd_error *err);

/* The same for the sandbox's last one at or before `time`. */
int snapshots_lock_at(pd_db_transaction *transaction, const char *sandbox_id, int64_t time,
                      struct snapshot *snapshot, pd_arena *arena, pd_error *err);

/* The same for `own_id`, which may be "", or else the last one that was stored by `time`. That can
 * show nothing of what began then. */
int snapshots_lock_before(pd_db_transaction *transaction, const char *sandbox_id, int64_t time,
                          const char *own_id, struct snapshot *snapshot, pd_arena *arena,
                          pd_error *err);

/* One that a locked sandbox's VM needs, which is kept even if it is hidden. NULL if there is none.
 */
int snapshots_find_data(pd_db_transaction *transaction, const char *id,
                        const struct snapshot **snapshot, pd_arena *arena, pd_error *err);

struct snapshot_filter {
    const char *tenant_id;
    const char *sandbox_id; /* NULL for any */
    unsigned kinds;         /* a bit for each */
};

/* Newest first. Gives up to one more than the page's size. */
int snapshots_list(pd_db_transaction *transaction, const struct snapshot_filter *filter,
                   const pd_page *page, struct snapshot_list *list, pd_arena *arena, pd_error *err);

/* Those that expire, oldest first. */
int snapshots_history(pd_db_transaction *transaction, const char *sandbox_id,
                      struct snapshot_list *list, pd_arena *arena, pd_error *err);

void snapshots_note_use(pd_db_transaction *transaction, const char *data_id, const char *host_id);
void snapshots_note_inheritance(pd_db_transaction *transaction, const struct snapshot *snapshot);

void snapshots_hide(pd_db_transaction *transaction, const char *id);
void snapshots_abandon_pending(pd_db_transaction *transaction, const char *sandbox_id);

/* Both hide snapshots and have them erased. Unless `always`, the first does so only if the
 * sandbox's tenant purges on delete. */
void snapshots_purge_history(pd_db_transaction *transaction, const char *sandbox_id, bool always);
void snapshots_purge_tenant(pd_db_transaction *transaction, const char *tenant_id);

/* Fills in the grant's tenant if its host has a right to it. Otherwise SNAPSHOT_NOT_FOUND.
 * `pausing_id` is the sandbox that is being paused in that snapshot, or NULL. */
int snapshots_check_grant(pd_db *db, pd_snapshot_grant *grant, const char **pausing_id,
                          pd_arena *arena, pd_error *err);

/* Whether the template-builder has a right to the grant. Otherwise SNAPSHOT_NOT_FOUND. */
int snapshots_check_build_grant(pd_db *db, const pd_snapshot_grant *grant, pd_error *err);

/* Both pass over an id that is no such snapshot of the tenant. `ids` has commas between them. */
void snapshots_publish_upload(pd_db_transaction *transaction, const char *tenant_id, const char *id,
                              uint64_t stored_bytes);
void snapshots_release(pd_db_transaction *transaction, const char *tenant_id, const char *ids);

/* A batch of all tenants' that were made no later than `until`, by id. */
int snapshots_list_for_build(pd_db_transaction *transaction, const char *after_id, int64_t until,
                             struct snapshot_list *list, pd_arena *arena, pd_error *err);
