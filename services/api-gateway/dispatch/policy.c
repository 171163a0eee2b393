#include "services/api-gateway/dispatch/policy.h"

#include <sodium.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/call/rights.h"
#include "common/message/time.h"
#include "common/token/api_key.h"
#include "common/token/token.h"
#include "common/token/upload_token.h"
#include "common/token/volume_token.h"
#include "paddock/v1/templates.methods.h"

/* An HMAC-SHA-256 in hex. */
enum { ACCESS_TOKEN_LENGTH = 64 };

static bool looks_like_access_token(const char *secret)
{
    return pd_is_hex(secret, ACCESS_TOKEN_LENGTH);
}

static int check_volume_method(const pd_method *method, pd_error *err)
{
    if (method->backend != PADDOCK__V1__BACKEND__BACKEND_VOLUME)
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "%s needs an API key; a volume's access token opens only its files",
                       method->name);
    return 0;
}

static int check_upload_token(const pd_method *method, const char *secret, pd_error *err)
{
    if (method != &pd_method_write_upload)
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "%s needs an API key; an upload token opens only WriteUpload", method->name);
    size_t length = strlen(secret);
    if (length > PD_MAX_UPLOAD_TOKEN_LENGTH || !pd_utf8_valid(secret, length))
        return pd_fail(err, PD_UNAUTHENTICATED, "the upload token is malformed");
    return 0;
}

/* Every JWT's header is a JSON object, and no other kind of secret starts as that does. */
static bool looks_like_provider_token(const char *secret)
{
    const char *slash = strchr(secret, '/');
    const char *token = slash ? slash + 1 : secret;
    return token[0] == 'e' && (token[1] == 'y' || token[1] == 'w') && strchr(token, '.');
}

static int check_provider_token(const char *secret, pd_error *err)
{
    size_t length = strlen(secret);
    if (length > PD_MAX_TOKEN_LENGTH || !pd_utf8_valid(secret, length))
        return pd_fail(err, PD_UNAUTHENTICATED, "the token is malformed, or has more than %d bytes",
                       PD_MAX_TOKEN_LENGTH);
    return 0;
}

int policy_classify(const pd_method *method, const char *secret, enum secret_kind *kind,
                    pd_error *err)
{
    if (pd_text_empty(secret))
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the call has no API key; send the header 'Authorization: Bearer <key>'");
    if (pd_volume_token_well_formed(secret)) {
        *kind = SECRET_VOLUME_TOKEN;
        return check_volume_method(method, err);
    }
    if (pd_text_after(secret, PD_UPLOAD_TOKEN_PREFIX)) {
        *kind = SECRET_UPLOAD_TOKEN;
        return check_upload_token(method, secret, err);
    }
    if (looks_like_provider_token(secret)) {
        *kind = SECRET_PROVIDER_TOKEN;
        return check_provider_token(secret, err);
    }
    *kind = pd_api_key_well_formed(secret) ? SECRET_API_KEY : SECRET_ACCESS_TOKEN;
    if (*kind == SECRET_API_KEY)
        return 0;
    if (!looks_like_access_token(secret))
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the secret is neither an API key (e2b_ and 40 hex digits) nor a sandbox's "
                       "access token; check that it was copied whole");
    if (method->backend != PADDOCK__V1__BACKEND__BACKEND_SANDBOX)
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "%s needs an API key; an access token opens only its sandbox's processes "
                       "and files",
                       method->name);
    return 0;
}

static const char *role_name(int role)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&paddock__v1__role__descriptor, role);
    return value ? value->name : NULL;
}

int policy_check_role(const pd_method *method, int role, pd_error *err)
{
    if (method->role == PADDOCK__V1__ROLE__ROLE_UNSPECIFIED || !role_name(role))
        return pd_fail(err, PD_PERMISSION_DENIED, "%s is not open to this key", method->name);
    if (!pd_role_includes(role, method->role))
        return pd_fail(err, PD_PERMISSION_DENIED, "%s needs a key with %s, and this one has %s",
                       method->name, role_name(method->role), role_name(role));
    return 0;
}

int policy_check_expiry(const key_record *key, int64_t now_us, pd_error *err)
{
    if (key->expire_time && pd_timestamp_us(key->expire_time) <= now_us)
        return policy_no_such_key(err);
    return 0;
}

int policy_no_such_key(pd_error *err)
{
    return pd_fail(err, PD_UNAUTHENTICATED,
                   "the API key is unknown, has expired or has been revoked");
}

