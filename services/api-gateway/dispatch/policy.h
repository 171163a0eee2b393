/* The dispatcher's decisions. */
#pragma once

#include "common/base/error.h"
#include "common/message/method.h"
#include "paddock/internal/v1/directory.pb-c.h"

#define KEY_CACHE_MS 5000
#define ROUTE_CACHE_MS 60000
#define DETOUR_LIMIT_MS 30000

typedef Paddock__Internal__V1__ResolveKeyResponse key_record;
typedef Paddock__Internal__V1__ResolveSandboxResponse sandbox_record;

enum secret_kind {
    SECRET_API_KEY,
    SECRET_PROVIDER_TOKEN,
    SECRET_VOLUME_TOKEN,
    SECRET_UPLOAD_TOKEN,
    SECRET_ACCESS_TOKEN
};

/* Tells by its form what `secret`, which may be NULL, claims to be. Fails if it cannot open
 * `method`. */
int policy_classify(const pd_method *method, const char *secret, enum secret_kind *kind,
                    pd_error *err);

int policy_check_role(const pd_method *method, int role, pd_error *err);

/* `now_us` is Unix time. */
int policy_check_expiry(const key_record *key, int64_t now_us, pd_error *err);

/* The one answer for a key that is unknown, expired or revoked. It is -1. */
int policy_no_such_key(pd_error *err);

/* Whether the sandbox is open to `key`, or to the holder of `token`. */
int policy_check_key(const sandbox_record *sandbox, const char *sandbox_id, const key_record *key,
                     pd_error *err);
int policy_check_token(const sandbox_record *sandbox, const char *token, pd_error *err);

enum next_step {
    STEP_RELAY, /* to its route */
    STEP_WAKE,
    STEP_WAIT, /* it is about to run */
    STEP_REFUSE,
};

/* What an authorized call does about a sandbox. */
enum next_step policy_next_step(const sandbox_record *sandbox);

/* Says why a sandbox without a route takes no call. It is -1. */
int policy_not_running(const sandbox_record *sandbox, const char *sandbox_id, pd_error *err);

/* The pause before a call looks for its sandbox again, when it has done so `detours` times. -1 once
 * the pauses add up to DETOUR_LIMIT_MS. */
int64_t policy_detour_delay_ms(unsigned detours);

/* The one answer for a sandbox that is unknown, deleted or another tenant's. It is -1. */
int policy_no_such_sandbox(const char *sandbox_id, pd_error *err);

/* How long a route is used without asking: never past the time at which its host could be given up.
 * And how long it may serve while the scheduler cannot be asked; -1 without a route. */
int64_t policy_route_lifetime_ms(const sandbox_record *sandbox);
int64_t policy_route_grace_ms(const sandbox_record *sandbox);

/* Whether a host says by `status` that it turned the call away unread, and that the scheduler may
 * know better. A sandbox cannot make its host say so. */
bool policy_may_retry(const pd_error *status);

/* Whether a call that a host ended with `status` casts doubt on the route that it took. Rewords a
 * status that is about the gateway's grant and not about the client's request. */
bool policy_review_host_status(pd_error *status);
