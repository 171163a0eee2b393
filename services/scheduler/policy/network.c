#include "services/scheduler/policy/network.h"

#include <string.h>
#include <strings.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/secret_name.h"
#include "services/scheduler/policy/access.h"

#define HIDDEN_VALUE "(hidden)"
#define AWS_KEY_ID "AWS_ACCESS_KEY_ID"
/* Clients refuse to sign without one. The gateway discards their signatures. */
#define AWS_SECRET_KEY "AWS_SECRET_ACCESS_KEY"
#define AWS_DUMMY_KEY "paddock-signs-outside-the-sandbox"

network_policy *network_normal_copy(const network_policy *given, bool is_ceiling, pd_arena *arena,
                                    pd_error *err)
{
    network_policy *policy = given
                                 ? pd_message_copy(arena, &given->base)
                                 : pd_message_new(arena, &paddock__v1__network_policy__descriptor);
    return pd_policy_normalize(policy, is_ceiling, arena, err) < 0 ? NULL : policy;
}

const char *network_includes(const network_policy *policy, pd_arena *arena)
{
    pd_autobuffer pd_buffer names = {0};
    for (size_t i = 0; i < policy->n_include; i++)
        pd_buffer_printf(&names, "%s%s", i ? "," : "", policy->include[i]);
    return pd_arena_strdup(arena, pd_buffer_text(&names));
}

static bool is_aws(const char *name, Paddock__V1__Secret *const *secrets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(secrets[i]->name, name) == 0)
            return secrets[i]->kind == PADDOCK__V1__SECRET_KIND__SECRET_KIND_AWS;
    return false;
}

static int check_header_secrets(const network_policy *policy, Paddock__V1__Secret *const *secrets,
                                size_t count, pd_arena *arena, pd_error *err)
{
    network_policy headers_alone = *policy;
    headers_alone.n_secrets = 0;
    for (const char **name = pd_policy_secret_names(&headers_alone, arena); *name; name++)
        if (is_aws(*name, secrets, count))
            return pd_fail_reason(err, PD_INVALID_ARGUMENT, PD_REASON_POLICY_INVALID,
                                  "set_headers: %s holds AWS credentials, which sign requests and "
                                  "go in no header; list it under secrets instead",
                                  *name);
    return 0;
}

policy_record *network_record(network_policy *policy, Paddock__V1__Secret *const *secrets,
                              size_t secret_count, pd_arena *arena, pd_error *err)
{
    if (check_header_secrets(policy, secrets, secret_count, arena, err) < 0)
        return NULL;
    policy_record *record =
        pd_message_new(arena, &paddock__internal__v1__policy_record__descriptor);
    record->policy = policy;
    bool has_aws = false;
    for (size_t i = 0; i < policy->n_secrets; i++) {
        const char *name = policy->secrets[i];
        bool is_first_aws = !has_aws && is_aws(name, secrets, secret_count);
        has_aws |= is_first_aws;
        pd_message_put(&record->base, "variables", is_first_aws ? AWS_KEY_ID : name,
                       pd_secret_placeholder(name, arena), arena);
        if (is_first_aws)
            pd_message_put(&record->base, "variables", AWS_SECRET_KEY, AWS_DUMMY_KEY, arena);
    }
    return record;
}

effective_policy *network_effective(const network_policy *policy, struct rule_set_list included,
                                    const struct bounds *bounds, pd_arena *arena, pd_error *err)
{
    effective_policy *effective = pd_message_new(arena, &paddock__v1__effective_policy__descriptor);
    effective->grant = bounds->grant;
    if (!(effective->policy = pd_policy_expand(policy, included.items, included.count, arena, err)))
        return NULL;
    effective->ceilings = pd_arena_array(arena, bounds->ceiling_count, sizeof *effective->ceilings);
    for (size_t i = 0; i < bounds->ceiling_count; i++) {
        Paddock__V1__Ceiling *ceiling = effective->ceilings[effective->n_ceilings++] =
            pd_message_new(arena, &paddock__v1__ceiling__descriptor);
        ceiling->kind = bounds->ceilings[i]->kind;
        ceiling->policy = pd_policy_expand(bounds->ceilings[i]->policy, bounds->rule_sets.items,
                                           bounds->rule_sets.count, arena, err);
        if (!ceiling->policy)
            return NULL;
    }
    return effective;
}

effective_policy *network_closed(const char *why, pd_arena *arena)
{
    effective_policy *effective = pd_message_new(arena, &paddock__v1__effective_policy__descriptor);
    network_policy *policy = effective->policy =
        pd_message_new(arena, &paddock__v1__network_policy__descriptor);
    policy->rules = pd_arena_array(arena, 1, sizeof *policy->rules);
    Paddock__V1__NetworkRule *rule = policy->rules[policy->n_rules++] =
        pd_message_new(arena, &paddock__v1__network_rule__descriptor);
    rule->name = (char *)why;
    rule->action = policy->default_action = PADDOCK__V1__ACTION__ACTION_DENY;
    return effective;
}

void network_hide_from(const pd_caller *caller, const struct sandbox *sandbox,
                       network_policy *policy)
{
    bool may_use =
        pd_role_includes(caller->role, ROLE_MEMBER) && access_check_use(caller, sandbox, NULL) == 0;
    for (size_t i = 0; !may_use && i < policy->n_set_headers; i++)
        for (size_t j = 0; j < policy->set_headers[i]->n_headers; j++)
            policy->set_headers[i]->headers[j]->value = HIDDEN_VALUE;
}

int network_check_ceiling_change(const pd_caller *caller,
                                 const Paddock__V1__SetCeilingRequest *request, pd_error *err)
{
    int kind = request->ceiling ? (int)request->ceiling->kind : 0;
    if (kind < CEILING_INSTALLATION || kind > CEILING_TENANT)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "ceiling.kind must be CEILING_KIND_TENANT, CEILING_KIND_OPERATOR or "
                       "CEILING_KIND_INSTALLATION");
    if (kind != CEILING_TENANT && caller->role != ROLE_OPERATOR)
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "that ceiling needs an operator's key; an admin sets the tenant's own, "
                       "CEILING_KIND_TENANT");
    if (kind == CEILING_INSTALLATION && *request->tenant)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the installation's ceiling bounds every tenant; leave tenant out, or use "
                       "CEILING_KIND_OPERATOR for one");
    return 0;
}

/* The tenth that is held back allows for replicas whose clocks differ. */
uint32_t network_lease_ms(int64_t heartbeat_time, int64_t host_lease_ms, int64_t now)
{
    int64_t silence_ms = PD_MAX(now - heartbeat_time, 0) / US_PER_MS;
    int64_t left_ms = host_lease_ms - host_lease_ms / 10 - silence_ms;
    return (uint32_t)PD_MIN(PD_MAX(left_ms, 0), UINT32_MAX);
}
