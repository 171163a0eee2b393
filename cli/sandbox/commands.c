/* `sandbox create`, `list`, `show` and `delete`. */
#include "cli/commands.h"
#include "cli/client/format.h"
#include "cli/client/mounts.h"
#include "cli/client/sandboxes.h"
#include "cli/client/values.h"
#include "common/chain/chain.h"

/* In the order of paddock.v1.SandboxState, from SANDBOX_STATE_STARTING on. */
static const char *const state_names[] = {"starting", "running", "failed",
                                          "deleted",  "paused",  NULL};

typedef struct list_filter {
    cli_number state;
    cli_pairs labels;
    const char *template;
    const char *parent;
    const char *owner;
    bool quiet;
} list_filter;

static const cli_option list_options[] = {
    {"--state", "STATE", CLI_CHOICE, offsetof(list_filter, state),
     "Only those that are starting, running, paused or failed", .choices = state_names},
    {"--label", "KEY=VALUE", CLI_PAIRS, offsetof(list_filter, labels),
     "Only those with this label; may be repeated", 'l'},
    {"--template", "NAME", CLI_TEXT, offsetof(list_filter, template),
     "Only those of this template"},
    {"--parent", "SANDBOX", CLI_TEXT, offsetof(list_filter, parent), "Only this sandbox's forks"},
    {"--owner", "NAME", CLI_TEXT, offsetof(list_filter, owner), "Only this owner's"},
    {"--quiet", NULL, CLI_FLAG, offsetof(list_filter, quiet), "Print only their ids", 'q'},
    {0},
};

typedef struct delete_settings {
    bool purge;
} delete_settings;

static const cli_option delete_options[] = {
    {"--purge", NULL, CLI_FLAG, offsetof(delete_settings, purge),
     "Erase their history too; this works on a deleted sandbox as well"},
    {0},
};

static int run_create(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    Paddock__V1__CreateSandboxResponse *response = NULL;
    if (client_open(&api, call, err) < 0 ||
        create_sandbox(&api, call->settings, call->arena, &response, err) < 0)
        return -1;
    if (call->json)
        cli_print_json(stdout, message_json(&response->base));
    else
        cli_line(stdout, "%s", response->sandbox->id);
    return 0;
}

static void print_sandboxes(Paddock__V1__Sandbox *const *sandboxes, size_t count, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 6};
    CLI_ROW(&table, "ID", "STATE", "TEMPLATE", "CREATED", "TIMES OUT", "LABELS");
    for (size_t i = 0; i < count; i++) {
        const Paddock__V1__Sandbox *s = sandboxes[i];
        CLI_ROW(&table, s->id, format_enum(state_names, s->state),
                *s->template_ ? s->template_ : s->image, format_time(arena, s->create_time),
                format_time(arena, s->expire_time), format_map(arena, PD_STRING_MAP(s, labels)));
    }
    cli_table_print(&table, stdout);
}

static int run_list(cli_call *call, pd_error *err)
{
    const list_filter *filter = call->settings;
    Paddock__V1__SandboxState state =
        PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_STARTING + filter->state.value;
    Paddock__V1__ListSandboxesRequest request = PADDOCK__V1__LIST_SANDBOXES_REQUEST__INIT;
    request.template_ = (char *)filter->template;
    request.parent_sandbox_id = (char *)filter->parent;
    request.owner = (char *)filter->owner;
    request.states = &state;
    request.n_states = filter->state.given;
    put_pairs(&request.base, "labels", filter->labels, call->arena);

    cli_autoclient client api = {0};
    Paddock__V1__Sandbox **sandboxes;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_sandboxes, &request.base, call->arena, &sandboxes, &count,
                    err) < 0)
        return -1;
    if (call->json)
        print_messages_json("sandboxes", sandboxes, count);
    else if (!filter->quiet)
        print_sandboxes(sandboxes, count, call->arena);
    else
        for (size_t i = 0; i < count; i++)
            cli_line(stdout, "%s", sandboxes[i]->id);
    return 0;
}

