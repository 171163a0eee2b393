#include "cli/approval/describe.h"

#include "cli/client/format.h"
#include "cli/frame/output.h"
#include "common/chain/chain.h"

const char *const approval_state_names[] = {"pending", "approved", "released", "sent", "unknown",
                                            "denied",  "expired",  "not_sent", NULL};

const char *approval_subject(const Paddock__V1__Approval *approval, pd_arena *arena)
{
    if (approval->subject_case == PADDOCK__V1__APPROVAL__SUBJECT_REQUEST)
        return pd_arena_format(arena, "%s %s", approval->request->method, approval->request->url);
    if (approval->subject_case == PADDOCK__V1__APPROVAL__SUBJECT_TOOL_CALL)
        return pd_arena_format(arena, "tool %s/%s", approval->tool_call->server,
                               approval->tool_call->tool);
    return "something that this version cannot show";
}

const char *approval_fate(const Paddock__V1__Approval *approval, pd_arena *arena)
{
    const char *state = format_enum(approval_state_names, approval->state);
    if (approval->status)
        return pd_arena_format(arena, "%s, and answered with status %u", state, approval->status);
    return *approval->detail ? pd_arena_format(arena, "%s: %s", state, approval->detail) : state;
}

void print_body(const char *lead, ProtobufCBinaryData bytes)
{
    pd_autobuffer pd_buffer line = {0};
    for (size_t i = 0; i < bytes.len; i++) {
        if (bytes.data[i] == '\0')
            pd_buffer_append_text(&line, "\\x00");
        else if (bytes.data[i] == '\\')
            pd_buffer_append_text(&line, "\\\\");
        else if (bytes.data[i] != '\n')
            pd_buffer_append(&line, &bytes.data[i], 1);
        if (bytes.data[i] == '\n' || i + 1 == bytes.len) {
            cli_line(stdout, "%s%s", lead, pd_buffer_text(&line));
            pd_buffer_truncate(&line, 0);
        }
    }
}

static void add_decision(cli_table *table, const Paddock__V1__ApprovalDecision *decision,
                         pd_arena *arena)
{
    CLI_ROW(table, decision->approved ? "approved" : "denied",
            pd_arena_format(arena, "%s, by %s", format_time(arena, decision->time),
                            pd_chain_text(decision->chain, arena)));
    if (*decision->comment)
        CLI_ROW(table, "comment", decision->comment);
}

static void print_facts(const Paddock__V1__Approval *approval, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "id", approval->id);
    CLI_ROW(&table, "state", approval_fate(approval, arena));
    CLI_ROW(&table, "sandbox", approval->sandbox_id);
    CLI_ROW(&table, "chain", pd_chain_text(approval->chain, arena));
    CLI_ROW(&table, "rule", approval->rule);
    CLI_ROW(&table, "asked", format_time(arena, approval->create_time));
    if (approval->state == PD_APPROVAL(PENDING))
        CLI_ROW(&table, "expires", format_time(arena, approval->expire_time));
    if (approval->decision)
        add_decision(&table, approval->decision, arena);
    CLI_ROW(&table, "body",
            approval->body_size
                ? pd_arena_format(arena, "%s, SHA-256 %s", format_bytes(arena, approval->body_size),
                                  approval->body_sha256)
                : "none");
    cli_table_print(&table, stdout);
}

/* The bar keeps a body from passing for any other part of the output. */
void print_approval(const Paddock__V1__Approval *approval, pd_arena *arena)
{
    print_facts(approval, arena);
    putchar('\n');
    cli_line(stdout, "%s", approval_subject(approval, arena));
    bool is_request = approval->subject_case == PADDOCK__V1__APPROVAL__SUBJECT_REQUEST;
    for (size_t i = 0; is_request && i < approval->request->n_headers; i++)
        cli_line(stdout, "%s: %s", approval->request->headers[i]->name,
                 approval->request->headers[i]->value);
    if (approval->body_size)
        putchar('\n');
    print_body("| ", approval->body_start);
    if (approval->body_size > approval->body_start.len)
        cli_line(stdout, "%s more are not shown. For all: paddock approval body %s",
                 format_bytes(arena, approval->body_size - approval->body_start.len), approval->id);
}
