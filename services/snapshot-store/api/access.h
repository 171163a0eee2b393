/* Which snapshot or volume a host may mean. */
#pragma once

#include "common/rpc/identity.h"
#include "common/token/grant_cache.h"
#include "services/snapshot-store/catalog/snapshots.h"
#include "services/snapshot-store/snapshots/messages.h"

/* What grants call this caller: its host, or PD_GRANT_HOLDER_BUILDER. */
const char *access_holder(const pd_identity *peer);

/* Fills `key` with text in `arena`. Without a grant it is one of the host's own bases. */
int access_check(pd_grant_cache *grants, const SnapshotAccess *shown, const char *host, bool write,
                 int64_t now_ms, struct snapshot_key *key, pd_arena *arena, pd_error *err);

/* For a write that access_check has allowed. */
bool access_waives_quota(pd_grant_cache *grants, const SnapshotAccess *shown, int64_t now_ms);

/* Fills `grant` with text in `arena`, if it is this host's. */
int access_check_volume(pd_grant_cache *grants, const char *text, const char *host, int64_t now_ms,
                        pd_volume_grant *grant, pd_arena *arena, pd_error *err);

/* For ids of tenants and snapshots. */
int check_id(const char *id, const char *field, pd_error *err);
