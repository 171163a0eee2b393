/* The command `sandbox cp`. */
#include <errno.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/copy/location.h"
#include "cli/copy/transfer.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"

typedef struct copy_settings {
    const char *user;
} copy_settings;

static const cli_option copy_options[] = {
    {"--user", "NAME", CLI_TEXT, offsetof(copy_settings, user),
     "Who owns and reads files in the sandbox (default: the template's user)", 'u'},
    {0},
};

static int is_remote_folder(const transfer *t, bool *is_folder, pd_error *err)
{
    Paddock__V1__StatFileRequest request = PADDOCK__V1__STAT_FILE_REQUEST__INIT;
    request.sandbox_id = (char *)t->sandbox_id;
    request.path = pd_bytes_of(t->remote);
    request.user = (char *)t->user;
    Paddock__V1__StatFileResponse *response = NULL;
    if (client_call(t->api, &pd_method_stat_file, &request.base, t->arena, &response, err) < 0)
        return -1;
    *is_folder =
        response->file && response->file->type == PADDOCK__V1__FILE_TYPE__FILE_TYPE_DIRECTORY;
    return 0;
}

static int upload(transfer *t, pd_error *err)
{
    bool piped = pd_text_equal(t->local, "-");
    struct stat source = {0};
    if (!piped && stat(t->local, &source) < 0)
        return pd_fail_errno(err, errno, "cannot read %s", t->local);
    bool into_folder = false;
    if (is_remote_folder(t, &into_folder, err) < 0 && !pd_error_is(err, PD_REASON_FILE_NOT_FOUND))
        return -1;
    const char *target = copy_target(t->arena, t->local, t->remote, into_folder);
    if (piped && target != t->remote)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is a folder; name the file that stdin becomes",
                       t->remote);
    t->remote = target;
    return S_ISDIR(source.st_mode) ? upload_folder(t, err) : upload_file(t, err);
}

static int download(transfer *t, pd_error *err)
{
    bool is_folder = false;
    if (is_remote_folder(t, &is_folder, err) < 0)
        return -1;
    bool piped = pd_text_equal(t->local, "-");
    if (piped && is_folder)
        return pd_fail(
            err, PD_INVALID_ARGUMENT,
            "%s is a folder, and only a file can go to stdout; 'sandbox exec' can run tar",
            t->remote);
    struct stat existing;
    bool into_folder = !piped && stat(t->local, &existing) == 0 && S_ISDIR(existing.st_mode);
    t->local = copy_target(t->arena, t->remote, t->local, into_folder);
    return is_folder ? download_folder(t, err) : download_file(t, err);
}

static int run_copy(cli_call *call, pd_error *err)
{
    location from = location_parse(call->arena, call->operands[0]);
    location to = location_parse(call->arena, call->operands[1]);
    if (!from.sandbox_id == !to.sandbox_id || !*from.path || !*to.path)
        return cli_misuse(
            call,
            "give one local path and one of the form SANDBOX:PATH; write a local name that has "
            "a colon as ./NAME",
            err);
    bool sending = to.sandbox_id;
    cli_autoclient client api = {0};
    transfer t = {
        .api = &api,
        .arena = call->arena,
        .sandbox_id = sending ? to.sandbox_id : from.sandbox_id,
        .user = ((const copy_settings *)call->settings)->user,
        .local = sending ? from.path : to.path,
        .remote = sending ? to.path : from.path,
    };
    if (client_open(&api, call, err) < 0 || (sending ? upload : download)(&t, err) < 0)
        return -1;
    cli_meter_clear();
    if (call->json && (sending || !pd_text_equal(t.local, "-")))
        cli_print_json(stdout,
                       json_pack("{s:s, s:o, s:o}", "sandboxId", t.sandbox_id, "localPath",
                                 cli_json_text(t.local), "remotePath", cli_json_text(t.remote)));
    return 0;
}

const cli_command sandbox_cp_command = {
    .name = "sandbox cp",
    .summary = "Copy a file or a folder into or out of a sandbox",
    .details =
        "One side is SANDBOX:PATH, where a relative path starts at the user's home. The other\n"
        "is local, or - for stdin or stdout. If DESTINATION is a folder, the copy goes inside\n"
        "it. FOLDER/. copies what is in FOLDER. Modes and symbolic links are kept.",
    .operands = "SOURCE DESTINATION",
    .example = "paddock sandbox cp ./project \"$id\":",
    .min_operands = 2,
    .max_operands = 2,
    .groups = {{copy_options}},
    .settings_size = sizeof(copy_settings),
    .run = run_copy,
};