static void print_sandbox(const Paddock__V1__Sandbox *s, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "id", s->id);
    CLI_ROW(&table, "state", format_enum(state_names, s->state));
    if (*s->failure)
        CLI_ROW(&table, "failure", s->failure);
    show_recovery(&table, s->recovery, arena);
    if (*s->pause_snapshot_id)
        CLI_ROW(&table, s->paused_disk_only ? "disk saved in" : "saved in", s->pause_snapshot_id);
    if (*s->owner)
        CLI_ROW(&table, "owner", s->owner);
    CLI_ROW(&table, "chain", pd_chain_text(s->chain, arena));
    CLI_ROW(&table, "identity", s->spiffe_id);
    if (s->n_tokens)
        CLI_ROW(&table, "tokens", format_map(arena, PD_STRING_MAP(s, tokens)));
    if (*s->parent_snapshot_id)
        CLI_ROW(&table, "parent",
                pd_arena_format(arena, "%s, at snapshot %s", s->parent_sandbox_id,
                                s->parent_snapshot_id));
    if (*s->template_)
        CLI_ROW(&table, "template", s->template_);
    if (*s->build_id)
        CLI_ROW(&table, "build", s->build_id);
    if (*s->image)
        CLI_ROW(&table, "image", s->image);
    if (*s->image_digest)
        CLI_ROW(&table, "digest", s->image_digest);
    CLI_ROW(&table, "shape", format_shape(arena, s->shape));
    CLI_ROW(&table, "host", s->host_id);
    CLI_ROW(&table, "runtime", s->runtime);
    show_placement(&table, s->placement, arena);
    CLI_ROW(&table, "created", format_time(arena, s->create_time));
    CLI_ROW(&table, "times out", format_time(arena, s->expire_time));
    if (s->lifecycle)
        show_lifecycle(&table, s->lifecycle, arena);
    show_mounts(&table, s, arena);
    if (s->ports)
        show_ports(&table, s->ports, arena);
    CLI_ROW(&table, "labels", format_map(arena, PD_STRING_MAP(s, labels)));
    cli_table_print(&table, stdout);
}

static int run_show(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    Paddock__V1__GetSandboxResponse *response = NULL;
    if (client_open(&api, call, err) < 0 ||
        !(response = get_sandbox(&api, call->operands[0], call->arena, err)))
        return -1;
    if (call->json)
        cli_print_json(stdout, message_json(&response->base));
    else
        print_sandbox(response->sandbox, call->arena);
    return 0;
}

static int delete_one(const cli_call *call, client *api, const char *id, pd_error *err)
{
    const delete_settings *settings = call->settings;
    return delete_sandbox(api, id, settings->purge, err);
}

static int run_delete(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command sandbox_create_command = {
    .name = "sandbox create",
    .summary = "Create a sandbox, and print its id",
    .example = "id=$(paddock sandbox create --memory 1G --timeout 2h --label job=ci)",
    .groups = {{sandbox_spec_options},
               {pull_options, offsetof(sandbox_spec, pull)},
               {lasting_sandbox_options},
               {ports_options, offsetof(sandbox_spec, ports)},
               {policy_options, offsetof(sandbox_spec, policy)},
               {lifecycle_options, offsetof(sandbox_spec, lifecycle)}},
    .settings_size = sizeof(sandbox_spec),
    .run = run_create,
};

const cli_command sandbox_list_command = {
    .name = "sandbox list",
    .summary = "List your sandboxes, newest first",
    .example = "paddock sandbox list --label job=ci",
    .groups = {{list_options}},
    .settings_size = sizeof(list_filter),
    .run = run_list,
};

const cli_command sandbox_show_command = {
    .name = "sandbox show",
    .summary = "Describe a sandbox",
    .operands = "SANDBOX",
    .example = "paddock sandbox show \"$id\"",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_show,
};

const cli_command sandbox_delete_command = {
    .name = "sandbox delete",
    .summary = "Delete sandboxes; their history stays until it expires",
    .operands = "SANDBOX...",
    .example = "paddock sandbox delete $(paddock sandbox list --quiet --label job=ci)",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {{delete_options}},
    .settings_size = sizeof(delete_settings),
    .run = run_delete,
};
