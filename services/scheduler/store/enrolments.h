/* The tables of join tokens, and of the hosts that have joined. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "paddock/v1/hosts.pb-c.h"
#include "services/scheduler/auth/secret.h"

void join_tokens_add(pd_db_transaction *transaction, const Paddock__V1__JoinToken *token);

/* Those that can be used at `now`. Gives up to one more than the page's size. */
int join_tokens_list(pd_db *db, const pd_page *page, int64_t now, Paddock__V1__JoinToken ***tokens,
                     size_t *count, pd_arena *arena, pd_error *err);

int join_tokens_revoke(pd_db_transaction *transaction, const char *id, pd_error *err);

struct enrolment {
    const char *host_id;
    const char *token_id;
    struct digest request; /* tells a repeat from another host */
    int64_t time;
    int64_t expire_time; /* of its certificates */
};

/* Uses the token once and records the host, unless this very request has done so. */
int enrolments_add(pd_db_transaction *transaction, const struct enrolment *enrolment,
                   pd_error *err);

/* Notes a new certificate. PD_PERMISSION_DENIED unless the host has joined and is not removed. */
int enrolments_renew(pd_db *db, const char *host_id, bool for_worker, int64_t expire_time,
                     pd_error *err);

/* When the first of its certificates ends; 0 for a host that has not joined, or is removed. */
int enrolments_expiry(pd_db *db, const char *host_id, int64_t *time, pd_error *err);

/* `ended` tells whether the host had joined, and was not removed before. */
int enrolments_end(pd_db_transaction *transaction, const char *host_id, int64_t now, bool *ended,
                   pd_error *err);
