/* Every upload and every collection holds a lease, which a thread renews. Each of its changes
 * checks the lease, so work that was given up for dead can do no harm if it wakes again. */
#pragma once

#include "common/base/random.h"
#include "common/db/db.h"

struct leases *leases_start(pd_db *db);
void leases_stop(struct leases *leases);

/* A zeroed one is not held. */
struct lease {
    struct leases *owner;
    char id[PD_ID_SIZE];
    bool ended; /* its row is known to be gone */
};

int lease_for_upload(struct leases *leases, const char *tenant, struct lease *lease, pd_error *err);
/* Fails with PD_ALREADY_EXISTS while any replica collects. */
int lease_for_collection(struct leases *leases, struct lease *lease, pd_error *err);
void lease_release(struct lease *lease);

/* Fails if the lease is lost. Otherwise it cannot be lost until the transaction ends. */
int lease_check(const struct lease *lease, pd_db_transaction *transaction, pd_error *err);
/* Runs one statement after that check. `arena` and `rows` may be NULL. */
int lease_run(const struct lease *lease, pd_db_statement statement, pd_arena *arena,
              pd_db_rows *rows, pd_error *err);
/* Ends the lease with the transaction. */
void lease_queue_end(const struct lease *lease, pd_db_transaction *transaction);

/* Ends the leases that have expired, and gives the ids of the uploads that go on, joined by spaces:
 * those of `tenant`, or all if it is NULL, and only those `among` an earlier result unless that is
 * NULL. Returns NULL on failure. */
const char *leases_of_uploads(struct leases *leases, const char *tenant, const char *among,
                              pd_arena *arena, pd_error *err);
