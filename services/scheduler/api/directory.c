/* DirectoryService. */
#include <sodium.h>
#include <string.h>

#include "common/message/time.h"
#include "paddock/internal/v1/directory.rpc.h"
#include "services/scheduler/api/answers.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/lifecycle.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/policy/drain.h"
#include "services/scheduler/policy/mounts.h"
#include "services/scheduler/sign_in/sign_in.h"
#include "services/scheduler/store/keys.h"
#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/snapshots.h"

/* It is hashed once for each sandbox. */
#define MAX_SUFFIX_BYTES 256
#define SIGN_IN_RETRY_MS 100

static int resolve_key(pd_rpc_context *context,
                       const Paddock__Internal__V1__ResolveKeyRequest *request,
                       Paddock__Internal__V1__ResolveKeyResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    Paddock__V1__Key *key;
    if (*request->provider_token) {
        if (sign_in_find_key(scheduler, request->provider_token, &key, context->arena, err) < 0)
            return err->code == PD_ABORTED ? pd_rpc_again(context, SIGN_IN_RETRY_MS) : -1;
    } else if (keys_find_by_hash(scheduler->db, request->key_hash, &key, context->arena, err) < 0) {
        return -1;
    }
    if (!key || (pd_chain_agent(key->chain) && !request->knows_agents))
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the API key is unknown, has expired or has been revoked");
    answers_describe_key(key, response);
    return 0;
}

static int resolve_sandbox(pd_rpc_context *context,
                           const Paddock__Internal__V1__ResolveSandboxRequest *request,
                           Paddock__Internal__V1__ResolveSandboxResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    struct sandbox sandbox;
    if (sandboxes_get(scheduler->db, request->sandbox_id, &sandbox, context->arena, err) < 0)
        return -1;
    return answers_describe_sandbox(scheduler, &sandbox, response, context->arena, err);
}

static int check_snapshot_grant(pd_db *db, pd_snapshot_grant *grant, pd_arena *arena, pd_error *err)
{
    const char *pausing_id;
    struct sandbox sandbox;
    if (snapshots_check_grant(db, grant, &pausing_id, arena, err) < 0 ||
        (pausing_id && sandboxes_get(db, pausing_id, &sandbox, arena, err) < 0))
        return -1;
    grant->past_quota = pausing_id && move_passes_quota(&sandbox);
    return 0;
}

static int grant_snapshot(pd_rpc_context *context,
                          const Paddock__Internal__V1__GrantSnapshotRequest *request,
                          Paddock__Internal__V1__GrantSnapshotResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    pd_snapshot_grant grant = {.snapshot_id = request->snapshot_id,
                               .host_id = context->peer.host,
                               .write = request->write};
    int64_t lifetime_ms;
    if (check_snapshot_grant(scheduler->db, &grant, context->arena, err) < 0)
        return -1;
    response->grant =
        grants_issue_snapshot(scheduler->grants, &grant, &lifetime_ms, context->arena, err);
    response->lifetime = pd_duration_new(context->arena, lifetime_ms);
    return response->grant ? 0 : -1;
}

static int grant_volume(pd_rpc_context *context,
                        const Paddock__Internal__V1__GrantVolumeRequest *request,
                        Paddock__Internal__V1__GrantVolumeResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    struct sandbox sandbox;
    if (sandboxes_get(scheduler->db, request->sandbox_id, &sandbox, context->arena, err) < 0) {
        if (err->code != PD_NOT_FOUND)
            return -1;
        sandbox = sandbox_new("", context->arena);
    }
    struct mount_claim claim = {context->peer.host, request->generation, request->volume_id};
    bool write;
    int64_t lifetime_ms;
    if (mounts_check_claim(&sandbox, &claim, &write, err) < 0)
        return -1;
    response->grant = grants_issue_volume(scheduler->grants, &sandbox, request->volume_id, write,
                                          &lifetime_ms, context->arena, err);
    response->lifetime = pd_duration_new(context->arena, lifetime_ms);
    return response->grant ? 0 : -1;
}

/* `state` has taken in the prefix. */
static bool has_signed(crypto_hash_sha256_state state, const char *token,
                       const Paddock__Internal__V1__FindSignerRequest *request)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_update(&state, (const uint8_t *)token, strlen(token));
    crypto_hash_sha256_update(&state, request->suffix.data, request->suffix.len);
    crypto_hash_sha256_final(&state, digest);
    return request->digest.len == sizeof digest &&
           sodium_memcmp(digest, request->digest.data, sizeof digest) == 0;
}

static int find_signer(pd_rpc_context *context,
                       const Paddock__Internal__V1__FindSignerRequest *request,
                       Paddock__Internal__V1__FindSignerResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    if (request->suffix.len > MAX_SUFFIX_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "at most %d signed bytes may follow the token",
                       MAX_SUFFIX_BYTES);
    pd_db_rows ids;
    if (sandboxes_usable_ids(scheduler->db, &ids, context->arena, err) < 0)
        return -1;
    crypto_hash_sha256_state prefix;
    crypto_hash_sha256_init(&prefix);
    crypto_hash_sha256_update(&prefix, request->prefix.data, request->prefix.len);
    for (size_t i = 0; i < ids.count; i++) {
        response->sandbox_id = pd_db_next_text(&ids);
        response->access_token =
            secret_access_token(&scheduler->secret, response->sandbox_id, context->arena);
        if (has_signed(prefix, response->access_token, request))
            return 0;
    }
    return pd_fail(err, PD_NOT_FOUND, "no sandbox's token made this signature");
}

void api_serve_directory(struct scheduler *scheduler)
{
    static const pd_directory_service_handlers handlers = {
        .resolve_key = resolve_key,
        .resolve_sandbox = resolve_sandbox,
        .wake_sandbox = wake_sandbox,
        .grant_snapshot = grant_snapshot,
        .grant_volume = grant_volume,
        .find_signer = find_signer,
    };
    pd_serve_directory_service(scheduler->server, &handlers, scheduler);
    answers_serve_standby(scheduler);
}
