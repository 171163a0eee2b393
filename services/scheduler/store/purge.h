#pragma once

#include "common/db/db.h"

/* Removes a batch of each kind of row that nobody needs any more. */
int purge_old_rows(pd_db *db, int64_t now, pd_error *err);
