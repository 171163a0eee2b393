/* The commands `audit list` and `audit purge`. */
#include "cli/audit/records.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/policy/traffic.h"
#include "common/audit/event.h"
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/chain/chain.h"
#include "common/message/enum.h"
#include "paddock/v1/audit.methods.h"

enum { PAGE_SIZE = 1000, FOLLOW_PAUSE_MS = 500 };

typedef Paddock__V1__ListAuditRecordsRequest list_request;
typedef Paddock__V1__ListAuditRecordsResponse list_page;

typedef struct record_settings {
    cli_list kinds;
    const char *action;
    const char *outcome;
    const char *actor;
    cli_number since;
    cli_number until;
    cli_number event;
    cli_number tail;
    bool follow;
} record_settings;

#define AT(member) offsetof(record_settings, member)
#define KIND_WORDS "lifecycle, command, file, port, egress, secret-use, tool, approval, admin, log"

static const cli_option list_options[] = {
    {"--kind", "KIND", CLI_LIST, AT(kinds), "Only this kind; may be repeated"},
    {"--action", "ACTION", CLI_TEXT, AT(action), "Only this, as in StartProcess or paused"},
    {"--outcome", "WORD", CLI_TEXT, AT(outcome), "Only this, as in ok, denied or not_found"},
    {"--actor", "ID", CLI_TEXT, AT(actor), "Only with this user, key or sandbox in the chain"},
    {"--since", "TIME", CLI_TIME, AT(since),
     "From then on: 2h, 2030-01-31, '20 minutes ago' or RFC 3339"},
    {"--until", "TIME", CLI_TIME, AT(until), "Before then"},
    {"--tail", "N", CLI_NUMBER, AT(tail), "Only the newest so many", 'n', .min = 1,
     .max = PAGE_SIZE},
    {"--follow", NULL, CLI_FLAG, AT(follow), "Go on with what arrives", 'f'},
    {0},
};

static const cli_option event_option[] = {
    {"--event", "EVENT", CLI_NUMBER, AT(event), "Only the record with this number", .min = 1,
     .max = INT64_MAX},
    {0},
};

static int add_kind(list_request *request, char *word, pd_error *err)
{
    for (char *hyphen = word; (hyphen = strchr(hyphen, '-'));)
        *hyphen = '_';
    if (!(request->kinds[request->n_kinds++] = pd_audit_kind_parse(word)))
        return pd_fail(err, PD_INVALID_ARGUMENT, "--kind: '%s' is none of " KIND_WORDS, word);
    return 0;
}

static int read_kinds(cli_list given, list_request *request, pd_arena *arena, pd_error *err)
{
    char *rest = (char *)format_list(arena, given.items, given.count);
    request->kinds = pd_arena_array(arena, strlen(rest) + 1, sizeof *request->kinds);
    for (char *word; given.count && (word = strsep(&rest, ","));)
        if (add_kind(request, word + strspn(word, " "), err) < 0)
            return -1;
    return 0;
}

static int describe_filters(cli_call *call, list_request *request, pd_error *err)
{
    const record_settings *settings = call->settings;
    request->sandbox_id = call->operands[0];
    request->action = (char *)settings->action;
    request->outcome = (char *)settings->outcome;
    request->actor = (char *)settings->actor;
    request->position = settings->event.value;
    request->start_time = optional_time(call->arena, settings->since);
    request->end_time = optional_time(call->arena, settings->until);
    if (read_kinds(settings->kinds, request, call->arena, err) < 0) {
        call->exit_code = CLI_EXIT_USAGE;
        return -1;
    }
    return 0;
}

static void append_word(pd_buffer *line, const char *word)
{
    static const char plain[] = PD_LETTERS_AND_DIGITS "-_./:@%+,";
    if (*word && !word[strspn(word, plain)])
        pd_buffer_append_text(line, word);
    else
        cli_shell_quote(line, word);
}

static void describe_deed(pd_buffer *line, const pd_audit_event *event)
{
    pd_buffer_printf(line, "%-7s  %s", event->outcome, event->action);
    for (size_t i = 0; i < event->n_argv; i++) {
        pd_buffer_append_text(line, i ? " " : "  ");
        append_word(line, event->argv[i]);
    }
    for (size_t i = 0; i < event->n_details; i++) {
        pd_buffer_printf(line, "  %s=", event->details[i]->key);
        append_word(line, event->details[i]->value);
    }
    for (size_t i = 0; i < event->n_secrets; i++)
        pd_buffer_printf(line, "%s%s", i ? ", " : "  with ", event->secrets[i]);
}

/* Whoever shows a sandbox's token, or none, is not on the chain: that is then the sandbox's. */
static void describe_actor(pd_buffer *line, const pd_audit_event *event, pd_arena *arena)
{
    const pd_chain *chain = event->chain;
    if (*event->key_id && pd_chain_root_sandbox(chain))
        pd_buffer_printf(line, "  by %s, to %s", event->key_id, pd_chain_text(chain, arena));
    else if (chain && chain->n_links)
        pd_buffer_printf(line, "  by %s", pd_chain_text(chain, arena));
}

static void print_record(const cli_call *call, const Paddock__V1__AuditRecord *record)
{
    const pd_audit_event *event = record->event;
    if (call->json || !event) {
        cli_print_json(stdout, message_json(&record->base));
        return;
    }
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer line = {0};
    pd_buffer_printf(&line, "%6" PRIu64 "  %s  ", record->position,
                     format_time(&arena, event->time ? event->time : record->arrive_time));
    if (call->operand_count == 0)
        pd_buffer_printf(&line, "%-20s  ", *event->sandbox_id ? event->sandbox_id : "-");
    pd_buffer_printf(&line, "%-9s  ",
                     pd_enum_word_of(&paddock__v1__audit_kind__descriptor, (int)event->kind).text);
    if (record->purged)
        pd_buffer_append_text(&line, "(purged)");
    else if (event->egress)
        describe_traffic(&line, event->egress, &arena);
    else
        describe_deed(&line, event);
    describe_actor(&line, event, &arena);
    cli_line(stdout, "%s", pd_buffer_text(&line));
    if (event->egress && *event->egress->detail)
        cli_line(stdout, "        %s", event->egress->detail);
}

