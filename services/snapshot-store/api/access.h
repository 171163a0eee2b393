/* Which snapshot or volume a host may mean. */
#pragma once

#include "common/rpc/identity.h"
#include "common/token/snapshot_grant.h"
#include "common/token/volume_grant.h"
#include "services/snapshot-store/catalog/snapshots.h"
#include "services/snapshot-store/snapshots/messages.h"

/* Borrows the scheduler's public key. It remembers grants, since checking one costs as much as a
 * small read. */
struct access *access_new(const pd_token_key *key);
/* Accepts NULL. */
void access_free(struct access *access);

/* What grants call this caller: its host, or PD_GRANT_HOLDER_BUILDER. */
const char *access_holder(const pd_identity *peer);

/* Fills `key` with text in `arena`. Without a grant it is one of the host's own bases. */
int access_check(struct access *access, const SnapshotAccess *shown, const char *host, bool write,
                 int64_t now_ms, struct snapshot_key *key, pd_arena *arena, pd_error *err);

/* For a write that access_check has allowed. */
bool access_waives_quota(struct access *access, const SnapshotAccess *shown, int64_t now_ms);

/* Fills `grant` with text in `arena`, if it is this host's. */
int access_check_volume(struct access *access, const char *text, const char *host, int64_t now_ms,
                        pd_volume_grant *grant, pd_arena *arena, pd_error *err);

/* For ids of tenants and snapshots. */
int check_id(const char *id, const char *field, pd_error *err);
