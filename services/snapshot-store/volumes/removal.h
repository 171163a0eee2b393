/* Taking apart the directories that were removed with their contents, a few names at a time. Any
 * replica can go on where another stopped. */
#pragma once

#include "services/snapshot-store/volumes/volume.h"

/* It needs no keys. */
int removal_finish(const struct volume *volume, pd_error *err);
