/* The commands that read the egress log: `policy logs` and `policy suggest`. */
#include <errno.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/policy/draft.h"
#include "cli/policy/file.h"
#include "cli/policy/traffic.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "paddock/v1/network.methods.h"

enum { PAGE_SIZE = 1000, FOLLOW_PAUSE_MS = 500 };

typedef struct log_settings {
    cli_number since;
    bool denied;
    bool follow;
    bool allowed_only;
    bool hosts_only;
} log_settings;

static const cli_option since_option[] = {
    {"--since", "TIME", CLI_TIME, offsetof(log_settings, since),
     "From then on: 2h, 2030-01-31, '20 minutes ago' or RFC 3339"},
    {0},
};

static const cli_option log_options[] = {
    {"--denied", NULL, CLI_FLAG, offsetof(log_settings, denied), "Only what was denied"},
    {"--follow", NULL, CLI_FLAG, offsetof(log_settings, follow), "Go on with what arrives", 'f'},
    {0},
};

static const cli_option suggest_options[] = {
    {"--allowed-only", NULL, CLI_FLAG, offsetof(log_settings, allowed_only),
     "Leave out what was denied"},
    {"--hosts-only", NULL, CLI_FLAG, offsetof(log_settings, hosts_only),
     "Leave out methods and paths"},
    {0},
};

typedef void entry_reader(void *user, const Paddock__V1__EgressLogEntry *entry);

/* Holds one page at a time. */
static int read_log(const cli_call *call, client *api, entry_reader *take, void *user,
                    pd_error *err)
{
    const log_settings *settings = call->settings;
    Paddock__V1__ListEgressLogRequest request = PADDOCK__V1__LIST_EGRESS_LOG_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.page_size = PAGE_SIZE;
    if (settings->denied)
        request.verdict = PADDOCK__V1__VERDICT__VERDICT_DENIED;
    request.start_time = optional_time(call->arena, settings->since);

    pd_autofree char *token = NULL;
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ListEgressLogResponse *page = NULL;
        if (client_call(api, &pd_method_list_egress_log, &request.base, &arena, &page, err) < 0)
            return -1;
        for (size_t i = 0; i < page->n_entries; i++)
            take(user, page->entries[i]);
        if (fflush(stdout) != 0)
            return pd_fail_errno(err, errno, "cannot write the output");
        bool at_end = !*page->next_page_token;
        if (at_end && !settings->follow)
            return 0;
        if (at_end)
            pd_sleep_ms(FOLLOW_PAUSE_MS);
        pd_free_at(&token);
        request.page_token = token = pd_strdup(at_end ? page->follow_token : page->next_page_token);
    }
}

static void print_entry(void *user, const Paddock__V1__EgressLogEntry *entry)
{
    const cli_call *call = user;
    if (call->json) {
        cli_print_json(stdout, message_json(&entry->base));
        return;
    }
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer line = {0};
    pd_buffer_printf(&line, "%s  ", format_time(&arena, entry->time));
    if (call->operand_count == 0)
        pd_buffer_printf(&line, "%s  ", entry->sandbox_id);
    describe_traffic(&line, entry, &arena);
    cli_line(stdout, "%s", pd_buffer_text(&line));
    if (*entry->detail)
        cli_line(stdout, "    %s", entry->detail);
}

static int run_log(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    return client_open(&api, call, err) < 0 ? -1 : read_log(call, &api, print_entry, call, err);
}

static void add_to_draft(void *user, const Paddock__V1__EgressLogEntry *entry)
{
    draft_add(user, entry);
}

/* The log does not show header rules or tool rules. It outlasts its sandbox, which may be gone. */
static int keep_unlogged(const cli_call *call, client *api, Paddock__V1__NetworkPolicy *policy,
                         pd_error *err)
{
    Paddock__V1__GetSandboxPolicyRequest request = PADDOCK__V1__GET_SANDBOX_POLICY_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    Paddock__V1__GetSandboxPolicyResponse *present = NULL;
    if (client_call(api, &pd_method_get_sandbox_policy, &request.base, call->arena, &present, err) <
        0)
        return err->code == PD_NOT_FOUND && policy->n_rules ? 0 : -1;
    if (present->policy) {
        policy->set_headers = present->policy->set_headers;
        policy->n_set_headers = present->policy->n_set_headers;
        policy->tools = present->policy->tools;
        policy->n_tools = present->policy->n_tools;
    }
    return 0;
}

static int run_suggest(cli_call *call, pd_error *err)
{
    const log_settings *settings = call->settings;
    pd_cleanup(draft_done)
        draft d = {.allowed_only = settings->allowed_only, .hosts_only = settings->hosts_only};
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 || read_log(call, &api, add_to_draft, &d, err) < 0)
        return -1;
    Paddock__V1__NetworkPolicy *policy = draft_finish(&d, call->arena);
    if (keep_unlogged(call, &api, policy, err) < 0)
        return -1;
    if (call->json)
        cli_print_json(stdout, json_pack("{s:o, s:I}", "policy", message_json(&policy->base),
                                         "leftOut", (json_int_t)d.left_out));
    else
        print_policy(policy);
    if (d.left_out)
        cli_progress("Left out %zu of the log's entries: no rule can allow them, or a policy has "
                     "no room for them. 'paddock policy logs --denied' shows why.",
                     d.left_out);
    return 0;
}

const cli_command policy_logs_command = {
    .name = "policy logs",
    .summary = "Show what left your sandboxes, and what was refused",
    .details = "Oldest first. With --json, each entry is a line of JSON.",
    .operands = "[SANDBOX]",
    .example = "paddock policy logs \"$id\" --denied --follow",
    .max_operands = 1,
    .groups = {{log_options}, {since_option}},
    .settings_size = sizeof(log_settings),
    .run = run_log,
};

const cli_command policy_suggest_command = {
    .name = "policy suggest",
    .summary = "Draft the smallest policy that allows what a sandbox has tried",
    .details = "Read the draft before you use it: the sandbox chose what is in it. Rules for what\n"
               "was refused are named '" DRAFT_REVIEW_NAME "'.",
    .operands = "SANDBOX",
    .example = "paddock policy suggest \"$id\" --hosts-only",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{suggest_options}, {since_option}},
    .settings_size = sizeof(log_settings),
    .run = run_suggest,
};