int policy_no_such_sandbox(const char *sandbox_id, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND,
                          "sandbox '%.64s' was not found; it may have been deleted or timed out",
                          sandbox_id);
}

int policy_check_key(const sandbox_record *sandbox, const char *sandbox_id, const key_record *key,
                     pd_error *err)
{
    if (pd_text_empty(key->tenant_id) || !pd_text_equal(sandbox->tenant_id, key->tenant_id))
        return policy_no_such_sandbox(sandbox_id, err);
    if (pd_owner_check(sandbox->owner, key->role, key->owner, "sandbox", sandbox_id, err) < 0)
        return -1;
    return pd_agent_check_sandbox(key->chain, sandbox->chain, sandbox_id, err);
}

int policy_check_token(const sandbox_record *sandbox, const char *token, pd_error *err)
{
    size_t length = strlen(token);
    if (length == 0 || length != strlen(sandbox->access_token) ||
        sodium_memcmp(token, sandbox->access_token, length) != 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "the access token is not this sandbox's");
    return 0;
}

static bool is_routed(const sandbox_record *sandbox)
{
    return sandbox->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING && sandbox->route;
}

enum next_step policy_next_step(const sandbox_record *sandbox)
{
    if (sandbox->wakes)
        return STEP_WAKE;
    if (is_routed(sandbox))
        return STEP_RELAY;
    return sandbox->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_STARTING ? STEP_WAIT
                                                                                : STEP_REFUSE;
}

int policy_not_running(const sandbox_record *sandbox, const char *sandbox_id, pd_error *err)
{
    if (sandbox->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_FAILED)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                              "sandbox '%s' has failed: %s", sandbox_id, sandbox->failure);
    if (sandbox->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_PAUSED)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                              "sandbox '%s' is paused; resume it first", sandbox_id);
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                          "sandbox '%s' is not running; wait until it has started", sandbox_id);
}

/* The first is 0, because a route that was only out of date needs no pause. */
int64_t policy_detour_delay_ms(unsigned detours)
{
    enum { GROWTH_MS = 25, LONGEST_MS = 500 };
    int64_t total_ms = 0;
    for (int64_t i = 0; i < detours && total_ms < DETOUR_LIMIT_MS; i++)
        total_ms += PD_MIN(i * GROWTH_MS, LONGEST_MS);
    return total_ms < DETOUR_LIMIT_MS ? PD_MIN((int64_t)detours * GROWTH_MS, LONGEST_MS) : -1;
}

/* The other half of a grant's life allows for the host's clock. */
static int64_t grant_use_ms(const Paddock__Internal__V1__Route *route)
{
    return pd_duration_ms(route->lifetime) / 2;
}

static int64_t lease_ms(const Paddock__Internal__V1__Route *route)
{
    return route->lease ? pd_duration_ms(route->lease) : INT64_MAX;
}

int64_t policy_route_lifetime_ms(const sandbox_record *sandbox)
{
    if (policy_next_step(sandbox) != STEP_RELAY)
        return 0;
    return PD_MIN(PD_MIN(grant_use_ms(sandbox->route), lease_ms(sandbox->route)), ROUTE_CACHE_MS);
}

/* A host whose lease is over may have been given up just before the scheduler went away. */
int64_t policy_route_grace_ms(const sandbox_record *sandbox)
{
    if (policy_next_step(sandbox) != STEP_RELAY)
        return -1;
    return lease_ms(sandbox->route) > 0 ? grant_use_ms(sandbox->route) : 0;
}

static bool refuses_grant(const pd_error *status)
{
    return status->code == PD_UNAUTHENTICATED && !*status->reason;
}

bool policy_may_retry(const pd_error *status)
{
    return pd_error_is(status, PD_REASON_STALE_ROUTE) || refuses_grant(status);
}

bool policy_review_host_status(pd_error *status)
{
    if (refuses_grant(status))
        pd_error_set(status, PD_UNAVAILABLE, "",
                     "the route to the sandbox was out of date; try again (%s)", status->message);
    else if (pd_error_is(status, PD_REASON_STALE_ROUTE) ||
             pd_error_is(status, PD_REASON_STALE_GENERATION))
        pd_error_set(status, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING, "%s",
                     status->message);
    else if (pd_error_is(status, PD_REASON_SANDBOX_MOVED))
        status->reason[0] = '\0'; /* clients repeat a call that is unavailable for no reason */
    return status->code == PD_UNAVAILABLE || pd_error_is(status, PD_REASON_SANDBOX_NOT_FOUND) ||
           pd_error_is(status, PD_REASON_SANDBOX_NOT_RUNNING);
}
