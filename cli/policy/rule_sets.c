/* The commands for rule sets, which an operator defines and all tenants can include. */
#include <strings.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "cli/policy/bounds.h"
#include "cli/policy/file.h"
#include "common/base/reason.h"
#include "paddock/v1/network.methods.h"

static int set_rule_set(cli_call *call, pd_error *err)
{
    policy_file file;
    if (read_policy_file(call->operands[1], FILE_OF_RULE_SET, call->arena, &file, err) < 0)
        return -1;
    Paddock__V1__RuleSet set = PADDOCK__V1__RULE_SET__INIT;
    set.name = call->operands[0];
    set.description = file.description;
    set.rules = file.policy->rules;
    set.n_rules = file.policy->n_rules;
    Paddock__V1__SetRuleSetRequest request = PADDOCK__V1__SET_RULE_SET_REQUEST__INIT;
    request.rule_set = &set;
    return client_command(call, WAITING_FOR_HOSTS, &pd_method_set_rule_set, &request.base, NULL,
                          err);
}

static int print_named(const cli_call *call, Paddock__V1__RuleSet *const *sets, size_t count,
                       pd_error *err)
{
    size_t found = 0;
    while (found < count && strcasecmp(sets[found]->name, call->operands[0]) != 0)
        found++;
    if (found == count)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_RULE_SET_NOT_FOUND,
                              "there is no rule set '%s'", call->operands[0]);
    pd_autobuffer pd_buffer text = {0};
    write_rule_set(&text, sets[found]);
    if (call->json)
        print_messages_json("ruleSets", &sets[found], 1);
    else
        fputs(pd_buffer_text(&text), stdout);
    return 0;
}

static int list_rule_sets(cli_call *call, pd_error *err)
{
    Paddock__V1__ListRuleSetsRequest request = PADDOCK__V1__LIST_RULE_SETS_REQUEST__INIT;
    cli_autoclient client api = {0};
    Paddock__V1__RuleSet **sets;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_rule_sets, &request.base, call->arena, &sets, &count,
                    err) < 0)
        return -1;
    if (call->operand_count)
        return print_named(call, sets, count, err);
    if (call->json) {
        print_messages_json("ruleSets", sets, count);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 4};
    CLI_ROW(&table, "NAME", "RULES", "UPDATED", "DESCRIPTION");
    for (size_t i = 0; i < count; i++)
        CLI_ROW(&table, sets[i]->name, pd_arena_format(call->arena, "%zu", sets[i]->n_rules),
                format_time(call->arena, sets[i]->update_time), sets[i]->description);
    cli_table_print(&table, stdout);
    return 0;
}

static int delete_one(const cli_call *call, client *api, const char *name, pd_error *err)
{
    Paddock__V1__DeleteRuleSetRequest request = PADDOCK__V1__DELETE_RULE_SET_REQUEST__INIT;
    request.name = (char *)name;
    return client_call(api, &pd_method_delete_rule_set, &request.base, call->arena, NULL, err);
}

static int delete_rule_sets(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command policy_set_rule_set_command = {
    .name = "policy set-rule-set",
    .summary = "Make or replace a rule set, which every tenant's policies can include",
    .details = "The file has 'rules', as a policy does, and may have a 'description'.",
    .operands = "NAME FILE",
    .example = "paddock policy set-rule-set packages packages.yaml",
    .min_operands = 2,
    .max_operands = 2,
    .run = set_rule_set,
};

const cli_command policy_list_rule_sets_command = {
    .name = "policy list-rule-sets",
    .summary = "List the rule sets, or print one as a file",
    .operands = "[NAME]",
    .example = "paddock policy list-rule-sets packages",
    .max_operands = 1,
    .run = list_rule_sets,
};

const cli_command policy_delete_rule_set_command = {
    .name = "policy delete-rule-set",
    .summary = "Delete rule sets that no policy includes",
    .operands = "NAME...",
    .example = "paddock policy delete-rule-set packages",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = delete_rule_sets,
};
