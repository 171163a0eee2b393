/* Removes the rows of what has been deleted from volumes, and finishes or undoes the work of calls
 * that died. Any number of replicas may sweep at once, and stop anywhere. */
#pragma once

#include "services/snapshot-store/store.h"

int volumes_sweep(struct store *store, pd_error *err);

/* Makes the files that have been removed due for the next sweep, whoever is still reading them:
 * those of `tenant`, or all if it is NULL. */
int volumes_end_grace(struct store *store, const char *tenant, pd_error *err);
