/* An installation as it was at one moment, which stays readable while its services go on.
 *
 * Postgres has no snapshot of several databases. So theirs are taken one right after another, while
 * the three tables that other databases refer to are locked. Packs never change, and only a garbage
 * collection removes them, so the view holds the store's one lease for collecting. */
#pragma once

#include <time.h>

#include "cli/backup/database.h"
#include "common/base/random.h"
#include "common/loop/ticker.h"

/* A zeroed one is closed. */
typedef struct view {
    db_session sessions[DB_COUNT];   /* each in a transaction that sees the moment */
    const char *snapshots[DB_COUNT]; /* their names, for pg_dump */
    time_t time;

    db_session leaseholder;
    char lease[PD_ID_SIZE];
    pd_ticker *renewals;
} view;

/* It waits for a collection that is under way. Close the view even if this fails. */
int view_open(view *seen, const installation *place, pd_error *err);

/* For when all has been read: fails unless collections were held off all the while. */
int view_confirm(view *seen, pd_error *err);

void view_close(view *seen);
