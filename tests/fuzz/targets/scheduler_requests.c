/* The scheduler's checks of what tenants and identity providers send. */
#include "services/scheduler/policy/provider.h"
#include "services/scheduler/policy/request.h"
#include "services/scheduler/policy/retention.h"
#include "services/scheduler/policy/scope.h"
#include "tests/fuzz/support/messages.h"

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

bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"create", create}, {"scope", scope}, {"provider", provider}, {"tiers", tiers}, {0}};
    return fuzz_choose(modes, input, arena);
}
