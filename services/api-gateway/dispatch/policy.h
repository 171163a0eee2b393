/* The dispatcher's decisions. */
#pragma once

#include "common/base/error.h"
#include "common/message/method.h"
#include "paddock/internal/v1/directory.pb-c.h"

#define KEY_CACHE_MS 5000
#define ROUTE_CACHE_MS 60000

typedef Paddock__Internal__V1__ResolveKeyResponse key_record;
typedef Paddock__Internal__V1__ResolveSandboxResponse sandbox_record;

enum secret_kind { SECRET_API_KEY, SECRET_ACCESS_TOKEN };

/* Tells by its form what `secret`, which may be NULL, claims to be. Fails if it cannot open
 * `method`. */
int policy_classify(const pd_method *method, const char *secret, enum secret_kind *kind,
                    pd_error *err);

int policy_check_role(const pd_method *method, int role, pd_error *err);

/* Whether the sandbox is open to a key of `tenant_id`, or to the holder of `token`. */
int policy_check_tenant(const sandbox_record *sandbox, const char *sandbox_id,
                        const char *tenant_id, pd_error *err);
int policy_check_token(const sandbox_record *sandbox, const char *token, pd_error *err);

int policy_check_running(const sandbox_record *sandbox, const char *sandbox_id, pd_error *err);

/* The one answer for a sandbox that is unknown, deleted or another tenant's. It is -1. */
int policy_no_such_sandbox(const char *sandbox_id, pd_error *err);

int64_t policy_route_lifetime_ms(const sandbox_record *sandbox);

/* Whether a call that a host ended with `status` casts doubt on the route that it took. Rewords a
 * status that is about the gateway's grant and not about the client's request. */
bool policy_review_host_status(pd_error *status);
