/* The scheduler's checks of what tenants, identity providers and hosts send. */
#include "common/message/time.h"
#include "services/scheduler/policy/access.h"
#include "services/scheduler/policy/budget.h"
#include "services/scheduler/policy/host.h"
#include "services/scheduler/policy/mounts.h"
#include "services/scheduler/policy/provider.h"
#include "services/scheduler/policy/quota.h"
#include "services/scheduler/policy/request.h"
#include "services/scheduler/policy/requirements.h"
#include "services/scheduler/policy/retention.h"
#include "services/scheduler/policy/scope.h"
#include "services/scheduler/policy/snapshot.h"
#include "services/scheduler/policy/tokens.h"
#include "tests/fuzz/support/messages.h"

#define NOW_US INT64_C(1800000000000000)

static int check_extras(const Paddock__V1__CreateSandboxRequest *request, pd_arena *arena,
                        pd_error *err)
{
    sandbox_makeup *makeup = pd_message_new(arena, &paddock__internal__v1__makeup__descriptor);
    if (mounts_check(request->volume_mounts, request->n_volume_mounts, err) < 0 ||
        requirements_check(request->placement, err) < 0 || budget_check(request->budget, err) < 0 ||
        tokens_adopt(PD_STRING_MAP(request, tokens), makeup, arena, err) < 0)
        return -1;
    for (size_t i = 0; i < request->n_volume_mounts; i++)
        require(fuzz_is_clean_path(request->volume_mounts[i]->path));
    /* A grant has them as words on lines. */
    for (size_t i = 0; i < makeup->n_tokens; i++)
        require(!strpbrk(makeup->tokens[i]->key, " \n") &&
                !strpbrk(makeup->tokens[i]->value, " \n"));
    return 0;
}

static bool create(fuzz_bytes input, pd_arena *arena)
{
    const Paddock__V1__CreateSandboxRequest *request =
        fuzz_message(&paddock__v1__create_sandbox_request__descriptor, input, arena);
    if (!request)
        return false;
    struct sandbox sandbox = sandbox_new("tenant", arena);
    struct shape shape = DEFAULT_SHAPE;
    const environment *variables;
    pd_error err = {0};
    if (request_check_create(request, &sandbox, arena, &err) < 0 ||
        request_check_shape(SHAPE_WISH(request), &shape, &err) < 0 ||
        check_extras(request, arena, &err) < 0 ||
        !(variables = request_environment(request, NULL, arena, &err)))
        return fuzz_refused(&err);
    require(shape.vcpus >= 1 && shape.vcpus <= MAX_VCPUS && shape.disk_mib <= MAX_DISK_MIB);
    require(shape.memory_mib >= MIN_MEMORY_MIB && shape.memory_mib <= MAX_MEMORY_MIB);
    require(sandbox.timeout_ms >= NO_TIMEOUT &&
            sandbox.timeout_ms <= MAX_TIMEOUT_DAYS * INT64_C(86400000));
    for (size_t i = 0; i < variables->n_env; i++)
        require(*variables->env[i]->key && !strchr(variables->env[i]->key, '='));
    fuzz_require_sendable(sandbox_describe(&sandbox, arena));
    return true;
}

static Paddock__V1__Scope *read_scope(const Paddock__V1__Scope *outer, fuzz_bytes bytes,
                                      pd_arena *arena)
{
    Paddock__V1__Scope *read = fuzz_message(&paddock__v1__scope__descriptor, bytes, arena);
    pd_error err = {0};
    if (read && !((read = scope_normal_copy(read, arena, &err)) &&
                  (read = scope_narrow(outer, read, (struct rule_set_list){0}, arena, &err))))
        fuzz_refused(&err);
    return read;
}

/* A scope, a wish for one below it, and a name. What is below never admits more. */
static bool scope(fuzz_bytes input, pd_arena *arena)
{
    const Paddock__V1__Scope *outer = read_scope(NULL, fuzz_part(&input), arena);
    const Paddock__V1__Scope *inner = outer ? read_scope(outer, fuzz_part(&input), arena) : NULL;
    const char *name = fuzz_text(input, arena);
    for (enum scope_list list = SCOPE_SECRETS; inner && list <= SCOPE_AUDIENCES; list++)
        require(scope_admits(outer, list, name) || !scope_admits(inner, list, name));
    return inner;
}

/* A provider, and after "%%" the claims of a token of its. */
static bool provider(fuzz_bytes input, pd_arena *arena)
{
    Paddock__V1__Provider *given =
        fuzz_message(&paddock__v1__provider__descriptor, fuzz_part(&input), arena);
    pd_auto(json_t) json_t *claims = fuzz_json(input);
    struct admission admitted;
    pd_error err = {0};
    if (!given || !json_is_object(claims))
        return false;
    if (provider_normalize(given, arena, &err) < 0 ||
        provider_admit(given, claims, NULL, &admitted, arena, &err) < 0)
        return fuzz_refused(&err);
    fuzz_require_sendable(admitted.chain);
    require(admitted.max_lifetime_ms > 0 &&
            admitted.max_lifetime_ms <= MAX_SIGN_IN_DAYS * INT64_C(86400000));
    bool role_is_granted = false;
    for (size_t i = 0; i < given->n_rules; i++)
        role_is_granted |= given->rules[i]->role == admitted.role;
    require(role_is_granted);
    return true;
}

