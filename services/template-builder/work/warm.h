/* Memory snapshots: an origin's disk, booted in one shape on one runtime, with its start command
 * running and ready. */
#pragma once

#include "services/template-builder/policy/origin.h"
#include "services/template-builder/tables/cache.h"
#include "services/template-builder/work/build_log.h"

struct warming {
    struct origin origin;
    const Paddock__V1__Shape *shape;
    const char *runtime; /* NULL for any */
    build_log *log;

    /* The results, in the job's arena. */
    struct memory memory;
    uint64_t stored_bytes;
    Paddock__V1__BuildFailure *failure; /* as start_and_await leaves it */
};

/* The snapshot is held for the job, but not yet in the cache. */
int warm_up(struct job *job, struct warming *warming, pd_error *err);

/* Has that done and cached in the background, once however many ask. It copies what it needs.
 * `holder` gets the id of the job, as for leases_claim. If `holder` is NULL, nobody waits for it,
 * and a failure is not repeated for a minute. */
int warm_in_background(struct builder *builder, const struct scope *scope,
                       const struct warming *warming, char holder[PD_ID_SIZE], pd_error *err);
