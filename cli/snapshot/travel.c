/* The commands `sandbox pause`, `resume`, `fork`, `rollback` and `effects`. */
#include "cli/audit/records.h"
#include "cli/client/sandboxes.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/frame/moment.h"
#include "cli/identity/scope.h"
#include "cli/snapshot/effects.h"
#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/message/time.h"

enum { MAX_FORKS = 100 };

typedef struct travel_settings {
    bool disk_only;
    const char *snapshot;
    const char *at;
    cli_number before;
    cli_number timeout;
    cli_number count;
    cli_pairs labels;
    shape_spec shape;
    bool narrow;
    scope_spec scope;
} travel_settings;

#define AT(member) offsetof(travel_settings, member)

static const cli_option pause_options[] = {
    {"--disk-only", NULL, CLI_FLAG, AT(disk_only), "Keep files but not memory, so it boots afresh"},
    {0},
};

static const cli_option boot_option[] = {
    {"--disk-only", NULL, CLI_FLAG, AT(disk_only), "Boot from the disk, even if memory was saved"},
    {0},
};

static const cli_option resume_options[] = {
    {"--timeout", "TIME", CLI_DURATION, AT(timeout), "Its timeout (default: the last one it had)",
     .min = 1},
    {"--vcpus", "N", CLI_NUMBER, AT(shape.vcpus), "Virtual CPUs, for a boot from the disk",
     .min = 1, .max = UINT32_MAX},
    {"--memory", "SIZE", CLI_MEBIBYTES, AT(shape.memory), "Memory, likewise", .min = 1,
     .max = UINT32_MAX},
    {"--disk", "SIZE", CLI_MEBIBYTES, AT(shape.disk), "Disk, likewise; it cannot shrink", .min = 1,
     .max = UINT32_MAX},
    {0},
};

static const cli_option point_options[] = {
    {"--snapshot", "SNAPSHOT", CLI_TEXT, AT(snapshot), "A snapshot's id or name"},
    {"--at", "TIME", CLI_TEXT, AT(at), "Its last snapshot by then: '20 minutes ago', or RFC 3339"},
    {"--before", "EVENT", CLI_NUMBER, AT(before),
     "Its last snapshot before this number in 'audit list'", .min = 1, .max = INT64_MAX},
    {0},
};

static const cli_option fork_options[] = {
    {"--count", "N", CLI_NUMBER, AT(count), "How many children (default: 1)", .min = 1,
     .max = MAX_FORKS},
    {"--timeout", "TIME", CLI_DURATION, AT(timeout), "Each child's timeout (default: none)",
     .min = 1},
    {"--label", "KEY=VALUE", CLI_PAIRS, AT(labels), "Laid over the parent's; may be repeated", 'l'},
    {"--narrow", NULL, CLI_FLAG, AT(narrow),
     "Give them only what the --scope options name, as any of those does"},
    {0},
};

static int run_pause(cli_call *call, pd_error *err)
{
    const travel_settings *settings = call->settings;
    Paddock__V1__PauseSandboxRequest request = PADDOCK__V1__PAUSE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.disk_only = settings->disk_only;
    Paddock__V1__PauseSandboxResponse *response = NULL;
    if (client_command(call, "Saving the sandbox", &pd_method_pause_sandbox, &request.base,
                       &response, err) < 0)
        return -1;
    if (response->already_paused)
        cli_progress("%s was paused already.", request.sandbox_id);
    return 0;
}

static int run_resume(cli_call *call, pd_error *err)
{
    const travel_settings *settings = call->settings;
    Paddock__V1__ResumeSandboxRequest request = PADDOCK__V1__RESUME_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.disk_only = settings->disk_only;
    request.timeout = optional_duration(call->arena, settings->timeout);
    request.vcpus = optional_number(call->arena, settings->shape.vcpus);
    request.memory_mib = optional_number(call->arena, settings->shape.memory);
    request.disk_mib = optional_number(call->arena, settings->shape.disk);
    return client_command(call, "Resuming the sandbox", &pd_method_resume_sandbox, &request.base,
                          NULL, err);
}

/* Leaves `*out` alone if the options name no point. */
static int describe_point(cli_call *call, Paddock__V1__Point **out, pd_error *err)
{
    const travel_settings *settings = call->settings;
    int given = !!settings->snapshot + !!settings->at + settings->before.given;
    if (given > 1)
        return cli_misuse(call, "give only one of --snapshot, --at and --before", err);
    if (given == 0)
        return 0;
    Paddock__V1__Point *point = *out = pd_message_new(call->arena, &paddock__v1__point__descriptor);
    if (settings->before.given) {
        point->by_case = PADDOCK__V1__POINT__BY_BEFORE_EVENT;
        point->before_event = settings->before.value;
        return 0;
    }
    if (settings->snapshot) {
        point->by_case = PADDOCK__V1__POINT__BY_SNAPSHOT;
        point->snapshot = (char *)settings->snapshot;
        return 0;
    }
    int64_t unix_us;
    if (parse_moment(settings->at, pd_wall_us(), &unix_us, err) < 0) {
        call->exit_code = CLI_EXIT_USAGE;
        return pd_wrap(err, "--at");
    }
    point->by_case = PADDOCK__V1__POINT__BY_TIME;
    point->time = pd_timestamp_new(call->arena, unix_us);
    return 0;
}

/* The operand, or else the sandbox of the event. */
static char *choose_sandbox(cli_call *call, pd_error *err)
{
    const travel_settings *settings = call->settings;
    if (call->operand_count > 0)
        return call->operands[0];
    if (settings->before.given)
        return audit_sandbox_of(call, settings->before.value, err);
    cli_misuse(call, "name a sandbox, or one of its events with --before", err);
    return NULL;
}