/* Prints the newest records, oldest first, and leaves `request` ready for what follows them. */
static int print_tail(cli_call *call, client *api, list_request *request, pd_error *err)
{
    const record_settings *settings = call->settings;
    Paddock__V1__AuditRecord *records[PAGE_SIZE];
    size_t count = 0;
    list_request backwards = *request;
    backwards.newest_first = true;
    do {
        list_page *page = NULL;
        backwards.page_size = (uint32_t)(settings->tail.value - count);
        if (client_call(api, &pd_method_list_audit_records, &backwards.base, call->arena, &page,
                        err) < 0)
            return -1;
        for (size_t i = 0; i < page->n_records && count < settings->tail.value; i++)
            records[count++] = page->records[i];
        if (!*request->page_token)
            request->page_token = page->follow_token;
        backwards.page_token = page->next_page_token;
    } while (count < settings->tail.value && *backwards.page_token);
    while (count > 0)
        print_record(call, records[--count]);
    return 0;
}

/* Holds one page at a time. */
static int print_onwards(const cli_call *call, client *api, list_request *request, pd_error *err)
{
    const record_settings *settings = call->settings;
    request->page_size = PAGE_SIZE;
    pd_autofree char *token = NULL;
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        list_page *page = NULL;
        if (client_call(api, &pd_method_list_audit_records, &request->base, &arena, &page, err) < 0)
            return -1;
        for (size_t i = 0; i < page->n_records; i++)
            print_record(call, page->records[i]);
        if (fflush(stdout) != 0)
            return pd_fail_errno(err, errno, "cannot write the output");
        if (!*page->next_page_token && !settings->follow)
            return 0;
        if (!*page->next_page_token)
            pd_sleep_ms(FOLLOW_PAUSE_MS);
        pd_free_at(&token);
        request->page_token = token = pd_strdup(page->follow_token);
    }
}

static int run_list(cli_call *call, pd_error *err)
{
    const record_settings *settings = call->settings;
    list_request request = PADDOCK__V1__LIST_AUDIT_RECORDS_REQUEST__INIT;
    cli_autoclient client api = {0};
    if (describe_filters(call, &request, err) < 0 || client_open(&api, call, err) < 0 ||
        (settings->tail.given && print_tail(call, &api, &request, err) < 0))
        return -1;
    return settings->tail.given && !settings->follow ? 0 : print_onwards(call, &api, &request, err);
}

char *audit_sandbox_of(const cli_call *call, uint64_t position, pd_error *err)
{
    list_request request = PADDOCK__V1__LIST_AUDIT_RECORDS_REQUEST__INIT;
    request.position = position;
    list_page *page = NULL;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 || client_call(&api, &pd_method_list_audit_records,
                                                        &request.base, call->arena, &page, err) < 0)
        return NULL;
    if (page->n_records && page->records[0]->event && *page->records[0]->event->sandbox_id)
        return page->records[0]->event->sandbox_id;
    pd_error_set(err, PD_NOT_FOUND, PD_REASON_AUDIT_RECORD_NOT_FOUND,
                 "the audit log has no event %" PRIu64 " of a sandbox; see 'paddock audit list'",
                 position);
    return NULL;
}

static int run_purge(cli_call *call, pd_error *err)
{
    const record_settings *settings = call->settings;
    Paddock__V1__PurgeAuditRecordsRequest request = PADDOCK__V1__PURGE_AUDIT_RECORDS_REQUEST__INIT;
    if (settings->event.given == (call->operand_count > 0))
        return cli_misuse(call, "name either a sandbox, or one record with --event", err);
    if (settings->event.given) {
        request.of_case = PADDOCK__V1__PURGE_AUDIT_RECORDS_REQUEST__OF_POSITION;
        request.position = settings->event.value;
    } else {
        request.of_case = PADDOCK__V1__PURGE_AUDIT_RECORDS_REQUEST__OF_SANDBOX_ID;
        request.sandbox_id = call->operands[0];
    }
    Paddock__V1__PurgeAuditRecordsResponse *response = NULL;
    if (client_command(call, "Purging", &pd_method_purge_audit_records, &request.base, &response,
                       err) < 0)
        return -1;
    cli_progress("Purged %" PRIu64 " record%s.", response->purged_count,
                 response->purged_count == 1 ? "" : "s");
    return 0;
}

const cli_command audit_list_command = {
    .name = "audit list",
    .summary = "Show who did what: calls, commands, files, egress, tools and approvals",
    .details = "In the order of their arrival. With --json, each record is a line. The kinds "
               "are\n" KIND_WORDS ".",
    .operands = "[SANDBOX]",
    .example = "paddock audit list \"$id\" --kind command --kind egress --follow",
    .max_operands = 1,
    .groups = {{list_options}, {event_option}},
    .settings_size = sizeof(record_settings),
    .run = run_list,
};

const cli_command audit_purge_command = {
    .name = "audit purge",
    .summary = "Erase what a sandbox's records say, or one record",
    .details = "Their numbers, kinds and digests stay, so the log still verifies. A new record\n"
               "says who purged them. It cannot be undone.",
    .operands = "[SANDBOX]",
    .example = "paddock audit purge --event 1234",
    .max_operands = 1,
    .groups = {{event_option}},
    .settings_size = sizeof(record_settings),
    .run = run_purge,
};
