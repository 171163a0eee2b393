/* Which memory is worth fetching before a restored guest asks for it. Lists are as in extents.h.
 *
 * A fault has the host's kernel read the pages around it too, and the guest waits for them all. So
 * a page helps only together with its surroundings. */
#pragma once

#include "services/host-worker/pager/client/extents.h"

#define PREFETCH_BEHIND (64 * PD_KIB)
#define PREFETCH_AHEAD (192 * PD_KIB)
/* Of what changed lately. More would be a workload's data rather than what the guest runs on. */
#define PREFETCH_MAX_RECENT (32 * PD_MIB)

/* Drops the shortest runs of `changed` until the rest, with their surroundings, are within that. */
void prefetch_choose_recent(pd_buffer *changed, uint64_t memory_size);

/* Adds the surroundings to each extent. These may come in any order, and overlap. */
void prefetch_surround(pd_buffer *list, uint64_t memory_size);
