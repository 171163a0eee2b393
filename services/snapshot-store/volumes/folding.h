/* Moves the patches of crowded segments into pages. No reader can tell, and a segment that changes
 * meanwhile is left to whoever changed it. */
#pragma once

#include "services/snapshot-store/volumes/volume.h"

/* `crowded` holds any number of segment_key, which may repeat. A failure loses nothing, and the
 * sweep tries again, so it is only logged. */
void fold_segments(const struct volume *volume, const pd_buffer *crowded);
