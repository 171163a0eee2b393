/* A replica's copy of the table of hosts, so that a placement neither reads nor locks them all. It
 * only proposes: the rows of the chosen hosts decide, and a refusal rests on a fresh copy. */
#pragma once

#include "common/db/db.h"
#include "services/scheduler/policy/placement.h"

struct roster;

struct roster *roster_new(void);
void roster_free(struct roster *roster);

/* Runs `look` on the copy, which it must not keep. It holds up every placement meanwhile. */
typedef void roster_reader(struct host_list hosts, void *user);
int roster_consult(struct roster *roster, pd_db_transaction *transaction, roster_reader *look,
                   void *user, pd_error *err);

struct berth {
    const char *host_id;
    const char *address;
    const char *runtime;
};

struct reservation {
    struct demand demand;
    size_t count;
    const char *vacated_host; /* one whose usage the transaction will change too, or NULL */
    struct berth *berths;     /* the result: `count` of them */
};

/* Finds room for all or none, and locks those hosts. Lock sandboxes and snapshots
 * first. If another has taken the room, the transaction starts over. */
int roster_reserve(struct roster *roster, pd_db_transaction *transaction,
                   struct reservation *reservation, pd_arena *arena, pd_error *err);
