#include "services/scheduler/policy/scope.h"

#include <string.h>
#include <strings.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/secret_name.h"
#include "common/policy/tools.h"
#include "services/scheduler/policy/tokens.h"

#define ALL "*"

typedef Paddock__V1__Scope scope_record;

#define LIST(field, noun)                                                                          \
    {                                                                                              \
#field, noun, offsetof(scope_record, n_##field), offsetof(scope_record, field)             \
    }

static const struct {
    const char *field;
    const char *noun;
    size_t count_at;
    size_t items_at;
} lists[] = {
    [SCOPE_SECRETS] = LIST(secrets, "secret"),
    [SCOPE_VOLUMES] = LIST(volumes, "volume"),
    [SCOPE_TOOL_SERVERS] = LIST(tool_servers, "tool server"),
    [SCOPE_AUDIENCES] = LIST(audiences, "audience"),
};

struct names {
    size_t count;
    char **items;
};

static struct names names_of(const scope_record *scope, enum scope_list list)
{
    struct names names;
    memcpy(&names.count, (const char *)scope + lists[list].count_at, sizeof names.count);
    memcpy(&names.items, (const char *)scope + lists[list].items_at, sizeof names.items);
    return names;
}

static void set_names(scope_record *scope, enum scope_list list, struct names names)
{
    memcpy((char *)scope + lists[list].count_at, &names.count, sizeof names.count);
    memcpy((char *)scope + lists[list].items_at, &names.items, sizeof names.items);
}

static bool is_listed(const scope_record *scope, enum scope_list list, const char *name)
{
    struct names names = names_of(scope, list);
    for (size_t i = 0; i < names.count; i++)
        if ((list == SCOPE_SECRETS ? strcasecmp : strcmp)(names.items[i], name) == 0)
            return true;
    return false;
}

bool scope_admits(const scope_record *scope, enum scope_list list, const char *name)
{
    return !scope || is_listed(scope, list, ALL) || is_listed(scope, list, name);
}

/* Refuses what scope_admits does not, as PD_PERMISSION_DENIED with the reason OUT_OF_SCOPE. */
static int scope_check(const scope_record *scope, enum scope_list list, const char *name,
                       pd_error *err)
{
    if (scope_admits(scope, list, name))
        return 0;
    return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_OUT_OF_SCOPE,
                          "the %s '%.256s' is not in the scope of this chain; rights only narrow "
                          "along it, so start again from a key that has it",
                          lists[list].noun, name);
}

const char *scope_includes(const scope_record *wish, pd_arena *arena)
{
    pd_autobuffer pd_buffer names = {0};
    for (size_t i = 0; i < wish->n_ceilings; i++)
        if (wish->ceilings[i]->n_include)
            pd_buffer_printf(&names, "%s,", network_includes(wish->ceilings[i], arena));
    return pd_arena_strdup(arena, pd_buffer_text(&names));
}

/* Only "*" alone is a pattern, and one that looks like more would admit nothing. */
static int check_name(enum scope_list list, const char *name, pd_error *err)
{
    if (pd_text_equal(name, ALL))
        return 0;
    if (list == SCOPE_AUDIENCES)
        return tokens_check_audience(name, err);
    if (list == SCOPE_TOOL_SERVERS)
        return pd_tool_server_name_check(name, err);
    if (pd_secret_name_check(name, NULL) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give the name of a %s, or \"" ALL "\" for all",
                       lists[list].noun);
    return 0;
}

static int check_list(const scope_record *wish, enum scope_list list, pd_error *err)
{
    struct names names = names_of(wish, list);
    if (names.count > MAX_SCOPE_NAMES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "scope.%s: the limit is %d", lists[list].field,
                       MAX_SCOPE_NAMES);
    for (size_t i = 0; i < names.count; i++)
        if (check_name(list, names.items[i], err) < 0)
            return pd_wrap(err, "scope.%s[%zu]", lists[list].field, i);
    return 0;
}

static int check_ceiling_count(size_t count, pd_error *err)
{
    if (count > MAX_SCOPE_CEILINGS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a chain may have %d ceilings in all",
                       MAX_SCOPE_CEILINGS);
    return 0;
}

