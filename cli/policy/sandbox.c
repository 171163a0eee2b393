/* The commands `policy show` and `policy set`. */
#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/policy/bounds.h"
#include "cli/policy/options.h"
#include "paddock/v1/network.methods.h"

typedef struct policy_settings {
    policy_spec policy;
    bool add;
    bool effective;
} policy_settings;

static const cli_option show_options[] = {
    {"--effective", NULL, CLI_FLAG, offsetof(policy_settings, effective),
     "With its rule sets put in place, and the ceilings and the grant"},
    {0},
};

static const cli_option set_options[] = {
    {"--secret", "NAME", CLI_LIST, offsetof(policy_settings, policy.secrets),
     "Let it use a secret; may be repeated"},
    {"--tool", "SERVER[/TOOL]", CLI_LIST, offsetof(policy_settings, policy.tools),
     "Let it call MCP tools; may be repeated"},
    {"--add", NULL, CLI_FLAG, offsetof(policy_settings, add),
     "Add the options to its present policy, in place of a file"},
    {0},
};

static int run_show(cli_call *call, pd_error *err)
{
    const policy_settings *settings = call->settings;
    Paddock__V1__GetSandboxPolicyRequest request = PADDOCK__V1__GET_SANDBOX_POLICY_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    Paddock__V1__GetSandboxPolicyResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_get_sandbox_policy, &request.base, &response, err) <
        0)
        return -1;
    const Paddock__V1__EffectivePolicy *effective = response->effective;
    if (call->json)
        return 0;
    if (settings->effective && effective) {
        print_policy(effective->policy);
        putchar('\n');
        print_bounds(effective->ceilings, effective->n_ceilings, effective->grant, call->arena);
        return 0;
    }
    print_policy(response->policy);
    if (effective && effective->n_ceilings)
        cli_progress("A ceiling bounds this policy; --effective shows it.");
    return 0;
}

static int fetch_policy(const cli_call *call, Paddock__V1__NetworkPolicy **policy, pd_error *err)
{
    Paddock__V1__GetSandboxPolicyRequest request = PADDOCK__V1__GET_SANDBOX_POLICY_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    Paddock__V1__GetSandboxPolicyResponse *response = NULL;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 ||
        client_call(&api, &pd_method_get_sandbox_policy, &request.base, call->arena, &response,
                    err) < 0)
        return -1;
    *policy = response->policy;
    return 0;
}

static int run_set(cli_call *call, pd_error *err)
{
    policy_settings *settings = call->settings;
    policy_spec *spec = &settings->policy;
    spec->file = call->operands[1];
    if (!spec->file && !spec->allow.count && !spec->secrets.count && !spec->tools.count)
        return cli_misuse(call, "give a policy file, or --allow, --secret or --tool", err);
    if (spec->file && settings->add)
        return cli_misuse(call, "a file replaces the policy; give it or --add, not both", err);

    Paddock__V1__NetworkPolicy *present = NULL;
    if (settings->add && fetch_policy(call, &present, err) < 0)
        return -1;
    Paddock__V1__SetSandboxPolicyRequest request = PADDOCK__V1__SET_SANDBOX_POLICY_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.policy = describe_policy(spec, FILE_OF_SANDBOX, present, call->arena, err);
    if (!request.policy)
        return -1;
    return client_command(call, WAITING_FOR_HOSTS, &pd_method_set_sandbox_policy, &request.base,
                          NULL, err);
}

const cli_command policy_show_command = {
    .name = "policy show",
    .summary = "Print a sandbox's policy, as a file",
    .operands = "SANDBOX",
    .example = "paddock policy show \"$id\" --effective",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{show_options}},
    .settings_size = sizeof(policy_settings),
    .run = run_show,
};

const cli_command policy_set_command = {
    .name = "policy set",
    .summary = "Replace a sandbox's policy, for its open connections too",
    .details = "It returns once the change is in force. A FILE of - is stdin.",
    .operands = "SANDBOX [FILE]",
    .example = "paddock policy set \"$id\" --add --allow api.example.com",
    .min_operands = 1,
    .max_operands = 2,
    .groups = {{allow_option, offsetof(policy_settings, policy)}, {set_options}},
    .settings_size = sizeof(policy_settings),
    .run = run_set,
};
