/* What the store does by itself, regularly: collecting garbage, and wiping expired keys. */
#pragma once

#include "services/snapshot-store/store.h"

struct janitor *janitor_start(pd_loop *loop, struct store *store, int64_t interval_ms,
                              int64_t base_lifetime_ms);

/* Once the store is stopping. Accepts NULL. */
void janitor_stop(struct janitor *janitor);