static int normalize(scope_record *wish, pd_arena *arena, pd_error *err)
{
    if (check_ceiling_count(wish->n_ceilings, err) < 0)
        return -1;
    for (size_t i = 0; i < wish->n_ceilings; i++)
        if (pd_policy_normalize(wish->ceilings[i], true, arena, err) < 0)
            return pd_wrap(err, "scope.ceilings[%zu]", i);
    for (enum scope_list list = 0; list < PD_COUNT(lists); list++)
        if (check_list(wish, list, err) < 0)
            return -1;
    return 0;
}

scope_record *scope_normal_copy(const scope_record *given, pd_arena *arena, pd_error *err)
{
    scope_record *wish = given ? pd_message_copy(arena, &given->base)
                               : pd_message_new(arena, &paddock__v1__scope__descriptor);
    return normalize(wish, arena, err) < 0 ? NULL : wish;
}

static int narrow_list(const scope_record *outer, const scope_record *wish, enum scope_list list,
                       scope_record *inner, pd_error *err)
{
    struct names names = names_of(wish, list);
    for (size_t i = 0; i < names.count; i++)
        if (!pd_text_equal(names.items[i], ALL) &&
            scope_check(outer, list, names.items[i], err) < 0)
            return -1;
    set_names(inner, list, outer && is_listed(wish, list, ALL) ? names_of(outer, list) : names);
    return 0;
}

static int stack_ceilings(const scope_record *outer, const scope_record *wish,
                          struct rule_set_list included, scope_record *inner, pd_arena *arena,
                          pd_error *err)
{
    size_t inherited = outer ? outer->n_ceilings : 0;
    if (check_ceiling_count(inherited + wish->n_ceilings, err) < 0)
        return -1;
    inner->ceilings = pd_arena_array(arena, inherited + wish->n_ceilings, sizeof *inner->ceilings);
    for (size_t i = 0; i < inherited; i++)
        inner->ceilings[inner->n_ceilings++] = outer->ceilings[i];
    for (size_t i = 0; i < wish->n_ceilings; i++)
        if (!(inner->ceilings[inner->n_ceilings++] =
                  pd_policy_expand(wish->ceilings[i], included.items, included.count, arena, err)))
            return -1;
    if (protobuf_c_message_get_packed_size(&inner->base) > MAX_SCOPE_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "with its rule sets and all that it inherits, a scope may take %zu KiB",
                       MAX_SCOPE_BYTES / PD_KIB);
    return 0;
}

scope_record *scope_narrow(const scope_record *outer, const scope_record *wish,
                           struct rule_set_list included, pd_arena *arena, pd_error *err)
{
    scope_record *inner = pd_message_new(arena, &paddock__v1__scope__descriptor);
    for (enum scope_list list = 0; list < PD_COUNT(lists); list++)
        if (narrow_list(outer, wish, list, inner, err) < 0)
            return NULL;
    return stack_ceilings(outer, wish, included, inner, arena, err) < 0 ? NULL : inner;
}

static void add_tool_rule(network_policy *policy, Paddock__V1__Action action, struct names tools,
                          pd_arena *arena)
{
    if (tools.count == 0)
        return;
    Paddock__V1__ToolRule *rule = policy->tools[policy->n_tools++] =
        pd_message_new(arena, &paddock__v1__tool_rule__descriptor);
    rule->name = "the scope's tool servers";
    rule->action = action;
    rule->n_tools = tools.count;
    rule->tools = pd_arena_array(arena, tools.count, sizeof *rule->tools);
    memcpy(rule->tools, tools.items, tools.count * sizeof *rule->tools);
}

/* A ceiling, and not a check of the policy: its patterns may match servers that come later. */
static network_policy *tool_ceiling(const scope_record *scope, pd_arena *arena)
{
    network_policy *policy = pd_message_new(arena, &paddock__v1__network_policy__descriptor);
    policy->default_action = PADDOCK__V1__ACTION__ACTION_ALLOW;
    policy->tools = pd_arena_array(arena, 2, sizeof *policy->tools);
    add_tool_rule(policy, PADDOCK__V1__ACTION__ACTION_ALLOW, names_of(scope, SCOPE_TOOL_SERVERS),
                  arena);
    add_tool_rule(policy, PADDOCK__V1__ACTION__ACTION_DENY, (struct names){1, (char *[]){ALL}},
                  arena);
    return policy;
}

static Paddock__V1__Ceiling *chain_ceiling(network_policy *policy, pd_arena *arena)
{
    Paddock__V1__Ceiling *ceiling = pd_message_new(arena, &paddock__v1__ceiling__descriptor);
    ceiling->kind = PADDOCK__V1__CEILING_KIND__CEILING_KIND_CHAIN;
    ceiling->policy = policy;
    return ceiling;
}

