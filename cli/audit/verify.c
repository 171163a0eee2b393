/* The command `audit verify`. */
#include "common/audit/verify.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/client.h"
#include "cli/commands.h"
#include "common/audit/lines.h"
#include "common/base/text.h"
#include "paddock/v1/audit.methods.h"

enum { READ_SIZE = 65536 };

typedef struct verify_settings {
    const char *keys;
    const char *checkpoint;
} verify_settings;

static const cli_option options[] = {
    {"--keys", "FILE", CLI_TEXT, offsetof(verify_settings, keys),
     "From 'paddock audit keys' (default: ask the fleet)"},
    {"--checkpoint", "FILE", CLI_TEXT, offsetof(verify_settings, checkpoint),
     "A checkpoint or an earlier export, which it must continue"},
    {0},
};

typedef int line_reader(void *user, const char *line, size_t length, pd_error *err);

static int pass_lines(pd_buffer *input, line_reader *take, void *user, pd_error *err)
{
    for (const uint8_t *end; input->length && (end = memchr(input->data, '\n', input->length));) {
        size_t length = (size_t)(end - input->data);
        if (take(user, (const char *)input->data, length, err) < 0)
            return -1;
        pd_buffer_consume(input, length + 1);
    }
    if (input->length > PD_MAX_AUDIT_LINE)
        return pd_fail(err, PD_DATA_LOSS, "a line has over %zu MiB, which no record has",
                       PD_MAX_AUDIT_LINE / PD_MIB);
    return 0;
}

static int read_lines(const char *path, line_reader *take, void *user, pd_error *err)
{
    pd_autoclose int fd =
        pd_text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    pd_autobuffer pd_buffer input = {0};
    for (ssize_t got = 1; got > 0;) {
        if (fd < 0 || (got = read(fd, pd_buffer_reserve(&input, READ_SIZE), READ_SIZE)) < 0)
            return pd_fail_errno(err, errno, "cannot read %s", path);
        pd_buffer_commit(&input, (size_t)got);
        if (got == 0)
            pd_buffer_append_text(&input, "\n");
        if (pass_lines(&input, take, user, err) < 0)
            return -1;
    }
    return 0;
}

/* Never from the export itself: whoever could change that could sign it anew. */
static pd_audit_keys *find_keys(cli_call *call, pd_error *err)
{
    const verify_settings *settings = call->settings;
    if (settings->keys)
        return pd_audit_keys_load(settings->keys, err);
    Paddock__V1__GetAuditKeysRequest request = PADDOCK__V1__GET_AUDIT_KEYS_REQUEST__INIT;
    Paddock__V1__GetAuditKeysResponse *response = NULL;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) == 0 &&
        client_call(&api, &pd_method_get_audit_keys, &request.base, call->arena, &response, err) ==
            0)
        return pd_audit_keys_parse(response->public_keys, err);
    pd_error_prefix(err, "without --keys, which takes what 'paddock audit keys' prints, the fleet "
                         "must be asked for them");
    return NULL;
}

static int keep_last(void *last, const char *line, size_t length, pd_error *err)
{
    (void)err;
    if (memchr(line, '{', length)) {
        pd_buffer_truncate(last, 0);
        pd_buffer_append(last, line, length);
    }
    return 0;
}

static int pin(pd_audit_verifier *verifier, const char *path, pd_error *err)
{
    pd_autobuffer pd_buffer last = {0};
    if (read_lines(path, keep_last, &last, err) < 0)
        return pd_wrap(err, "--checkpoint");
    if (last.length == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "--checkpoint: %s holds no checkpoint", path);
    if (pd_audit_verifier_pin(verifier, (const char *)last.data, last.length, err) < 0)
        return pd_wrap(err, "--checkpoint %s", path);
    return 0;
}

static int feed(void *verifier, const char *line, size_t length, pd_error *err)
{
    return pd_audit_verifier_feed(verifier, line, length, err);
}

static void report(const cli_call *call, const pd_audit_summary *found)
{
    const pd_audit_statement *seal = &found->seal;
    if (call->json) {
        cli_print_json(stdout, json_pack("{s:s,s:s,s:I,s:I,s:I,s:I,s:I,s:I}", "tenantId",
                                         seal->tenant_id, "exportTime", seal->time, "after",
                                         (json_int_t)seal->start.position, "last",
                                         (json_int_t)seal->end.position, "records",
                                         (json_int_t)found->record_count, "purged",
                                         (json_int_t)found->purged_count, "expired",
                                         (json_int_t)found->expired_count, "checkpoints",
                                         (json_int_t)seal->checkpoint_count));
        return;
    }
    cli_line(stdout, "Verified: the audit log of tenant %s, as it was at %s.", seal->tenant_id,
             seal->time);
    cli_line(stdout,
             "From after record %" PRId64 " to record %" PRId64 ": %" PRId64 " records (%" PRId64
             " purged), %" PRId64 " expired, %" PRId64 " checkpoints.",
             seal->start.position, seal->end.position, found->record_count, found->purged_count,
             found->expired_count, seal->checkpoint_count);
}

static int run_verify(cli_call *call, pd_error *err)
{
    const verify_settings *settings = call->settings;
    const char *path = call->operands[0];
    pd_auto(pd_audit_keys) pd_audit_keys *keys = find_keys(call, err);
    if (!keys)
        return -1;
    pd_auto(pd_audit_verifier) pd_audit_verifier *verifier = pd_audit_verifier_new(keys);
    if (settings->checkpoint && pin(verifier, settings->checkpoint, err) < 0)
        return -1;
    pd_audit_summary found;
    if (read_lines(path, feed, verifier, err) < 0 ||
        pd_audit_verifier_finish(verifier, &found, err) < 0)
        return err->code == PD_DATA_LOSS ? pd_wrap(err, "%s does not verify", path) : -1;
    report(call, &found);
    return 0;
}

const cli_command audit_verify_command = {
    .name = "audit verify",
    .summary = "Check that an export of the audit log is whole and unchanged",
    .details =
        "With --keys it needs no fleet and no network. It exits with 1, and names the first\n"
        "fault, if a record was changed, removed or moved, or the file was cut.",
    .operands = "FILE",
    .example = "paddock audit verify audit.jsonl --keys audit.pem",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{options}},
    .settings_size = sizeof(verify_settings),
    .run = run_verify,
};
