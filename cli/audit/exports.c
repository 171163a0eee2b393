/* The commands that take the audit log away: `audit export`, `checkpoint` and `keys`. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/copy/save.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "paddock/v1/audit.methods.h"

static const cli_option export_options[] = {
    {"--after", "EVENT", CLI_NUMBER, 0, "Only what came after this record", .max = INT64_MAX},
    {0},
};

struct exporting {
    client *api;
    uint64_t after;
};

static int write_pages(const void *user, int fd, file_traits *traits, pd_error *err)
{
    const struct exporting *work = user;
    Paddock__V1__ExportAuditLogRequest request = PADDOCK__V1__EXPORT_AUDIT_LOG_REQUEST__INIT;
    request.after_position = work->after;
    (void)traits;
    pd_autofree char *token = NULL;
    do {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ExportAuditLogResponse *page = NULL;
        if (cli_check_interrupt(err) < 0 ||
            client_call(work->api, &pd_method_export_audit_log, &request.base, &arena, &page, err) <
                0 ||
            pd_write_all(fd, page->text, strlen(page->text), err) < 0)
            return -1;
        pd_free_at(&token);
        request.page_token = token = pd_strdup(page->next_page_token);
    } while (*token);
    return 0;
}

static int run_export(cli_call *call, pd_error *err)
{
    const cli_number *after = call->settings;
    const char *path = call->operand_count ? call->operands[0] : "-";
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 ||
        save_file(path, (file_source){write_pages, &(struct exporting){&api, after->value}},
                  api.loop, err) < 0)
        return -1;
    if (call->json && !pd_text_equal(path, "-"))
        cli_print_json(stdout, json_pack("{s:o}", "file", cli_json_text(path)));
    return 0;
}

static void print_lines(char *text)
{
    for (const char *line; (line = strsep(&text, "\n"));)
        if (*line)
            cli_line(stdout, "%s", line);
}

/* Its line is JSON already. */
static int run_checkpoint(cli_call *call, pd_error *err)
{
    Paddock__V1__GetAuditCheckpointRequest request =
        PADDOCK__V1__GET_AUDIT_CHECKPOINT_REQUEST__INIT;
    Paddock__V1__GetAuditCheckpointResponse *response = NULL;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 ||
        client_call(&api, &pd_method_get_audit_checkpoint, &request.base, call->arena, &response,
                    err) < 0)
        return -1;
    print_lines(response->text);
    return 0;
}

static int run_keys(cli_call *call, pd_error *err)
{
    Paddock__V1__GetAuditKeysRequest request = PADDOCK__V1__GET_AUDIT_KEYS_REQUEST__INIT;
    Paddock__V1__GetAuditKeysResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_get_audit_keys, &request.base, &response, err) < 0)
        return -1;
    if (!call->json)
        print_lines(response->public_keys);
    return 0;
}

const cli_command audit_export_command = {
    .name = "audit export",
    .summary = "Write the audit log as a signed file of JSON lines",
    .details = "Without a file, it goes to the standard output. 'paddock audit verify' checks it.",
    .operands = "[FILE]",
    .example = "paddock audit export audit.jsonl",
    .max_operands = 1,
    .groups = {{export_options}},
    .settings_size = sizeof(cli_number),
    .run = run_export,
};

const cli_command audit_checkpoint_command = {
    .name = "audit checkpoint",
    .summary = "Print a signed line on how the audit log ends now",
    .details = "Keep it elsewhere. 'paddock audit verify --checkpoint' then shows whether a later\n"
               "export has the same past.",
    .example = "paddock audit checkpoint >> checkpoints.jsonl",
    .run = run_checkpoint,
};

const cli_command audit_keys_command = {
    .name = "audit keys",
    .summary = "Print the public keys that verify the audit log",
    .example = "paddock audit keys > audit.pem",
    .run = run_keys,
};