static void report_child(cli_call *call, const Paddock__V1__Sandbox *child)
{
    if (child->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_FAILED) {
        cli_progress("paddock: the child %s did not start: %s", child->id, child->failure);
        call->exit_code = CLI_EXIT_FAILURE;
    } else if (!call->json) {
        cli_line(stdout, "%s", child->id);
    }
}

static int run_fork(cli_call *call, pd_error *err)
{
    const travel_settings *settings = call->settings;
    Paddock__V1__ForkSandboxRequest request = PADDOCK__V1__FORK_SANDBOX_REQUEST__INIT;
    request.count = (uint32_t)settings->count.value;
    request.timeout = optional_duration(call->arena, settings->timeout);
    request.disk_only = settings->disk_only;
    put_pairs(&request.base, "labels", settings->labels, call->arena);
    if ((settings->narrow || scope_is_given(&settings->scope)) &&
        !(request.scope = describe_scope(&settings->scope, call->arena, err)))
        return -1;
    Paddock__V1__ForkSandboxResponse *response = NULL;
    if (describe_point(call, &request.point, err) < 0 ||
        !(request.sandbox_id = choose_sandbox(call, err)) ||
        client_command(call, "Starting the children", &pd_method_fork_sandbox, &request.base,
                       &response, err) < 0)
        return -1;
    for (size_t i = 0; i < response->n_children; i++)
        if (response->children[i]->sandbox)
            report_child(call, response->children[i]->sandbox);
    return 0;
}

static int run_rollback(cli_call *call, pd_error *err)
{
    const travel_settings *settings = call->settings;
    Paddock__V1__RollbackSandboxRequest request = PADDOCK__V1__ROLLBACK_SANDBOX_REQUEST__INIT;
    request.disk_only = settings->disk_only;
    if (describe_point(call, &request.point, err) < 0 ||
        !(request.sandbox_id = choose_sandbox(call, err)))
        return -1;
    if (!request.point)
        return cli_misuse(call, "say how far back to go, with --snapshot, --at or --before", err);
    Paddock__V1__RollbackSandboxResponse *response = NULL;
    if (client_command(call, "Saving the present, and going back", &pd_method_rollback_sandbox,
                       &request.base, &response, err) < 0)
        return -1;
    cli_progress("Rolled back to snapshot %s.", response->snapshot_id);
    if (*response->undo_snapshot_id)
        cli_progress("To undo: paddock sandbox rollback %s --snapshot %s", request.sandbox_id,
                     response->undo_snapshot_id);
    if (!call->json)
        print_effects(response->effects, stderr, call->arena);
    return 0;
}

static int run_effects(cli_call *call, pd_error *err)
{
    Paddock__V1__ListEffectsRequest request = PADDOCK__V1__LIST_EFFECTS_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    if (describe_point(call, &request.point, err) < 0)
        return -1;
    if (!request.point)
        return cli_misuse(call, "say since when, with --snapshot, --at or --before", err);
    Paddock__V1__ListEffectsResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_list_effects, &request.base, &response, err) < 0)
        return -1;
    if (!call->json)
        print_effects(response->effects, stdout, call->arena);
    return 0;
}

const cli_command sandbox_pause_command = {
    .name = "sandbox pause",
    .summary = "Save a sandbox with its memory, and end its VM",
    .details = "It returns once the state would survive the loss of the host. If it fails, "
               "the\nsandbox runs on.",
    .operands = "SANDBOX",
    .example = "paddock sandbox pause \"$id\"",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{pause_options}},
    .settings_size = sizeof(travel_settings),
    .run = run_pause,
};

const cli_command sandbox_resume_command = {
    .name = "sandbox resume",
    .summary = "Run a paused sandbox again, on any host",
    .operands = "SANDBOX",
    .example = "paddock sandbox resume \"$id\" --disk-only --memory 2G",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{boot_option}, {resume_options}},
    .settings_size = sizeof(travel_settings),
    .run = run_resume,
};

const cli_command sandbox_fork_command = {
    .name = "sandbox fork",
    .summary = "Make live copies of a sandbox, and print their ids",
    .details =
        "They start from now, or from a point in its history. The parent goes on as it was.\n"
        "With --before, SANDBOX may be left out.",
    .operands = "[SANDBOX]",
    .example = "paddock sandbox fork \"$id\" --count 5",
    .max_operands = 1,
    .groups = {{fork_options}, {scope_options, AT(scope)}, {point_options}, {boot_option}},
    .settings_size = sizeof(travel_settings),
    .run = run_fork,
};

const cli_command sandbox_rollback_command = {
    .name = "sandbox rollback",
    .summary = "Take a sandbox back to a point in its history",
    .details = "It keeps its id. What it replaces is saved first, so that it can be undone.\nWhat "
               "it did outside stays done, and is listed. With --before, SANDBOX may be left out.",
    .operands = "[SANDBOX]",
    .example = "paddock sandbox rollback \"$id\" --at '20 minutes ago'",
    .max_operands = 1,
    .groups = {{point_options}, {boot_option}},
    .settings_size = sizeof(travel_settings),
    .run = run_rollback,
};

const cli_command sandbox_effects_command = {
    .name = "sandbox effects",
    .summary = "List what a sandbox has done outside, which a rollback would not undo",
    .operands = "SANDBOX",
    .example = "paddock sandbox effects \"$id\" --at '20 minutes ago'",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{point_options}},
    .settings_size = sizeof(travel_settings),
    .run = run_effects,
};
