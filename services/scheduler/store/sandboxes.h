/* The table of sandboxes. Records that are read live in `arena`. */
#pragma once

#include "common/db/db.h"
#include "services/scheduler/policy/lifecycle.h"
#include "services/scheduler/policy/page.h"
#include "services/scheduler/policy/request.h"

/* A deleted sandbox's record outlasts the idempotency key of its create. */
#define DELETED_RETENTION (25 * US_PER_HOUR)

struct sandbox_list {
    struct sandbox *items;
    size_t count;
};

/* Both find deleted sandboxes too, and fail with PD_NOT_FOUND if there is no record. */
int sandboxes_get(pd_db *db, const char *id, struct sandbox *sandbox, pd_arena *arena,
                  pd_error *err);
int sandboxes_lock(pd_db_transaction *transaction, const char *id, struct sandbox *sandbox,
                   pd_arena *arena, pd_error *err);

/* Applies the move to a sandbox that is new or locked, and queues its record and its event. */
int sandboxes_move(pd_db_transaction *transaction, struct sandbox *sandbox, const struct move *move,
                   pd_error *err);

/* The same as a transaction of its own, for a sandbox that was read earlier. If its record has
 * changed since, the move is not made. Either way `sandbox` is brought up to date. */
int sandboxes_move_if_unchanged(pd_db *db, struct sandbox *sandbox, const struct move *move,
                                pd_arena *arena, pd_error *err);

/* Leaves out those that are gone. Gives up to one more than the page's size. */
int sandboxes_list(pd_db *db, const char *tenant_id, const struct sandbox_filter *filter,
                   const struct page *page, struct sandbox_list *list, pd_arena *arena,
                   pd_error *err);

/* Those for which the host should have a VM. */
int sandboxes_on_host(pd_db *db, const char *host_id, struct sandbox_list *list, pd_arena *arena,
                      pd_error *err);

/* Up to `limit` that have expired by `now`, and as many that were created before `started_by` and
 * are still starting. */
int sandboxes_overdue(pd_db *db, int64_t now, int64_t started_by, size_t limit,
                      struct sandbox_list *list, pd_arena *arena, pd_error *err);

/* One text column. */
int sandboxes_running_ids(pd_db *db, pd_db_rows *ids, pd_arena *arena, pd_error *err);
