/* Copies a running installation into a backup. */
#pragma once

#include "cli/backup/folder.h"
#include "cli/backup/installation.h"

typedef struct save_totals {
    size_t copied_packs;
    size_t shared_packs;  /* with the previous backup */
    size_t missing_packs; /* that the storage has lost. The backup is made without them */
} save_totals;

/* Fills and finishes `target`, which has been begun. `previous` may be a zeroed one. */
int save_installation(const installation *place, backup *target, backup *previous,
                      save_totals *totals, pd_error *err);
