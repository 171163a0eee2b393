/* A service's tables, as numbered migrations. CMake's pd_migrations embeds them from .sql files. A
 * migration that has been released never changes. */
#pragma once

#include "common/db/db.h"

typedef struct pd_db_schema {
    const char *service;
    const char *const *migrations; /* each holds any number of statements */
    size_t count;
} pd_db_schema;

/* Applies the migrations that the database lacks, all or none. Replicas that start together take
 * turns. A database that a newer program has migrated is PD_FAILED_PRECONDITION. It does not wait
 * for a Postgres that is down: that is PD_UNAVAILABLE. */
int pd_db_migrate(pd_db *db, const pd_db_schema *schema, pd_error *err);

/* For a service that starts: the same, but it waits up to a minute for Postgres. */
int pd_db_migrate_once_up(pd_db *db, const pd_db_schema *schema, pd_error *err);
