/* Batches that their senders repeat until they hear that they are stored. */
#pragma once

#include <stdatomic.h>

#include "common/db/db.h"

#define MAX_BATCH_ITEMS 5000
/* How long after its expiry a grant still vouches for what a sandbox did. */
#define GRANT_GRACE_MS (INT64_C(24) * 3600 * 1000)

int batch_check(const char *id, size_t item_count, pd_error *err);

/* Sets `*is_new`, and remembers the batch if the transaction commits. */
int batch_claim(pd_db_transaction *transaction, const char *sender, const char *id, int64_t now_us,
                bool *is_new, pd_error *err);

/* Forgets those of over two days ago. */
int batches_forget(pd_db *db, int64_t now_us, const atomic_bool *stop, pd_error *err);
