/* The commands `snapshot create`, `list`, `show` and `delete`. */
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "paddock/v1/snapshots.methods.h"

/* In the order of paddock.v1.SnapshotKind, from SNAPSHOT_KIND_MANUAL on. */
static const char *const kind_names[] = {"manual",   "rolling", "pause", "fork",
                                         "rollback", "command", NULL};

typedef struct snapshot_settings {
    const char *name;
    bool move_name;
    bool disk_only;
    cli_number kind;
    bool quiet;
} snapshot_settings;

#define AT(member) offsetof(snapshot_settings, member)

static const cli_option create_options[] = {
    {"--name", "NAME", CLI_TEXT, AT(name), "A name to use it by, as in --template NAME"},
    {"--move-name", NULL, CLI_FLAG, AT(move_name), "Take the name from the snapshot that has it"},
    {"--disk-only", NULL, CLI_FLAG, AT(disk_only), "Leave out memory"},
    {0},
};

static const cli_option list_options[] = {
    {"--kind", "KIND", CLI_CHOICE, AT(kind),
     "Only manual, rolling, pause, fork, rollback or command", .choices = kind_names},
    {"--quiet", NULL, CLI_FLAG, AT(quiet), "Print only their ids", 'q'},
    {0},
};

static int require_snapshot(const Paddock__V1__Snapshot *snapshot, pd_error *err)
{
    return snapshot ? 0 : pd_fail(err, PD_INTERNAL, "the API's answer describes no snapshot");
}

static const char *contents(const Paddock__V1__Snapshot *snapshot)
{
    return snapshot->disk_only ? "disk" : "memory+disk";
}

static int run_create(cli_call *call, pd_error *err)
{
    const snapshot_settings *settings = call->settings;
    Paddock__V1__CreateSnapshotRequest request = PADDOCK__V1__CREATE_SNAPSHOT_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.name = (char *)settings->name;
    request.move_name = settings->move_name;
    request.disk_only = settings->disk_only;
    Paddock__V1__CreateSnapshotResponse *response = NULL;
    if (client_command(call, "Saving the sandbox", &pd_method_create_snapshot, &request.base,
                       &response, err) < 0 ||
        require_snapshot(response->snapshot, err) < 0)
        return -1;
    if (!call->json)
        cli_line(stdout, "%s", response->snapshot->id);
    return 0;
}

static void print_snapshots(Paddock__V1__Snapshot *const *snapshots, size_t count, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 7};
    CLI_ROW(&table, "ID", "SANDBOX", "KIND", "TAKEN", "HOLDS", "ADDED", "NAME");
    for (size_t i = 0; i < count; i++) {
        const Paddock__V1__Snapshot *s = snapshots[i];
        CLI_ROW(&table, s->id, s->sandbox_id, format_enum(kind_names, s->kind),
                format_time(arena, s->create_time), contents(s),
                format_bytes(arena, s->stored_bytes), s->name);
    }
    cli_table_print(&table, stdout);
}

static int run_list(cli_call *call, pd_error *err)
{
    const snapshot_settings *settings = call->settings;
    Paddock__V1__SnapshotKind kind =
        PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_MANUAL + settings->kind.value;
    Paddock__V1__ListSnapshotsRequest request = PADDOCK__V1__LIST_SNAPSHOTS_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.kinds = &kind;
    request.n_kinds = settings->kind.given;

    cli_autoclient client api = {0};
    Paddock__V1__Snapshot **snapshots;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_snapshots, &request.base, call->arena, &snapshots, &count,
                    err) < 0)
        return -1;
    if (call->json)
        print_messages_json("snapshots", snapshots, count);
    else if (!settings->quiet)
        print_snapshots(snapshots, count, call->arena);
    else
        for (size_t i = 0; i < count; i++)
            cli_line(stdout, "%s", snapshots[i]->id);
    return 0;
}

static void print_snapshot(const Paddock__V1__Snapshot *s, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "id", s->id);
    CLI_ROW(&table, "name", s->name);
    CLI_ROW(&table, "sandbox", s->sandbox_id);
    CLI_ROW(&table, "kind", format_enum(kind_names, s->kind));
    CLI_ROW(&table, "taken", format_time(arena, s->create_time));
    CLI_ROW(&table, "holds", contents(s));
    CLI_ROW(&table, "template", s->template_);
    CLI_ROW(&table, "shape", format_shape(arena, s->shape));
    CLI_ROW(&table, "parent", s->parent_snapshot_id);
    CLI_ROW(&table, "added", format_bytes(arena, s->stored_bytes));
    CLI_ROW(&table, "stall",
            pd_arena_format(arena, "%.1f ms", (double)s->stall_microseconds / 1000));
    cli_table_print(&table, stdout);
}

static int run_show(cli_call *call, pd_error *err)
{
    Paddock__V1__GetSnapshotRequest request = PADDOCK__V1__GET_SNAPSHOT_REQUEST__INIT;
    request.snapshot = call->operands[0];
    Paddock__V1__GetSnapshotResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_get_snapshot, &request.base, &response, err) < 0 ||
        require_snapshot(response->snapshot, err) < 0)
        return -1;
    if (!call->json)
        print_snapshot(response->snapshot, call->arena);
    return 0;
}

static int delete_one(const cli_call *call, client *api, const char *snapshot, pd_error *err)
{
    Paddock__V1__DeleteSnapshotRequest request = PADDOCK__V1__DELETE_SNAPSHOT_REQUEST__INIT;
    request.snapshot = (char *)snapshot;
    return client_call(api, &pd_method_delete_snapshot, &request.base, call->arena, NULL, err);
}

static int run_delete(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command snapshot_create_command = {
    .name = "snapshot create",
    .summary = "Save a sandbox while it runs on, and print the snapshot's id",
    .details = "The snapshot lasts until it is deleted, and serves as a template.",
    .operands = "SANDBOX",
    .example = "paddock snapshot create \"$id\" --name ready",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{create_options}},
    .settings_size = sizeof(snapshot_settings),
    .run = run_create,
};

const cli_command snapshot_list_command = {
    .name = "snapshot list",
    .summary = "List your snapshots, or one sandbox's, newest first",
    .operands = "[SANDBOX]",
    .example = "paddock snapshot list \"$id\" --kind rolling",
    .max_operands = 1,
    .groups = {{list_options}},
    .settings_size = sizeof(snapshot_settings),
    .run = run_list,
};

const cli_command snapshot_show_command = {
    .name = "snapshot show",
    .summary = "Describe a snapshot",
    .operands = "SNAPSHOT",
    .example = "paddock snapshot show ready",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_show,
};

const cli_command snapshot_delete_command = {
    .name = "snapshot delete",
    .summary = "Delete snapshots; sandboxes that were made from them run on",
    .operands = "SNAPSHOT...",
    .example = "paddock snapshot delete ready",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_delete,
};
