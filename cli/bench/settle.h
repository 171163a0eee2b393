/* Waiting until the last sample's after-effects are over, so that they do not slow the next. */
#pragma once

#include "cli/client/client.h"

/* Waits until every ready host reports a full pool, in a heartbeat no older than `since_us`. Sets
 * `any_pool` to whether one of them keeps a pool. */
int await_full_pools(client *api, int64_t since_us, bool *any_pool, pd_error *err);

/* What the hosts have fetched from the store, by heartbeats that are sent after this call begins.
 */
int read_fetched_bytes(client *api, uint64_t *bytes, pd_error *err);

/* Waits for this machine's CPUs to fall idle, and returns whether they did. */
bool await_idle_machine(int64_t timeout_ms);
