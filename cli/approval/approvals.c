#include <errno.h>
#include <sodium.h>
#include <unistd.h>

#include "cli/approval/describe.h"
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "paddock/v1/approvals.methods.h"

enum { POLL_MS = 250, EXIT_NOT_SENT = 3 };

typedef Paddock__V1__Approval approval;

typedef struct approval_settings {
    cli_number state;
    bool all;
    cli_number timeout;
    const char *comment;
    bool wait;
} approval_settings;

static const cli_option list_options[] = {
    {"--state", "STATE", CLI_CHOICE, offsetof(approval_settings, state),
     "Those in this state (default: pending)", .choices = approval_state_names},
    {"--all", NULL, CLI_FLAG, offsetof(approval_settings, all), "Those in any state", 'a'},
    {0},
};

static const cli_option wait_options[] = {
    {"--timeout", "TIME", CLI_DURATION, offsetof(approval_settings, timeout),
     "Give up after this long (default: never)", .max = INT32_MAX},
    {0},
};

static const cli_option comment_option[] = {
    {"--comment", "TEXT", CLI_TEXT, offsetof(approval_settings, comment),
     "Why, for the audit log; the agent reads that of a denial", 'm'},
    {0},
};

static const cli_option approve_options[] = {
    {"--wait", NULL, CLI_FLAG, offsetof(approval_settings, wait),
     "Wait for what becomes of it; the exit code is 3 unless it was sent"},
    {0},
};

/* Newest first. */
static int fetch_list(const cli_call *call, client *api, Paddock__V1__ApprovalState state,
                      pd_arena *arena, approval ***found, size_t *count, pd_error *err)
{
    Paddock__V1__ListApprovalsRequest request = PADDOCK__V1__LIST_APPROVALS_REQUEST__INIT;
    request.sandbox_id = call->operand_count ? call->operands[0] : "";
    request.state = state;
    return client_list(api, &pd_method_list_approvals, &request.base, arena, found, count, err);
}

static approval *present(approval *given, pd_error *err)
{
    if (!given)
        pd_error_set(err, PD_INTERNAL, "", "the API's answer describes no approval");
    return given;
}

static approval *fetch(client *api, char *id, pd_arena *arena, pd_error *err)
{
    Paddock__V1__GetApprovalRequest request = PADDOCK__V1__GET_APPROVAL_REQUEST__INIT;
    request.approval_id = id;
    Paddock__V1__GetApprovalResponse *response = NULL;
    if (client_call(api, &pd_method_get_approval, &request.base, arena, &response, err) < 0)
        return NULL;
    return present(response->approval, err);
}

static void print_json(const approval *shown)
{
    cli_print_json(stdout, json_pack("{s:o}", "approval", message_json(&shown->base)));
}

static int list_approvals(cli_call *call, pd_error *err)
{
    const approval_settings *settings = call->settings;
    if (settings->all && settings->state.given)
        return cli_misuse(call, "give --all or --state, not both", err);
    cli_autoclient client api = {0};
    approval **found;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        fetch_list(call, &api, settings->all ? 0 : settings->state.value + 1, call->arena, &found,
                   &count, err) < 0)
        return -1;
    if (call->json) {
        print_messages_json("approvals", found, count);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 6};
    CLI_ROW(&table, "ID", "STATE", "SANDBOX", "ASKED", "BODY", "REQUEST");
    for (size_t i = 0; i < count; i++)
        CLI_ROW(&table, found[i]->id, format_enum(approval_state_names, found[i]->state),
                found[i]->sandbox_id, format_time(call->arena, found[i]->create_time),
                format_bytes(call->arena, found[i]->body_size),
                approval_subject(found[i], call->arena));
    cli_table_print(&table, stdout);
    return 0;
}

static int wait_for_approval(cli_call *call, pd_error *err)
{
    const approval_settings *settings = call->settings;
    int64_t deadline_ms = pd_monotonic_ms() + (int64_t)settings->timeout.value;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return -1;
    for (;; pd_sleep_ms(POLL_MS)) {
        pd_autoarena pd_arena arena = {0};
        approval **found;
        size_t count;
        if (fetch_list(call, &api, PD_APPROVAL(PENDING), &arena, &found, &count, err) < 0)
            return -1;
        if (count && call->json)
            print_json(found[count - 1]);
        else if (count)
            cli_line(stdout, "%s", found[count - 1]->id);
        if (count)
            return 0;
        if (settings->timeout.given && pd_monotonic_ms() >= deadline_ms) {
            call->exit_code = CLI_EXIT_TIMED_OUT;
            return pd_fail(err, PD_DEADLINE_EXCEEDED, "nothing has asked for an approval");
        }
    }
}

static int show_approval(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    const approval *shown =
        client_open(&api, call, err) < 0 ? NULL : fetch(&api, call->operands[0], call->arena, err);
    if (!shown)
        return -1;
    if (call->json)
        print_json(shown);
    else
        print_approval(shown, call->arena);
    return 0;
}

