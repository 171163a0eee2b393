/* Who may do what to tenants, keys and sandboxes. The gateway has checked the method's least role
 * already. */
#pragma once

#include "common/call/caller.h"
#include "paddock/v1/identity.pb-c.h"
#include "services/scheduler/policy/sandbox.h"

#define DEFAULT_TENANT "default"
#define MAX_TENANT_NAME 63
#define MAX_KEY_NAME_BYTES 256
#define MAX_KEY_YEARS 100
#define USUAL_AGENT_LIFETIME US_PER_HOUR
#define MAX_AGENT_DAYS 30

#define ROLE_MEMBER PADDOCK__V1__ROLE__ROLE_MEMBER
#define ROLE_OPERATOR PADDOCK__V1__ROLE__ROLE_OPERATOR

/* Whether the caller may know that the tenant and its keys exist. */
bool access_sees_tenant(const pd_caller *caller, const char *tenant_id);

int access_check_tenant_name(const char *name, pd_error *err);
int access_check_tenant_deletion(const pd_caller *caller, const Paddock__V1__Tenant *tenant,
                                 pd_error *err);

/* Gives the role of the key to be made. */
int access_check_new_key(const pd_caller *caller, const Paddock__V1__CreateKeyRequest *request,
                         Paddock__V1__Role *role, pd_error *err);

/* Gives the time at which the key is to expire, or 0. `limit` is that of the caller's own key. */
int access_check_lifetime(const Google__Protobuf__Duration *lifetime, int64_t limit, int64_t now,
                          int64_t *expire_time, pd_error *err);

/* Gives the role of the agent's key that `maker` is to mint, and the time at which it expires. */
int access_check_mint(const Paddock__V1__Key *maker, const Paddock__V1__MintKeyRequest *request,
                      int64_t now, Paddock__V1__Role *role, int64_t *expire_time, pd_error *err);

/* Gives the time at which a user's key expires. `longest_ms` is 0 unless a token made the call. */
int access_check_sign_in(const Paddock__V1__SignInRequest *request, int64_t longest_ms, int64_t now,
                         int64_t *expire_time, pd_error *err);

/* Whether a sandbox of the caller's tenant, and so its snapshots, are open to the caller. */
int access_check_use(const pd_caller *caller, const struct sandbox *sandbox, pd_error *err);

/* `name` is "" if the snapshot is to have none. */
int access_check_snapshot_name(const pd_caller *caller, const char *name, pd_error *err);

/* `key` is NULL if there is none with that id. */
int access_check_revocation(const pd_caller *caller, const char *key_id,
                            const Paddock__V1__Key *key, pd_error *err);
