#include "services/scheduler/policy/access.h"

#include <string.h>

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

int access_check_new_key(const pd_caller *caller, const Paddock__V1__CreateKeyRequest *request,
                         Paddock__V1__Role *role, pd_error *err)
{
    *role = request->role ? request->role : ROLE_MEMBER;
    if (!pd_role_includes(ROLE_OPERATOR, *role))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%d is no role", (int)*role);
    if (!pd_role_includes(caller->role, *role))
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "a key cannot make one with a higher role than its own");
    if (strlen(request->name) > MAX_KEY_NAME_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a key's name may have at most %d bytes",
                       MAX_KEY_NAME_BYTES);
    return 0;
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

int access_check_revocation(const pd_caller *caller, const char *key_id,
                            const Paddock__V1__Key *key, pd_error *err)
{
    if (!key || !access_sees_tenant(caller, key->tenant_id))
        return pd_fail(err, PD_NOT_FOUND, "key '%.20s' was not found; give its id, not its secret",
                       key_id);
    if (!pd_role_includes(caller->role, key->role))
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "a key cannot revoke one with a higher role than its own");
    return 0;
}
