/* One private Postgres for a test program, on a socket in a scratch folder. */
#pragma once

#include "common/db/db.h"
#include "tests/unit/daemon.h"

/* For cmocka_run_group_tests. */
int postgres_setup(void **state);
int postgres_teardown(void **state);

/* Does not wait until it answers. */
void postgres_start(void);
void postgres_stop(void);

pd_db *postgres_pool(unsigned connections, int64_t wait_ms, int64_t timeout_ms);

/* Fails the test if `sql` fails. */
void run_sql(pd_db *db, const char *sql);

/* The one number that `sql` gives. */
int64_t query_number(pd_db *db, const char *sql);
