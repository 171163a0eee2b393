/* The tables of approvals and their bodies. Records that are read live in `arena`. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "services/governor/approvals/course.h"
#include "services/governor/keys.h"

struct approval_row {
    const char *tenant_id;
    ProtobufCBinaryData token;
    int64_t hold_us;   /* when its holder was last heard from */
    approval *summary; /* without headers and body */
    const record_key *key;
};

/* Fails with the reason APPROVAL_NOT_FOUND, as the next two do. */
int approvals_fail_missing(const char *id, pd_error *err);

int approvals_peek(pd_db *db, tenant_keys *keys, const char *id, struct approval_row *row,
                   pd_arena *arena, pd_error *err);
int approvals_lock(pd_db_transaction *transaction, tenant_keys *keys, const char *id,
                   struct approval_row *row, pd_arena *arena, pd_error *err);

/* A copy of its summary, with its headers and the start of its body. */
approval *approvals_detail(pd_db_transaction *transaction, const struct approval_row *row,
                           pd_arena *arena, pd_error *err);

/* Keeps others from adding approvals or webhooks to the tenant until the transaction ends. Fails
 * with PD_NOT_FOUND if it has been erased. */
int approvals_lock_tenant(pd_db_transaction *transaction, const char *tenant_id, pd_error *err);

struct approval_load {
    bool has_id; /* the approval that was asked about exists */
    int64_t tenant_open, tenant_open_bytes;
    int64_t sandbox_open, sandbox_recent;
};

/* What weighs on the tenant and the sandbox of `row`. Recent are those made after `since_us`. */
int approvals_measure(pd_db_transaction *transaction, const struct approval_row *row,
                      int64_t since_us, struct approval_load *load, pd_error *err);

/* These are queued. `request` is NULL for a tool call. Saving one that has ended drops all pieces
 * of its body but the first. */
void approvals_add(pd_db_transaction *transaction, const struct approval_row *row,
                   const Paddock__V1__HeldRequest *request);
void approvals_add_piece(pd_db_transaction *transaction, const struct approval_row *row,
                         uint32_t index, ProtobufCBinaryData data);
void approvals_save(pd_db_transaction *transaction, const struct approval_row *row);
void approvals_remove(pd_db_transaction *transaction, const char *id);

/* Fails with the reason APPROVAL_BODY_ERASED if there is no such piece. */
int approvals_read_piece(pd_db *db, const struct approval_row *row, uint64_t index,
                         ProtobufCBinaryData *data, pd_arena *arena, pd_error *err);

/* Those of the sandboxes that have one which is open, or has ended after `since_us`. */
int approvals_find_waiting(pd_db *db, char *const *sandbox_ids, size_t count, int64_t since_us,
                           pd_db_rows *found, pd_arena *arena, pd_error *err);

struct approval_query {
    const char *tenant_id;
    const char *sandbox_id;           /* "" for all */
    const char *user;                 /* only those open to this owner; NULL for all */
    Paddock__V1__ApprovalState state; /* 0 for all */
    pd_page page;
};

/* Newest first. Long URLs end a page early. */
int approvals_list(pd_db *db, tenant_keys *keys, const struct approval_query *query,
                   Paddock__V1__ListApprovalsResponse *page, pd_arena *arena, pd_error *err);