/* Holds one piece at a time. */
static int copy_body(client *api, const approval *shown, crypto_hash_sha256_state *hash,
                     pd_error *err)
{
    Paddock__V1__ReadApprovalBodyRequest request = PADDOCK__V1__READ_APPROVAL_BODY_REQUEST__INIT;
    request.approval_id = shown->id;
    for (bool more = true; more && request.offset < shown->body_size;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ReadApprovalBodyResponse *piece = NULL;
        if (client_call(api, &pd_method_read_approval_body, &request.base, &arena, &piece, err) < 0)
            return -1;
        crypto_hash_sha256_update(hash, piece->data.data, piece->data.len);
        request.offset += piece->data.len;
        more = piece->data.len > 0;
        if (isatty(STDOUT_FILENO))
            print_body("", piece->data);
        else if (more && fwrite(piece->data.data, piece->data.len, 1, stdout) != 1)
            return pd_fail_errno(err, errno, "cannot write the output");
    }
    return 0;
}

static int write_body(cli_call *call, pd_error *err)
{
    if (call->json)
        return cli_misuse(call, "a body is written as it is, so --json has no meaning here", err);
    cli_autoclient client api = {0};
    const approval *shown =
        client_open(&api, call, err) < 0 ? NULL : fetch(&api, call->operands[0], call->arena, err);
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    if (!shown || copy_body(&api, shown, &hash, err) < 0)
        return -1;
    uint8_t digest[crypto_hash_sha256_BYTES];
    char text[2 * sizeof digest + 1];
    crypto_hash_sha256_final(&hash, digest);
    pd_hex_encode(text, digest, sizeof digest);
    if (!pd_text_equal(text, shown->body_sha256))
        return pd_fail(err, PD_DATA_LOSS, "the body does not match its SHA-256; do not approve it");
    return 0;
}

static approval *await_end(client *api, approval *last, pd_arena *arena, pd_error *err)
{
    for (;; pd_sleep_ms(POLL_MS)) {
        pd_autoarena pd_arena passing = {0};
        const approval *now = fetch(api, last->id, &passing, err);
        if (!now || now->end_time)
            return now ? pd_message_copy(arena, &now->base) : NULL;
    }
}

static int decide(cli_call *call, Paddock__V1__Decision decision, pd_error *err)
{
    const approval_settings *settings = call->settings;
    Paddock__V1__DecideApprovalRequest request = PADDOCK__V1__DECIDE_APPROVAL_REQUEST__INIT;
    request.approval_id = call->operands[0];
    request.decision = decision;
    request.comment = settings->comment ? (char *)settings->comment : "";
    Paddock__V1__DecideApprovalResponse *response = NULL;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 ||
        client_call(&api, &pd_method_decide_approval, &request.base, call->arena, &response, err) <
            0)
        return -1;
    approval *decided = present(response->approval, err);
    if (!decided || (settings->wait && !(decided = await_end(&api, decided, call->arena, err))))
        return -1;
    if (call->json)
        print_json(decided);
    else
        cli_line(stdout, "%s: %s", approval_subject(decided, call->arena),
                 approval_fate(decided, call->arena));
    if (settings->wait && decided->state != PD_APPROVAL(SENT))
        call->exit_code = EXIT_NOT_SENT;
    return 0;
}

static int approve(cli_call *call, pd_error *err)
{
    return decide(call, PADDOCK__V1__DECISION__DECISION_APPROVE, err);
}

static int deny(cli_call *call, pd_error *err)
{
    return decide(call, PADDOCK__V1__DECISION__DECISION_DENY, err);
}

const cli_command approval_list_command = {
    .name = "approval list",
    .summary = "List the requests and tool calls that wait for a decision",
    .operands = "[SANDBOX]",
    .example = "paddock approval list",
    .max_operands = 1,
    .groups = {{list_options}},
    .settings_size = sizeof(approval_settings),
    .run = list_approvals,
};

const cli_command approval_wait_command = {
    .name = "approval wait",
    .summary = "Wait until an approval is pending, and print the id of the oldest",
    .operands = "[SANDBOX]",
    .example = "paddock approval show \"$(paddock approval wait)\"",
    .max_operands = 1,
    .groups = {{wait_options}},
    .settings_size = sizeof(approval_settings),
    .run = wait_for_approval,
};

const cli_command approval_show_command = {
    .name = "approval show",
    .summary = "Show who asks, and for what: the method, URL, headers and body",
    .operands = "APPROVAL",
    .example = "paddock approval show a3kq7x0c2m9w5h1t8r4d",
    .min_operands = 1,
    .max_operands = 1,
    .run = show_approval,
};

const cli_command approval_body_command = {
    .name = "approval body",
    .summary = "Write out a held request's whole body, and check its digest",
    .details = "On a terminal, what cannot be shown is escaped.",
    .operands = "APPROVAL",
    .example = "paddock approval body a3kq7x0c2m9w5h1t8r4d > body.bin",
    .min_operands = 1,
    .max_operands = 1,
    .run = write_body,
};

const cli_command approval_approve_command = {
    .name = "approval approve",
    .summary = "Let that one request go, once",
    .operands = "APPROVAL",
    .example = "paddock approval approve a3kq7x0c2m9w5h1t8r4d --wait",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{comment_option}, {approve_options}},
    .settings_size = sizeof(approval_settings),
    .run = approve,
};

const cli_command approval_deny_command = {
    .name = "approval deny",
    .summary = "Refuse a request, and tell the agent why",
    .operands = "APPROVAL",
    .example = "paddock approval deny a3kq7x0c2m9w5h1t8r4d --comment 'push to a branch'",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{comment_option}},
    .settings_size = sizeof(approval_settings),
    .run = deny,
};
