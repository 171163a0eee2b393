/* What happens to approvals without anybody asking: their ends, their retention, and erasure. */
#pragma once

#include <stdatomic.h>

#include "services/governor/approvals/desk.h"

/* Ends those that are overdue, and those whose holders were last heard from before `heard_us`. */
int upkeep_end_overdue(const struct desk *desk, int64_t heard_us, pd_error *err);

/* Removes those that have ended and are too old or too many. `stop` may be NULL. */
int upkeep_trim(const struct desk *desk, int64_t now_us, const atomic_bool *stop, pd_error *err);

int upkeep_erase_sandbox(const struct desk *desk, const char *tenant_id, const char *sandbox_id,
                         pd_error *err);
int upkeep_erase_tenant(const struct desk *desk, const char *tenant_id, pd_error *err);

/* Threads that do the first two. `desk` must outlast them. */
typedef struct upkeep upkeep;
upkeep *upkeep_start(const struct desk *desk);
void upkeep_stop(upkeep *self);
