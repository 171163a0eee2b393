/* What a policy refers to: rule sets, secrets and tokens. */
#include <string.h>
#include <strings.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/policy.h"
#include "common/policy/secret_name.h"

static const Paddock__V1__RuleSet *find_set(const char *name, Paddock__V1__RuleSet *const *sets,
                                            size_t count, pd_error *err)
{
    pd_autofree const char **names = pd_alloc_array(count + 1, sizeof(char *));
    for (size_t i = 0; i < count; i++) {
        if (pd_text_equal(sets[i]->name, name))
            return sets[i];
        names[i] = sets[i]->name;
    }
    const char *closest = pd_text_closest(name, names, count);
    if (closest)
        pd_error_set(err, PD_NOT_FOUND, PD_REASON_RULE_SET_NOT_FOUND,
                     "there is no rule set '%s'; did you mean '%s'?", name, closest);
    else
        pd_error_set(err, PD_NOT_FOUND, PD_REASON_RULE_SET_NOT_FOUND,
                     "there is no rule set '%s'; 'paddock policy list-rule-sets' shows them", name);
    return NULL;
}

static Paddock__V1__NetworkRule *included_rule(const Paddock__V1__RuleSet *set, size_t index,
                                               pd_arena *arena)
{
    Paddock__V1__NetworkRule *rule = pd_arena_new(arena, Paddock__V1__NetworkRule);
    *rule = *set->rules[index];
    rule->name = pd_text_empty(rule->name)
                     ? pd_arena_format(arena, "%s/rule %zu", set->name, index + 1)
                     : pd_arena_format(arena, "%s/%s", set->name, rule->name);
    return rule;
}

Paddock__V1__NetworkPolicy *pd_policy_expand(const Paddock__V1__NetworkPolicy *policy,
                                             Paddock__V1__RuleSet *const *sets, size_t set_count,
                                             pd_arena *arena, pd_error *err)
{
    const Paddock__V1__RuleSet **included =
        pd_arena_array(arena, policy->n_include, sizeof *included);
    size_t total = policy->n_rules;
    for (size_t i = 0; i < policy->n_include; i++) {
        included[i] = find_set(policy->include[i], sets, set_count, err);
        if (!included[i])
            return NULL;
        total += included[i]->n_rules;
    }

    Paddock__V1__NetworkPolicy *whole = pd_arena_new(arena, Paddock__V1__NetworkPolicy);
    *whole = *policy;
    whole->n_include = 0;
    whole->include = NULL;
    whole->rules = pd_arena_array(arena, total, sizeof *whole->rules);
    for (size_t i = 0; i < policy->n_rules; i++)
        whole->rules[i] = policy->rules[i];
    for (size_t i = 0; i < policy->n_include; i++)
        for (size_t j = 0; j < included[i]->n_rules; j++)
            whole->rules[whole->n_rules++] = included_rule(included[i], j, arena);
    return whole;
}

/* `names` is an array of pointers. */
static void add_name(pd_buffer *names, const char *name, pd_arena *arena)
{
    const char *const *known = (const char *const *)names->data;
    for (size_t i = 0; i < names->length / sizeof *known; i++)
        if (strcasecmp(known[i], name) == 0)
            return;
    const char *copy = pd_arena_strdup(arena, name);
    pd_buffer_append(names, &copy, sizeof copy);
}

typedef const char *reference_reader(const char *text, char name[PD_MAX_SECRET_NAME + 1]);

static void add_references(pd_buffer *names, const char *value, reference_reader *read_reference,
                           pd_arena *arena)
{
    char name[PD_MAX_SECRET_NAME + 1];
    for (const char *at = value; (at = strchr(at, '$')); at++)
        if (read_reference(at, name))
            add_name(names, name, arena);
}

static const char **names_in(const Paddock__V1__NetworkPolicy *policy,
                             reference_reader *read_reference, pd_arena *arena)
{
    pd_autobuffer pd_buffer names = {0};
    for (size_t i = 0; policy && i < policy->n_secrets; i++)
        add_name(&names, policy->secrets[i], arena);
    for (size_t i = 0; policy && i < policy->n_set_headers; i++)
        for (size_t j = 0; j < policy->set_headers[i]->n_headers; j++)
            add_references(&names, policy->set_headers[i]->headers[j]->value, read_reference,
                           arena);
    pd_buffer_append(&names, &(const char *){NULL}, sizeof(char *));
    return (const char **)pd_arena_copy(arena, names.data, names.length);
}

const char **pd_policy_secret_names(const Paddock__V1__NetworkPolicy *policy, pd_arena *arena)
{
    return names_in(policy, pd_secret_reference_read, arena);
}

const char **pd_policy_lease_names(const Paddock__V1__NetworkPolicy *policy, pd_arena *arena)
{
    return names_in(policy, pd_reference_read, arena);
}
