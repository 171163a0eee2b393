#include "cli/template/describe.h"

#include <string.h>

#include "cli/client/format.h"
#include "common/base/text.h"

#define PLAIN PD_LETTERS_AND_DIGITS "/.-_:="

const char *build_state_name(const Paddock__V1__Build *build)
{
    /* In the order of paddock.v1.BuildState, from BUILD_STATE_DRAFT on. */
    static const char *const names[] = {"draft",  "queued",    "running", "succeeded",
                                        "failed", "cancelled", NULL};
    return format_enum(names, build->state);
}

static const char *format_argv(pd_arena *arena, char *const *argv, size_t count)
{
    pd_autobuffer pd_buffer line = {0};
    for (size_t i = 0; i < count; i++) {
        pd_buffer_append_text(&line, i ? " " : "");
        if (*argv[i] && !argv[i][strspn(argv[i], PLAIN)])
            pd_buffer_append_text(&line, argv[i]);
        else
            cli_shell_quote(&line, argv[i]);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&line));
}

static void describe_config(cli_table *table, const Paddock__V1__TemplateConfig *config,
                            pd_arena *arena)
{
    CLI_ROW(table, "user", *config->user ? config->user : "root");
    CLI_ROW(table, "workdir", config->workdir);
    CLI_ROW(table, "env", format_map(arena, PD_STRING_MAP(config, env)));
    CLI_ROW(table, "start", format_argv(arena, config->start_argv, config->n_start_argv));
    CLI_ROW(table, "ready", format_argv(arena, config->ready_argv, config->n_ready_argv));
    CLI_ROW(table, "ports", format_list(arena, config->exposed_ports, config->n_exposed_ports));
}

void describe_build(cli_table *table, const Paddock__V1__Build *build, pd_arena *arena)
{
    CLI_ROW(table, "build", build->id);
    CLI_ROW(table, "state", build_state_name(build));
    CLI_ROW(table, "begun", format_time(arena, build->create_time));
    CLI_ROW(table, "from", build->origin);
    if (build->shape)
        CLI_ROW(table, "shape", format_shape(arena, build->shape));
    CLI_ROW(table, "steps",
            pd_arena_format(arena, "%u, of which %u ran and %u were cached", build->step_count,
                            build->run_step_count, build->cached_step_count));
    CLI_ROW(table, "added", format_bytes(arena, build->stored_bytes));
    if (build->config)
        describe_config(table, build->config, arena);
    if (build->failure)
        CLI_ROW(table, "failure", build->failure->message);
}
