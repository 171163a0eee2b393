/* Sums up a sandbox's audit records as what it has done to the outside since some moment. */
#pragma once

#include "common/base/arena.h"
#include "common/base/map.h"
#include "paddock/v1/audit.pb-c.h"
#include "paddock/v1/effects.pb-c.h"

#define MAX_LISTED_EFFECTS 100

/* Set the first two, and zero the rest. */
struct tally {
    int64_t since_us;
    pd_arena *arena; /* for the result */
    pd_map by_target;
    pd_map ended_calls; /* by request id */
    const char *gap;
};

/* Newest first. It passes over what had ended by then, or did not get out. */
void tally_add(struct tally *tally, const Paddock__V1__AuditRecord *record);

/* Frees the rest of the tally. */
Paddock__V1__Effects *tally_finish(struct tally *tally);
