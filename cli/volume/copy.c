/* The command `volume cp`. */
#include "cli/volume/copy.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/copy/location.h"
#include "common/base/text.h"

void copy_show_progress(const volume_copy *copy)
{
    cli_meter("Copied %" PRIu64 " files, %.1f MiB", copy->files, (double)copy->bytes / PD_MIB);
}

void copy_warn_left_out(const char *path)
{
    cli_meter_clear();
    cli_progress("paddock: left out %s, which is a device, pipe or socket", path);
}

static int copy_in(volume_copy *copy, pd_arena *arena, pd_error *err)
{
    bool piped = pd_text_equal(copy->local, "-");
    struct stat source = {0};
    if (!piped && stat(copy->local, &source) < 0)
        return pd_fail_errno(err, errno, "cannot read %s", copy->local);
    bool into_folder;
    if (remote_is_directory(copy->api, copy->remote, &into_folder, err) < 0)
        return -1;
    const char *target = copy_target(arena, copy->local, copy->remote.path, into_folder);
    if (piped && target != copy->remote.path)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is a folder; name the file that stdin becomes",
                       copy->remote.path);
    copy->remote.path = target;
    return volume_upload(copy, S_ISDIR(source.st_mode), err);
}

static int copy_out(volume_copy *copy, pd_arena *arena, pd_error *err)
{
    bool is_folder;
    if (remote_is_directory(copy->api, copy->remote, &is_folder, err) < 0)
        return -1;
    bool piped = pd_text_equal(copy->local, "-");
    if (piped && is_folder)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is a folder, and only a file can go to stdout",
                       copy->remote.path);
    struct stat existing;
    bool into_folder = !piped && stat(copy->local, &existing) == 0 && S_ISDIR(existing.st_mode);
    copy->local = copy_target(arena, copy->remote.path, copy->local, into_folder);
    return volume_download(copy, is_folder, err);
}

static int run_copy(cli_call *call, pd_error *err)
{
    const remote from = remote_parse(call->arena, call->operands[0]);
    const remote to = remote_parse(call->arena, call->operands[1]);
    if (!from.volume == !to.volume || !*from.path || !*to.path)
        return cli_misuse(call,
                          "give one local path and one of the form VOLUME:PATH; write a local name "
                          "that has a colon as ./NAME",
                          err);
    bool sending = to.volume;
    cli_autoclient client api = {0};
    volume_copy copy = {&api, sending ? from.path : to.path, sending ? to : from};
    if (client_open(&api, call, err) < 0 ||
        (sending ? copy_in : copy_out)(&copy, call->arena, err) < 0)
        return -1;
    cli_meter_clear();
    if (call->json && (sending || !pd_text_equal(copy.local, "-")))
        cli_print_json(stdout,
                       json_pack("{s:s, s:o, s:o, s:I, s:I}", "volume", copy.remote.volume,
                                 "localPath", cli_json_text(copy.local), "remotePath",
                                 cli_json_text(copy.remote.path), "fileCount",
                                 (json_int_t)copy.files, "byteCount", (json_int_t)copy.bytes));
    return 0;
}

const cli_command volume_cp_command = {
    .name = "volume cp",
    .summary = "Copy a file or a folder into or out of a volume",
    .details =
        "One of the two is VOLUME:PATH. The other is local, or - for stdin or stdout. If\n"
        "DESTINATION is a folder, the copy goes inside it. FOLDER/. copies what is in FOLDER.\n"
        "Modes, symbolic links and files' times are kept.",
    .operands = "SOURCE DESTINATION",
    .example = "paddock volume cp ./dataset data:/",
    .min_operands = 2,
    .max_operands = 2,
    .run = run_copy,
};
