/* The smallest policy that allows what an egress log shows. The log's text is the guest's choice:
 * it becomes a name or a literal path, or is left out, and never a wildcard or a range. */
#pragma once

#include "common/base/arena.h"
#include "common/base/map.h"
#include "paddock/v1/network.pb-c.h"

/* The name of the rules for what was refused. */
#define DRAFT_REVIEW_NAME "was denied: review"

/* Zeroed but for its options, it is empty and ready. Its size is bounded, whatever the log's. */
typedef struct draft {
    bool allowed_only;
    bool hosts_only; /* no methods and paths */
    size_t left_out; /* what no rule would help, is no destination, or found no room */
    pd_map places;
    pd_map secrets;
} draft;

void draft_add(draft *d, const Paddock__V1__EgressLogEntry *entry);

/* Call it once. The policy is valid, and lives in `arena`. */
Paddock__V1__NetworkPolicy *draft_finish(draft *d, pd_arena *arena);

void draft_done(draft *d);
