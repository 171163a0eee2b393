/* The table of sandboxes. Records that are read live in `arena`. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "services/scheduler/policy/lifecycle.h"
#include "services/scheduler/policy/request.h"

/* A deleted sandbox's record outlasts the idempotency key of its create. */
#define DELETED_RETENTION (25 * US_PER_HOUR)

struct sandbox_list {
    struct sandbox *items;
    size_t count;
};

/* These find deleted sandboxes too, and fail with PD_NOT_FOUND if there is no record. */
int sandboxes_get(pd_db *db, const char *id, struct sandbox *sandbox, pd_arena *arena,
                  pd_error *err);
int sandboxes_peek(pd_db_transaction *transaction, const char *id, struct sandbox *sandbox,
                   pd_arena *arena, pd_error *err);
int sandboxes_lock(pd_db_transaction *transaction, const char *id, struct sandbox *sandbox,
                   pd_arena *arena, pd_error *err);

/* Applies the move to a sandbox that is new or locked, and queues its event. Save it afterwards. */
int sandboxes_move(pd_db_transaction *transaction, struct sandbox *sandbox, const struct move *move,
                   pd_error *err);

/* Queues the record of a sandbox that is new or locked. */
void sandboxes_save(pd_db_transaction *transaction, struct sandbox *sandbox);

/* Queued, for a locked sandbox. Nothing else changes the policy of one that exists. */
void sandboxes_save_policy(pd_db_transaction *transaction, const struct sandbox *sandbox);
void sandboxes_save_ports(pd_db_transaction *transaction, const struct sandbox *sandbox);
void sandboxes_save_recovery(pd_db_transaction *transaction, const struct sandbox *sandbox);

/* Says that the holder of `claim` still drives the sandbox's operation; `held` tells if that is so.
 * `heartbeat_time` is that of the sandbox's host. */
int sandboxes_renew_claim(pd_db *db, const char *id, const char *claim, bool *held,
                          int64_t *heartbeat_time, pd_error *err);

/* Leaves out those that are gone. Gives up to one more than the page's size. */
int sandboxes_list(pd_db *db, const char *tenant_id, const struct sandbox_filter *filter,
                   const pd_page *page, struct sandbox_list *list, pd_arena *arena, pd_error *err);

/* Those for which the host should have a VM, the longest without a snapshot first. */
int sandboxes_on_host(pd_db *db, const char *host_id, struct sandbox_list *list, pd_arena *arena,
                      pd_error *err);

/* The same in no order, and with only the fields that reconcile_decide reads. */
int sandboxes_outline_on_host(pd_db *db, const char *host_id, struct sandbox_list *list,
                              pd_arena *arena, pd_error *err);

/* As sandboxes_on_host, but oldest first, together with all that have an operation anywhere. */
int sandboxes_on_host_or_busy(pd_db *db, const char *host_id, struct sandbox_list *list,
                              pd_arena *arena, pd_error *err);

/* Up to `limit` that have a VM, by host and then by id, from the one after that host and id. */
int sandboxes_with_vm(pd_db *db, const char *after_host_id, const char *after_id, size_t limit,
                      struct sandbox_list *list, pd_arena *arena, pd_error *err);

/* Up to `limit` whose timeout can be acted on now. */
int sandboxes_overdue(pd_db *db, int64_t now, size_t limit, struct sandbox_list *list,
                      pd_arena *arena, pd_error *err);

/* Up to `limit` that are paused, and due to be resumed without a call. */
int sandboxes_stranded(pd_db *db, int64_t now, size_t limit, struct sandbox_list *list,
                       pd_arena *arena, pd_error *err);

/* Each of these gives one text column. */

/* Those that run or are paused. */
int sandboxes_usable_ids(pd_db *db, pd_db_rows *ids, pd_arena *arena, pd_error *err);
/* Those with an operation whose claim was last renewed before `time`. */
int sandboxes_unattended_ids(pd_db *db, int64_t time, pd_db_rows *ids, pd_arena *arena,
                             pd_error *err);
/* Some of those whose history has changed or aged since it was last reviewed. */
int sandboxes_unreviewed_ids(pd_db *db, int64_t history_now, pd_db_rows *ids, pd_arena *arena,
                             pd_error *err);

/* Queued, for a locked sandbox. 0 is never. Saving a sandbox makes a review due again. */
void sandboxes_plan_review(pd_db_transaction *transaction, const char *id, int64_t history_time);
