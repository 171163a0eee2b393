#pragma once

#include <stdatomic.h>

#include "common/db/db.h"

/* Repeats a statement that counts the rows that it deleted, until that is less than `size`, or
 * `*stop` is set. `stop` may be NULL. */
int delete_in_steps(pd_db *db, pd_db_statement step, int64_t size, const atomic_bool *stop,
                    pd_error *err);
