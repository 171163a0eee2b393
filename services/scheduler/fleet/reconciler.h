/* The reconciler's work by the clock: it expires timeouts, takes over abandoned operations,
 * resumes stranded sandboxes, checks the hosts' leases and purges old rows. Whatever needs a host's
 * word, it leaves to the inspector. Every replica runs one; each step is safe to take twice. */
#pragma once

#include "services/scheduler/scheduler.h"

struct reconciler *reconciler_start(struct scheduler *scheduler, int64_t lease_ms);
void reconciler_stop(struct reconciler *reconciler);

/* From any thread: a sandbox expires in `delay_ms`, which may be before the next round. */
void reconciler_expect_expiry(struct reconciler *reconciler, int64_t delay_ms);
