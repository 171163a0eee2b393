/* What the parts of the approvals share, and the one way in which an approval changes: under its
 * lock, with its audit record and its webhooks' messages in the same transaction. */
#pragma once

#include "common/rpc/server.h"
#include "common/token/token.h"
#include "services/governor/approvals/table.h"
#include "services/governor/webhooks/courier.h"

struct desk {
    pd_db *db;
    tenant_keys *keys;
    const pd_token_key *grant_key;
    int64_t holder_timeout_ms;
    int64_t max_age_ms;
    uint64_t max_entries;
    courier *deliveries;
};

struct change;
/* Alters `change->row`, which is locked. It may run again after a deadlock. */
typedef int change_step(pd_db_transaction *transaction, struct change *change, pd_error *err);

struct change {
    const struct desk *desk;
    pd_arena *arena;
    const void *request; /* for the step */
    change_step *step;
    const char *id;

    int64_t now_us;
    struct approval_row row;
    bool announced;
};

/* Locks the approval, takes the step, and saves and announces the result. */
int change_run(struct change *change, pd_error *err);

/* The same, inside a transaction of which it is the last part. After the commit: change_done. */
int change_within(pd_db_transaction *transaction, struct change *change, pd_error *err);
void change_done(const struct change *change);

/* `desk` must outlast the server. The first is HoldingService, the second ApprovalService. */
void desk_serve_holders(struct desk *desk, pd_rpc_server *server);
void desk_serve_approvers(struct desk *desk, pd_rpc_server *server);
