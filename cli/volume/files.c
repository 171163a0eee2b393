/* The commands on a volume's files that copy nothing. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client/format.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/copy/location.h"
#include "cli/frame/notice.h"
#include "cli/volume/remote.h"
#include "common/message/optional.h"

typedef struct file_settings {
    bool recursive;
    bool force;
    const char *mode;
    cli_number uid;
    cli_number gid;
} file_settings;

#define AT(member) offsetof(file_settings, member)

static const cli_option list_options[] = {
    {"--recursive", NULL, CLI_FLAG, AT(recursive), "List all that is below it", 'r'},
    {0},
};

static const cli_option remove_options[] = {
    {"--recursive", NULL, CLI_FLAG, AT(recursive), "Remove a folder with all that is in it", 'r'},
    {"--force", NULL, CLI_FLAG, AT(force), "Succeed if it does not exist", 'f'},
    {0},
};

static const cli_option metadata_options[] = {
    {"--mode", "OCTAL", CLI_TEXT, AT(mode), "Its permission bits, as in 750"},
    {"--uid", "N", CLI_NUMBER, AT(uid), "Its owner", .max = UINT32_MAX - 1},
    {"--gid", "N", CLI_NUMBER, AT(gid), "Its group", .max = UINT32_MAX - 1},
    {0},
};

static void print_files(volume_file *const *files, size_t count, pd_arena *arena)
{
    static const char *const types[] = {"file", "folder", "link", "other", NULL};
    cli_autotable cli_table table = {.columns = 6};
    CLI_ROW(&table, "TYPE", "MODE", "OWNER", "SIZE", "MODIFIED", "PATH");
    for (size_t i = 0; i < count; i++) {
        const volume_file *file = files[i];
        CLI_ROW(&table, format_enum(types, file->type), pd_arena_format(arena, "%04o", file->mode),
                pd_arena_format(arena, "%u:%u", file->uid, file->gid),
                pd_arena_format(arena, "%" PRIu64, file->size),
                format_time(arena, file->modify_time),
                pd_arena_format(arena, "%s%s%s", remote_text(arena, file->path),
                                file->link_target.len ? " -> " : "",
                                remote_text(arena, file->link_target)));
    }
    cli_table_print(&table, stdout);
}

static int list_files(cli_call *call, pd_error *err)
{
    const file_settings *settings = call->settings;
    remote at = remote_parse(call->arena, call->operands[0]);
    if (!at.volume)
        at = (remote){call->operands[0], "/"};
    cli_autoclient client api = {0};
    volume_file *top = NULL;
    if (client_open(&api, call, err) < 0 || remote_stat(&api, at, call->arena, &top, err) < 0)
        return -1;
    volume_file **files = &top;
    size_t count = 1;
    if (top->type == VOLUME_FILE_TYPE(DIRECTORY))
        files =
            remote_list(&api, at, settings->recursive ? UINT32_MAX : 1, call->arena, &count, err);
    if (!files)
        return -1;
    if (call->json)
        print_messages_json("files", files, count);
    else
        print_files(files, count, call->arena);
    return 0;
}

static int read_metadata(cli_call *call, Paddock__V1__VolumeFileMetadata **out, pd_error *err)
{
    const file_settings *settings = call->settings;
    const char *mode = settings->mode;
    if (mode &&
        (!mode[0] || mode[strspn(mode, "01234567")] || strlen(mode + strspn(mode, "0")) > 4))
        return cli_misuse(call, "--mode takes up to four octal digits, as in 750", err);
    *out = pd_message_new(call->arena, &paddock__v1__volume_file_metadata__descriptor);
    (*out)->mode = mode ? pd_uint32_new(call->arena, (uint32_t)strtoul(mode, NULL, 8)) : NULL;
    (*out)->uid = optional_number(call->arena, settings->uid);
    (*out)->gid = optional_number(call->arena, settings->gid);
    return 0;
}

static int make_directory(cli_call *call, pd_error *err)
{
    Paddock__V1__MakeVolumeDirectoryRequest request =
        PADDOCK__V1__MAKE_VOLUME_DIRECTORY_REQUEST__INIT;
    remote at;
    if (remote_operand(call, 0, &at, err) < 0 || read_metadata(call, &request.metadata, err) < 0)
        return -1;
    request.volume = at.volume;
    request.path = pd_bytes_of(at.path);
    return client_command(call, NULL, &pd_method_make_volume_directory, &request.base, NULL, err);
}

static int make_link(cli_call *call, pd_error *err)
{
    Paddock__V1__MakeVolumeLinkRequest request = PADDOCK__V1__MAKE_VOLUME_LINK_REQUEST__INIT;
    remote at;
    if (remote_operand(call, 1, &at, err) < 0)
        return -1;
    request.volume = at.volume;
    request.path = pd_bytes_of(at.path);
    request.target = pd_bytes_of(call->operands[0]);
    return client_command(call, NULL, &pd_method_make_volume_link, &request.base, NULL, err);
}

static int set_metadata(cli_call *call, pd_error *err)
{
    Paddock__V1__UpdateVolumeFileRequest request = PADDOCK__V1__UPDATE_VOLUME_FILE_REQUEST__INIT;
    remote at;
    if (remote_operand(call, 0, &at, err) < 0 || read_metadata(call, &request.metadata, err) < 0)
        return -1;
    if (!request.metadata->mode && !request.metadata->uid && !request.metadata->gid)
        return cli_misuse(call, "give --mode, --uid or --gid", err);
    request.volume = at.volume;
    request.path = pd_bytes_of(at.path);
    return client_command(call, NULL, &pd_method_update_volume_file, &request.base, NULL, err);
}

static int move_file(cli_call *call, pd_error *err)
{
    remote from;
    remote to;
    if (remote_operand(call, 0, &from, err) < 0 || remote_operand(call, 1, &to, err) < 0)
        return -1;
    if (strcasecmp(from.volume, to.volume) != 0)
        return cli_misuse(call, "both paths must be in one volume, and name it alike", err);
    cli_autoclient client api = {0};
    bool into_folder;
    if (client_open(&api, call, err) < 0 || remote_is_directory(&api, to, &into_folder, err) < 0)
        return -1;
    Paddock__V1__MoveVolumeFileRequest request = PADDOCK__V1__MOVE_VOLUME_FILE_REQUEST__INIT;
    ProtobufCMessage *response = NULL;
    request.volume = from.volume;
    request.source = pd_bytes_of(from.path);
    request.destination = pd_bytes_of(copy_target(call->arena, from.path, to.path, into_folder));
    if (client_call(&api, &pd_method_move_volume_file, &request.base, call->arena, &response, err) <
        0)
        return -1;
    if (call->json)
        cli_print_json(stdout, message_json(response));
    return 0;
}

static int remove_one(const cli_call *call, client *api, const char *operand, pd_error *err)
{
    const file_settings *settings = call->settings;
    const remote at = remote_parse(call->arena, operand);
    Paddock__V1__RemoveVolumeFileRequest request = PADDOCK__V1__REMOVE_VOLUME_FILE_REQUEST__INIT;
    request.volume = at.volume;
    request.path = pd_bytes_of(at.path);
    request.recursive = settings->recursive;
    request.allow_missing = settings->force;
    pd_auto(cli_notice) cli_notice *notice = cli_notice_if_slow("Removing");
    return client_call(api, &pd_method_remove_volume_file, &request.base, call->arena, NULL, err);
}

static int remove_files(cli_call *call, pd_error *err)
{
    for (size_t i = 0; i < call->operand_count; i++)
        if (remote_operand(call, i, &(remote){0}, err) < 0)
            return -1;
    return client_delete_each(call, remove_one, err);
}

const cli_command volume_ls_command = {
    .name = "volume ls",
    .summary = "List a folder in a volume, or describe a file",
    .operands = "VOLUME[:PATH]",
    .example = "paddock volume ls -r data:/results",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{list_options}},
    .settings_size = sizeof(file_settings),
    .run = list_files,
};

const cli_command volume_mkdir_command = {
    .name = "volume mkdir",
    .summary = "Make a folder in a volume, and its parents",
    .operands = "VOLUME:PATH",
    .example = "paddock volume mkdir data:/results/today",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{metadata_options}},
    .settings_size = sizeof(file_settings),
    .run = make_directory,
};

const cli_command volume_ln_command = {
    .name = "volume ln",
    .summary = "Make a symbolic link in a volume",
    .operands = "TARGET VOLUME:PATH",
    .example = "paddock volume ln today data:/results/latest",
    .min_operands = 2,
    .max_operands = 2,
    .run = make_link,
};

const cli_command volume_mv_command = {
    .name = "volume mv",
    .summary = "Move a file or a folder within a volume",
    .details = "If the destination is a folder, it goes inside.",
    .operands = "VOLUME:PATH VOLUME:PATH",
    .example = "paddock volume mv data:/draft.txt data:/results/",
    .min_operands = 2,
    .max_operands = 2,
    .run = move_file,
};

const cli_command volume_set_metadata_command = {
    .name = "volume set-metadata",
    .summary = "Change the mode or the owner of a file in a volume",
    .operands = "VOLUME:PATH",
    .example = "paddock volume set-metadata data:/run.sh --mode 755",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{metadata_options}},
    .settings_size = sizeof(file_settings),
    .run = set_metadata,
};

const cli_command volume_rm_command = {
    .name = "volume rm",
    .summary = "Remove files or folders from a volume",
    .operands = "VOLUME:PATH...",
    .example = "paddock volume rm -r data:/results",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {{remove_options}},
    .settings_size = sizeof(file_settings),
    .run = remove_files,
};