void scope_bound(const scope_record *scope, effective_policy *effective, pd_arena *arena)
{
    if (!scope)
        return;
    Paddock__V1__Ceiling **all =
        pd_arena_array(arena, effective->n_ceilings + scope->n_ceilings + 1, sizeof *all);
    for (size_t i = 0; i < effective->n_ceilings; i++)
        all[i] = effective->ceilings[i];
    for (size_t i = 0; i < scope->n_ceilings; i++)
        all[effective->n_ceilings++] = chain_ceiling(scope->ceilings[i], arena);
    if (effective->policy && effective->policy->n_tools &&
        !is_listed(scope, SCOPE_TOOL_SERVERS, ALL))
        all[effective->n_ceilings++] = chain_ceiling(tool_ceiling(scope, arena), arena);
    effective->ceilings = all;
}

int scope_check_makeup(const struct sandbox *sandbox, pd_error *err)
{
    const sandbox_makeup *makeup = sandbox->makeup;
    for (size_t i = 0; i < makeup->n_volume_mounts; i++)
        if (scope_check(sandbox->scope, SCOPE_VOLUMES, makeup->volume_mounts[i]->volume, err) < 0)
            return -1;
    for (size_t i = 0; i < makeup->n_tokens; i++)
        if (scope_check(sandbox->scope, SCOPE_AUDIENCES, makeup->tokens[i]->value, err) < 0)
            return -1;
    return 0;
}

/* `name` is as a lease has it. */
static int check_credential(const struct sandbox *sandbox, const char *name, pd_error *err)
{
    const char *token = pd_text_after(name, PD_TOKEN_LEASE_PREFIX);
    if (!token)
        return scope_check(sandbox->scope, SCOPE_SECRETS, name, err);
    if (tokens_audience(sandbox->makeup, token))
        return 0;
    return pd_fail_reason(err, PD_INVALID_ARGUMENT, PD_REASON_POLICY_INVALID,
                          "set_headers: the sandbox has no identity token '%s'; a sandbox gets its "
                          "tokens when it is created",
                          token);
}

int scope_check_policy(const struct sandbox *sandbox, const network_policy *policy, pd_arena *arena,
                       pd_error *err)
{
    for (const char **name = pd_policy_lease_names(policy, arena); *name; name++)
        if (check_credential(sandbox, *name, err) < 0)
            return -1;
    return 0;
}

static void strip_tokens(struct sandbox *child, pd_arena *arena)
{
    sandbox_makeup *makeup = pd_message_copy(arena, &child->makeup->base);
    size_t kept = 0;
    for (size_t i = 0; i < makeup->n_tokens; i++)
        if (scope_admits(child->scope, SCOPE_AUDIENCES, makeup->tokens[i]->value))
            makeup->tokens[kept++] = makeup->tokens[i];
    makeup->n_tokens = kept;
    child->makeup = makeup;
}

static bool can_fill(const struct sandbox *child, const char *value)
{
    char name[PD_MAX_SECRET_NAME + 1];
    for (const char *at = value; (at = strchr(at, '$')); at++)
        if (pd_reference_read(at, name) && check_credential(child, name, NULL) < 0)
            return false;
    return true;
}

static void strip_headers(const struct sandbox *child, Paddock__V1__HeaderRule *rule)
{
    size_t kept = 0;
    for (size_t i = 0; i < rule->n_headers; i++)
        if (can_fill(child, rule->headers[i]->value))
            rule->headers[kept++] = rule->headers[i];
    rule->n_headers = kept;
}

/* An emptied header rule stays, or a later one for the same host would take its place. The
 * variables stay too: a placeholder that the policy does not list is only text. */
void scope_strip(struct sandbox *child, policy_record *record, pd_arena *arena)
{
    network_policy *policy = record->policy;
    strip_tokens(child, arena);
    size_t kept = 0;
    for (size_t i = 0; i < policy->n_secrets; i++)
        if (scope_admits(child->scope, SCOPE_SECRETS, policy->secrets[i]))
            policy->secrets[kept++] = policy->secrets[i];
    policy->n_secrets = kept;
    for (size_t i = 0; i < policy->n_set_headers; i++)
        strip_headers(child, policy->set_headers[i]);
}
