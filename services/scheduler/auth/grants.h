/* Signs the grants that gateways show to hosts, and hosts to the store, the broker and the
 * governor. Any thread may use it. */
#pragma once

#include "common/loop/loop.h"
#include "common/token/egress_grant.h"
#include "common/token/snapshot_grant.h"
#include "common/token/volume_grant.h"
#include "paddock/internal/v1/directory.pb-c.h"
#include "services/scheduler/policy/sandbox.h"

struct grants;

struct grants *grants_new(pd_loop *loop, const char *key_file, pd_error *err);
void grants_free(struct grants *grants);

/* Signs in the background while the sandbox starts, so that its first command need not wait. */
void grants_prepare(struct grants *grants, const struct sandbox *sandbox);

/* A grant in `arena` for the sandbox's present activation, with where to show it. */
Paddock__Internal__V1__Route *grants_route(struct grants *grants, const struct sandbox *sandbox,
                                           pd_arena *arena, pd_error *err);

/* The same for one of its volumes. */
char *grants_issue_volume(struct grants *grants, const struct sandbox *sandbox,
                          const char *volume_id, bool write, int64_t *lifetime_ms, pd_arena *arena,
                          pd_error *err);

/* The same for a snapshot. It sets the grant's expiry. */
char *grants_issue_snapshot(struct grants *grants, pd_snapshot_grant *grant, int64_t *lifetime_ms,
                            pd_arena *arena, pd_error *err);

/* The same for a sandbox's traffic. */
char *grants_issue_egress(struct grants *grants, pd_egress_grant *grant, pd_arena *arena,
                          pd_error *err);
