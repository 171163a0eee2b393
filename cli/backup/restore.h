/* Fills an empty installation from a backup that has been checked. */
#pragma once

#include "cli/backup/folder.h"
#include "cli/backup/installation.h"

/* It writes nothing unless the databases, the storage and the keys' folder are all empty. */
int restore_installation(const backup *source, const installation *place, pd_error *err);

/* Makes a local fleet, which is down, in a folder that is locked and has none. If it fails, only
 * the operator's settings and authorities stay. */
int restore_fleet(const backup *source, fleet *f, pd_error *err);
