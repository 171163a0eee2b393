#include "services/scheduler/policy/access.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/time.h"

bool access_sees_tenant(const pd_caller *caller, const char *tenant_id)
{
    return caller->role == ROLE_OPERATOR || pd_text_equal(caller->tenant_id, tenant_id);
}

int access_check_tenant_name(const char *name, pd_error *err)
{
    if (!pd_text_is_name(name, MAX_TENANT_NAME))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.80s' is no name for a tenant; use 1 to %d lower-case letters, digits "
                       "and hyphens, with no hyphen at either end",
                       name, MAX_TENANT_NAME);
    return 0;
}

int access_check_tenant_deletion(const pd_caller *caller, const Paddock__V1__Tenant *tenant,
                                 pd_error *err)
{
    if (pd_text_equal(tenant->name, DEFAULT_TENANT))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the tenant %s holds the bootstrap key and cannot be deleted", tenant->name);
    if (pd_text_equal(tenant->id, caller->tenant_id))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s is the caller's own tenant; use an operator's key of another tenant",
                       tenant->name);
    return 0;
}

static int check_role_and_name(Paddock__V1__Role own, Paddock__V1__Role role, const char *name,
                               pd_error *err)
{
    if (!pd_role_includes(ROLE_OPERATOR, role))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%d is no role", (int)role);
    if (!pd_role_includes(own, role))
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "a key cannot make one with a higher role than its own");
    if (strlen(name) > MAX_KEY_NAME_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a key's name may have at most %d bytes",
                       MAX_KEY_NAME_BYTES);
    return 0;
}

int access_check_new_key(const pd_caller *caller, const Paddock__V1__CreateKeyRequest *request,
                         Paddock__V1__Role *role, pd_error *err)
{
    *role = request->role ? request->role : ROLE_MEMBER;
    return check_role_and_name(caller->role, *role, request->name, err);
}

int access_check_lifetime(const Google__Protobuf__Duration *lifetime, int64_t limit, int64_t now,
                          int64_t *expire_time, pd_error *err)
{
    const int64_t year_ms = INT64_C(366) * 86400 * 1000;
    int64_t lifetime_ms = pd_duration_ms(lifetime);
    if (lifetime && (lifetime_ms <= 0 || lifetime_ms > MAX_KEY_YEARS * year_ms))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a key's lifetime must be more than zero, and at most %d years",
                       MAX_KEY_YEARS);
    *expire_time = lifetime ? now + lifetime_ms * 1000 : limit;
    if (limit && *expire_time > limit)
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "a key cannot make one that outlasts it; leave the lifetime out to have "
                       "both expire together");
    return 0;
}

static int check_agent_lifetime(const Paddock__V1__Key *maker,
                                const Google__Protobuf__Duration *lifetime, int64_t now,
                                int64_t *expire_time, pd_error *err)
{
    int64_t limit = pd_timestamp_us(maker->expire_time);
    if (!lifetime) {
        *expire_time = PD_MIN(now + USUAL_AGENT_LIFETIME, limit ? limit : INT64_MAX);
        return 0;
    }
    int64_t lifetime_ms = pd_duration_ms(lifetime);
    if (lifetime_ms <= 0 || lifetime_ms > MAX_AGENT_DAYS * (24 * US_PER_HOUR / US_PER_MS))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the lifetime of an agent's key must be more than zero, and at most %d days",
                       MAX_AGENT_DAYS);
    return access_check_lifetime(lifetime, limit, now, expire_time, err);
}

int access_check_mint(const Paddock__V1__Key *maker, const Paddock__V1__MintKeyRequest *request,
                      int64_t now, Paddock__V1__Role *role, int64_t *expire_time, pd_error *err)
{
    Paddock__V1__Role highest =
        pd_role_includes(maker->role, ROLE_MEMBER) ? ROLE_MEMBER : maker->role;
    *role = request->role ? request->role : highest;
    if (check_role_and_name(maker->role, *role, request->name, err) < 0)
        return -1;
    if (!pd_role_includes(ROLE_MEMBER, *role))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "an agent's key is read-only or a member's; agents neither approve nor "
                       "manage");
    if (pd_chain_count(maker->chain, PD_LINK_KIND(AGENT)) >= PD_MAX_CHAIN_AGENTS)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "a chain has at most %d agents; mint from a key higher up",
                       PD_MAX_CHAIN_AGENTS);
    return check_agent_lifetime(maker, request->lifetime, now, expire_time, err);
}

int access_check_sign_in(const Paddock__V1__SignInRequest *request, int64_t longest_ms, int64_t now,
                         int64_t *expire_time, pd_error *err)
{
    if (longest_ms == 0)
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "SignIn takes a provider's token in place of an API key");
    int64_t lifetime_ms = request->lifetime ? pd_duration_ms(request->lifetime) : longest_ms;
    if (lifetime_ms <= 0 || lifetime_ms > longest_ms)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the lifetime must be more than zero, and by the provider's rule at most "
                       "%lld seconds",
                       (long long)longest_ms / 1000);
    *expire_time = now + lifetime_ms * US_PER_MS;
    return 0;
}

int access_check_use(const pd_caller *caller, const struct sandbox *sandbox, pd_error *err)
{
    const char *id = sandbox->id;
    if (pd_owner_check(sandbox->owner, caller->role, caller->owner, "sandbox", id, err) < 0)
        return -1;
    return pd_agent_check_sandbox(caller->chain, sandbox->chain, id, err);
}

/* A snapshot's name comes before a template's, so an agent could have others start from its work.
 */
int access_check_snapshot_name(const pd_caller *caller, const char *name, pd_error *err)
{
    if (*name && pd_chain_agent(caller->chain))
        return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_OUT_OF_SCOPE,
                              "snapshots' names are the whole tenant's, and not an agent's to "
                              "give; leave the name out, and use the id");
    return 0;
}

/* A key that an admin has made may be shared, so its holder does not revoke it. */
static bool is_below(const pd_caller *caller, const Paddock__V1__Key *key)
{
    return key && pd_text_equal(key->tenant_id, caller->tenant_id) &&
           pd_chain_descends(key->chain, caller->chain) &&
           (pd_chain_agent(key->chain) || pd_chain_count(key->chain, PD_LINK_KIND(USER)));
}

int access_check_revocation(const pd_caller *caller, const char *key_id,
                            const Paddock__V1__Key *key, pd_error *err)
{
    if (!pd_role_includes(caller->role, PD_ROLE(ADMIN)) && !is_below(caller, key))
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "key '%.20s' was not minted from this one; revoking it needs a key with "
                       "ROLE_ADMIN",
                       key_id);
    if (!key || !access_sees_tenant(caller, key->tenant_id))
        return pd_fail(err, PD_NOT_FOUND, "key '%.20s' was not found; give its id, not its secret",
                       key_id);
    if (!pd_role_includes(caller->role, key->role))
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "a key cannot revoke one with a higher role than its own");
    return 0;
}
