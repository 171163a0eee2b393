/* The commands `template list-builds`, `logs` and `cancel-build`. */
#include "cli/client/format.h"
#include "cli/commands.h"
#include "cli/template/describe.h"
#include "cli/template/follow.h"

typedef struct log_settings {
    bool follow;
} log_settings;

static const cli_option log_options[] = {
    {"--follow", NULL, CLI_FLAG, offsetof(log_settings, follow), "Go on until the build ends", 'f'},
    {0},
};

static void print_builds(Paddock__V1__Build *const *builds, size_t count, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 7};
    CLI_ROW(&table, "ID", "TEMPLATE", "TAGS", "STATE", "BEGUN", "RAN", "CACHED");
    for (size_t i = 0; i < count; i++) {
        const Paddock__V1__Build *build = builds[i];
        CLI_ROW(&table, build->id, build->template_, format_list(arena, build->tags, build->n_tags),
                build_state_name(build), format_time(arena, build->create_time),
                pd_arena_format(arena, "%u", build->run_step_count),
                pd_arena_format(arena, "%u", build->cached_step_count));
    }
    cli_table_print(&table, stdout);
}

static int run_builds(cli_call *call, pd_error *err)
{
    Paddock__V1__ListBuildsRequest request = PADDOCK__V1__LIST_BUILDS_REQUEST__INIT;
    request.template_ = call->operands[0];
    cli_autoclient client api = {0};
    Paddock__V1__Build **builds;
    size_t count;
    if (client_open(&api, call, err) < 0 || client_list(&api, &pd_method_list_builds, &request.base,
                                                        call->arena, &builds, &count, err) < 0)
        return -1;
    if (call->json)
        print_messages_json("builds", builds, count);
    else
        print_builds(builds, count, call->arena);
    return 0;
}

static void print_entry(const Paddock__V1__BuildLogEntry *entry)
{
    pd_autobuffer pd_buffer line = {0};
    format_log_entry(&line, entry);
    cli_line(stdout, "%s", pd_buffer_text(&line));
}

static void print_entry_json(const Paddock__V1__BuildLogEntry *entry)
{
    cli_print_json(stdout, message_json(&entry->base));
}

/* A build's id, or else a template's name for its newest build. */
static const char *find_build(client *api, char *name, pd_arena *arena, pd_error *err)
{
    Paddock__V1__ListBuildsRequest request = PADDOCK__V1__LIST_BUILDS_REQUEST__INIT;
    request.template_ = name;
    request.page_size = 1;
    Paddock__V1__ListBuildsResponse *response;
    if (client_call(api, &pd_method_list_builds, &request.base, arena, &response, err) == 0)
        return *name && response->n_builds ? response->builds[0]->id : name;
    return err->code == PD_NOT_FOUND || err->code == PD_INVALID_ARGUMENT ? name : NULL;
}

static int run_logs(cli_call *call, pd_error *err)
{
    const log_settings *settings = call->settings;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return -1;
    const char *id = find_build(&api, call->operands[0], call->arena, err);
    log_printer *print = call->json ? print_entry_json : print_entry;
    return id && read_build_log(&api, id, settings->follow, print, call->arena, err) ? 0 : -1;
}

static int run_cancel(cli_call *call, pd_error *err)
{
    Paddock__V1__CancelBuildRequest request = PADDOCK__V1__CANCEL_BUILD_REQUEST__INIT;
    request.build_id = call->operands[0];
    return client_command(call, NULL, &pd_method_cancel_build, &request.base, NULL, err);
}

const cli_command template_list_builds_command = {
    .name = "template list-builds",
    .summary = "List your builds, or one template's, newest first",
    .operands = "[NAME]",
    .example = "paddock template list-builds web",
    .max_operands = 1,
    .run = run_builds,
};

const cli_command template_logs_command = {
    .name = "template logs",
    .summary = "Print a build's log, or that of a template's newest build",
    .details = "With --json, each entry is a line.",
    .operands = "BUILD_ID|NAME",
    .example = "paddock template logs web --follow",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{log_options}},
    .settings_size = sizeof(log_settings),
    .run = run_logs,
};

const cli_command template_cancel_build_command = {
    .name = "template cancel-build",
    .summary = "Stop a build; the steps that it has finished stay in the cache",
    .operands = "BUILD_ID",
    .example = "paddock template cancel-build \"$build\"",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_cancel,
};
