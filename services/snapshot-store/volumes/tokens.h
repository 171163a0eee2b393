/* Volumes' access tokens. One is derived from the tenant's key whenever it is shown, so Postgres
 * holds only its hash. */
#pragma once

#include "common/call/caller.h"
#include "services/snapshot-store/volumes/volume.h"

char *token_of(const struct keys *keys, const char *volume_id, int64_t epoch, pd_arena *arena);

/* The caller that the token with this hash stands for, with text in `arena`. */
int token_resolve(struct store *store, struct span hash, pd_caller *caller, pd_arena *arena,
                  pd_error *err);

bool caller_has_token(const pd_caller *caller);

/* Finds the volume, with its keys. To a token's holder no other exists. */
int volume_open_for(struct volume *volume, struct store *store, const pd_caller *caller,
                    const char *reference, pd_arena *arena, pd_error *err);
