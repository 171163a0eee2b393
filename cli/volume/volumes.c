/* The commands on volumes as a whole. */
#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "paddock/v1/volumes.methods.h"

typedef Paddock__V1__Volume volume;

typedef struct volume_settings {
    cli_number size;
    bool reset;
} volume_settings;

static const cli_option size_options[] = {
    {"--size-limit", "SIZE", CLI_MEBIBYTES, offsetof(volume_settings, size),
     "The most that it may hold, as in 10G (default: the most that the fleet allows)", .min = 1,
     .max = UINT32_MAX},
    {0},
};

static const cli_option token_options[] = {
    {"--reset", NULL, CLI_FLAG, offsetof(volume_settings, reset),
     "Make a new token, which ends the old one"},
    {0},
};

static int check_described(const volume *v, pd_error *err)
{
    return v ? 0 : pd_fail(err, PD_INTERNAL, "the API's answer describes no volume");
}

static int create_volume(cli_call *call, pd_error *err)
{
    const volume_settings *settings = call->settings;
    Paddock__V1__CreateVolumeRequest request = PADDOCK__V1__CREATE_VOLUME_REQUEST__INIT;
    Paddock__V1__CreateVolumeResponse *response = NULL;
    request.name = call->operands[0];
    request.size_limit_bytes = settings->size.value * PD_MIB;
    if (client_command(call, NULL, &pd_method_create_volume, &request.base, &response, err) < 0 ||
        check_described(response->volume, err) < 0)
        return -1;
    if (!call->json)
        cli_line(stdout, "%s", response->volume->id);
    return 0;
}

static int list_volumes(cli_call *call, pd_error *err)
{
    Paddock__V1__ListVolumesRequest request = PADDOCK__V1__LIST_VOLUMES_REQUEST__INIT;
    cli_autoclient client api = {0};
    volume **volumes;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_volumes, &request.base, call->arena, &volumes, &count,
                    err) < 0)
        return -1;
    if (call->json) {
        print_messages_json("volumes", volumes, count);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 6};
    CLI_ROW(&table, "NAME", "ID", "USED", "LIMIT", "FILES", "CREATED");
    for (size_t i = 0; i < count; i++) {
        const volume *v = volumes[i];
        CLI_ROW(&table, v->name, v->id, format_bytes(call->arena, v->used_bytes),
                format_bytes(call->arena, v->size_limit_bytes),
                pd_arena_format(call->arena, "%" PRIu64, v->file_count),
                format_time(call->arena, v->create_time));
    }
    cli_table_print(&table, stdout);
    return 0;
}

/* With --json, both print the answer. NULL on failure. */
static const volume *get(cli_call *call, pd_error *err)
{
    Paddock__V1__GetVolumeRequest request = PADDOCK__V1__GET_VOLUME_REQUEST__INIT;
    Paddock__V1__GetVolumeResponse *response = NULL;
    request.volume = call->operands[0];
    if (client_command(call, NULL, &pd_method_get_volume, &request.base, &response, err) < 0 ||
        check_described(response->volume, err) < 0)
        return NULL;
    return response->volume;
}

static const volume *update(cli_call *call, pd_error *err)
{
    const volume_settings *settings = call->settings;
    Paddock__V1__UpdateVolumeRequest request = PADDOCK__V1__UPDATE_VOLUME_REQUEST__INIT;
    Paddock__V1__UpdateVolumeResponse *response = NULL;
    request.volume = call->operands[0];
    request.size_limit_bytes = settings->size.value * PD_MIB;
    request.reset_access_token = settings->reset;
    if (client_command(call, NULL, &pd_method_update_volume, &request.base, &response, err) < 0 ||
        check_described(response->volume, err) < 0)
        return NULL;
    return response->volume;
}

static int show_volume(cli_call *call, pd_error *err)
{
    const volume *v = get(call, err);
    if (!v || call->json)
        return v ? 0 : -1;
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "name", v->name);
    CLI_ROW(&table, "id", v->id);
    CLI_ROW(&table, "used", format_bytes(call->arena, v->used_bytes));
    CLI_ROW(&table, "limit", format_bytes(call->arena, v->size_limit_bytes));
    CLI_ROW(&table, "files", pd_arena_format(call->arena, "%" PRIu64, v->file_count));
    CLI_ROW(&table, "created", format_time(call->arena, v->create_time));
    cli_table_print(&table, stdout);
    return 0;
}

static int update_volume(cli_call *call, pd_error *err)
{
    if (!((const volume_settings *)call->settings)->size.given)
        return cli_misuse(call, "say what to change, as in --size-limit 10G", err);
    const volume *v = update(call, err);
    if (v)
        cli_progress("The volume holds %s of at most %s.", format_bytes(call->arena, v->used_bytes),
                     format_bytes(call->arena, v->size_limit_bytes));
    return v ? 0 : -1;
}

static int print_token(cli_call *call, pd_error *err)
{
    const volume *v = (((const volume_settings *)call->settings)->reset ? update : get)(call, err);
    if (!v)
        return -1;
    if (!v->access_token[0])
        return pd_fail(err, PD_PERMISSION_DENIED, "a read-only key is not shown the token");
    if (!call->json)
        cli_line(stdout, "%s", v->access_token);
    return 0;
}

static int delete_one(const cli_call *call, client *api, const char *name, pd_error *err)
{
    Paddock__V1__DeleteVolumeRequest request = PADDOCK__V1__DELETE_VOLUME_REQUEST__INIT;
    request.volume = (char *)name;
    return client_call(api, &pd_method_delete_volume, &request.base, call->arena, NULL, err);
}

static int delete_volumes(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command volume_create_command = {
    .name = "volume create",
    .summary = "Make storage that outlives sandboxes, and print its id",
    .operands = "NAME",
    .example = "paddock volume create data --size-limit 10G",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{size_options}},
    .settings_size = sizeof(volume_settings),
    .run = create_volume,
};

const cli_command volume_list_command = {
    .name = "volume list",
    .summary = "List your volumes",
    .example = "paddock volume list",
    .run = list_volumes,
};

const cli_command volume_show_command = {
    .name = "volume show",
    .summary = "Describe a volume",
    .operands = "VOLUME",
    .example = "paddock volume show data",
    .min_operands = 1,
    .max_operands = 1,
    .run = show_volume,
};

const cli_command volume_update_command = {
    .name = "volume update",
    .summary = "Change a volume's size limit",
    .operands = "VOLUME",
    .example = "paddock volume update data --size-limit 50G",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{size_options}},
    .settings_size = sizeof(volume_settings),
    .run = update_volume,
};

const cli_command volume_token_command = {
    .name = "volume token",
    .summary = "Print the token that opens a volume's files, and nothing else",
    .details = "It works in place of an API key, as in PADDOCK_API_KEY.",
    .operands = "VOLUME",
    .example = "paddock volume token data",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{token_options}},
    .settings_size = sizeof(volume_settings),
    .run = print_token,
};

const cli_command volume_delete_command = {
    .name = "volume delete",
    .summary = "Delete volumes with their files, even while they are mounted",
    .operands = "VOLUME...",
    .example = "paddock volume delete data",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = delete_volumes,
};
