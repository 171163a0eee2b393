/* Verifies grants, for any number of threads. A host shows the same one again and again, and a
 * signature costs as much as a small read, so one that was good is remembered until it expires. */
#pragma once

#include "common/token/egress_grant.h"
#include "common/token/snapshot_grant.h"
#include "common/token/volume_grant.h"

typedef struct pd_grant_cache pd_grant_cache;

/* `key` must outlast the result. It starts afresh when it holds `capacity` grants of one kind. */
pd_grant_cache *pd_grant_cache_new(const pd_token_key *key, size_t capacity);
/* Accepts NULL. */
void pd_grant_cache_free(pd_grant_cache *cache);
PD_DEFINE_CLEANUP(pd_grant_cache, pd_grant_cache_free)

/* Each does what its kind's verify function does, with no grace. `text` is not NULL. */
int pd_grant_cache_egress(pd_grant_cache *cache, const char *text, int64_t now_ms,
                          pd_egress_grant *grant, pd_arena *arena, pd_error *err);
int pd_grant_cache_snapshot(pd_grant_cache *cache, const char *text, int64_t now_ms,
                            pd_snapshot_grant *grant, pd_arena *arena, pd_error *err);
int pd_grant_cache_volume(pd_grant_cache *cache, const char *text, int64_t now_ms,
                          pd_volume_grant *grant, pd_arena *arena, pd_error *err);