static bool tiers(fuzz_bytes input, pd_arena *arena)
{
    struct retention read = {0};
    pd_error err = {0};
    if (retention_parse_tiers(fuzz_text(input, arena), &read, &err) < 0)
        return fuzz_refused(&err);
    require(read.tier_count <= MAX_TIERS);
    for (const struct tier *tier = read.tiers; tier < read.tiers + read.tier_count; tier++)
        require(tier->interval > 0 && tier->keep_for / tier->interval <= MAX_KEPT_PER_TIER);
    return true;
}

/* An admin makes it. */
static bool key(fuzz_bytes input, pd_arena *arena)
{
    const Paddock__V1__CreateKeyRequest *request =
        fuzz_message(&paddock__v1__create_key_request__descriptor, input, arena);
    const pd_caller caller = {.role = PD_ROLE(ADMIN)};
    Paddock__V1__Role role;
    int64_t expire_us;
    pd_error err = {0};
    if (!request)
        return false;
    if (access_check_new_key(&caller, request, &role, &err) < 0 ||
        access_check_lifetime(request->lifetime, 0, NOW_US, &expire_us, &err) < 0)
        return fuzz_refused(&err);
    require(pd_role_includes(caller.role, role));
    require(request->lifetime ? expire_us > NOW_US : expire_us == 0);
    return true;
}

/* The maker's key, and after "%%" its request. */
static bool mint(fuzz_bytes input, pd_arena *arena)
{
    const Paddock__V1__Key *maker =
        fuzz_message(&paddock__v1__key__descriptor, fuzz_part(&input), arena);
    const Paddock__V1__MintKeyRequest *request =
        fuzz_message(&paddock__v1__mint_key_request__descriptor, input, arena);
    Paddock__V1__Role role;
    int64_t expire_us;
    pd_error err = {0};
    if (!maker || !request)
        return false;
    if (access_check_mint(maker, request, NOW_US, &role, &expire_us, &err) < 0)
        return fuzz_refused(&err);
    int64_t limit_us = pd_timestamp_us(maker->expire_time);
    require(pd_role_includes(maker->role, role) && pd_role_includes(PD_ROLE(MEMBER), role));
    require(expire_us != 0 && (limit_us == 0 || expire_us <= limit_us));
    return true;
}

static bool quota(fuzz_bytes input, pd_arena *arena)
{
    const Paddock__V1__UpdateQuotaRequest *request =
        fuzz_message(&paddock__v1__update_quota_request__descriptor, input, arena);
    Paddock__V1__Quota changed = PADDOCK__V1__QUOTA__INIT;
    pd_error err = {0};
    if (!request || !(quota_update(&changed, request, &err) == 0 || fuzz_refused(&err)))
        return false;
    require(!changed.calls_per_second || changed.calls_per_second->value > 0);
    fuzz_require_sendable(&changed);
    return true;
}

static bool check_name(int (*check)(const char *, pd_error *), fuzz_bytes input, pd_arena *arena)
{
    const char *name = fuzz_text(input, arena);
    pd_error err = {0};
    if (check(name, &err) < 0)
        return fuzz_refused(&err);
    require(*name != '-' && fuzz_is_one_line(name) && !strpbrk(name, "/ *>"));
    return true;
}

static bool tenant_name(fuzz_bytes input, pd_arena *arena)
{
    return check_name(access_check_tenant_name, input, arena);
}

static bool snapshot_name(fuzz_bytes input, pd_arena *arena)
{
    return check_name(snapshot_check_name, input, arena);
}

static bool host_name(fuzz_bytes input, pd_arena *arena)
{
    return check_name(host_check_new_id, input, arena);
}

/* A line with its subject, and the message. A host is only ever the one that its subject names. */
static bool heartbeat(fuzz_bytes input, pd_arena *arena)
{
    const char *subject = fuzz_line(&input, arena);
    const void *given = fuzz_message(&paddock__internal__v1__heartbeat__descriptor, input, arena);
    if (!given)
        return false;
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(given, &bytes);
    const char *id;
    host_report *report;
    pd_error err = {0};
    if (host_parse_heartbeat(subject, bytes.data, bytes.length, &id, &report, arena, &err) < 0)
        return fuzz_refused(&err);
    require(strstr(subject, pd_arena_format(arena, ".%s.", id)) && !strchr(report->address, '/'));
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"create", create},
        {"scope", scope},
        {"provider", provider},
        {"tiers", tiers},
        {"key", key},
        {"mint", mint},
        {"quota", quota},
        {"tenant", tenant_name},
        {"snapshot", snapshot_name},
        {"host", host_name},
        {"heartbeat", heartbeat},
        {0},
    };
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("scheduler_requests", fuzz_one)
