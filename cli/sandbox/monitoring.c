/* `sandbox logs` and `sandbox metrics`. */
#include <errno.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "paddock/v1/monitoring.methods.h"

enum { PAGE_SIZE = 1000, FOLLOW_PAUSE_MS = 500 };

/* In the order of their enums, from 1 on. */
static const char *const level_names[] = {"debug", "info", "warn", "error", NULL};
static const char *const source_names[] = {"lifecycle", "command", "output", "kernel", NULL};

typedef struct monitoring_settings {
    cli_number since;
    cli_number tail;
    cli_number level;
    cli_number source;
    const char *contains;
    bool follow;
    cli_number step;
} monitoring_settings;

#define AT(member) offsetof(monitoring_settings, member)

static const cli_option since_option[] = {
    {"--since", "TIME", CLI_TIME, AT(since),
     "From then on: 2h, 2030-01-31, '20 minutes ago' or RFC 3339"},
    {0},
};

static const cli_option log_options[] = {
    {"--follow", NULL, CLI_FLAG, AT(follow), "Go on until the sandbox is deleted", 'f'},
    {"--tail", "N", CLI_NUMBER, AT(tail), "Only the last N entries", 'n', 1, PAGE_SIZE},
    {"--level", "LEVEL", CLI_CHOICE, AT(level), "Only this level and above",
     .choices = level_names},
    {"--source", "SOURCE", CLI_CHOICE, AT(source), "Only entries of this source",
     .choices = source_names},
    {"--contains", "TEXT", CLI_TEXT, AT(contains), "Only entries with this text"},
    {0},
};

static const cli_option metrics_options[] = {
    {"--step", "TIME", CLI_DURATION, AT(step), "One row for each such span, as in 1m", .min = 1,
     .max = INT64_MAX / 2000},
    {0},
};

static void print_entry(const cli_call *call, const Paddock__V1__SandboxLogEntry *entry,
                        pd_arena *arena)
{
    if (call->json) {
        cli_print_json(stdout, message_json(&entry->base));
        return;
    }
    const char *pid = pd_string_map_get(PD_STRING_MAP(entry, fields), "pid");
    cli_line(stdout, "%s  %-5s  %-9s  %s%s", format_time(arena, entry->time),
             format_enum(level_names, entry->level), format_enum(source_names, entry->source),
             pid ? pd_arena_format(arena, "[%s] ", pid) : "", entry->message);
}

static Paddock__V1__ListSandboxLogRequest log_request(const cli_call *call)
{
    const monitoring_settings *settings = call->settings;
    Paddock__V1__ListSandboxLogRequest request = PADDOCK__V1__LIST_SANDBOX_LOG_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.start_time = optional_time(call->arena, settings->since);
    request.newest_first = settings->tail.given;
    request.page_size = settings->tail.given ? (uint32_t)settings->tail.value : PAGE_SIZE;
    if (settings->level.given)
        request.min_level = (Paddock__V1__SandboxLogLevel)(settings->level.value + 1);
    if (settings->contains)
        request.contains = (char *)settings->contains;
    request.sources = pd_arena_new(call->arena, Paddock__V1__SandboxLogSource);
    request.sources[0] = (Paddock__V1__SandboxLogSource)(settings->source.value + 1);
    request.n_sources = settings->source.given;
    return request;
}

/* Holds one page at a time. For --tail, the first is asked for newest first. */
static int run_logs(cli_call *call, pd_error *err)
{
    const monitoring_settings *settings = call->settings;
    Paddock__V1__ListSandboxLogRequest request = log_request(call);
    pd_autofree char *token = NULL;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return -1;
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ListSandboxLogResponse *page = NULL;
        if (client_call(&api, &pd_method_list_sandbox_log, &request.base, &arena, &page, err) < 0)
            return -1;
        for (size_t i = 0; i < page->n_entries; i++)
            print_entry(call, page->entries[request.newest_first ? page->n_entries - 1 - i : i],
                        &arena);
        if (fflush(stdout) != 0)
            return pd_fail_errno(err, errno, "cannot write the output");
        bool at_end = request.newest_first || !*page->next_page_token;
        if (at_end && (!settings->follow || page->ended))
            return 0;
        if (at_end)
            pd_sleep_ms(FOLLOW_PAUSE_MS);
        pd_free_at(&token);
        request.page_token = token = pd_strdup(page->follow_token);
        request.page_size = PAGE_SIZE;
        request.newest_first = false;
    }
}

static const char *format_rate(pd_arena *arena, uint64_t bytes, int64_t duration_ms)
{
    double per_second = (double)bytes * 1000 / (double)PD_MAX(duration_ms, 1);
    return pd_arena_format(arena, "%s/s", format_bytes(arena, (uint64_t)per_second));
}

static void add_row(cli_table *table, const Paddock__V1__SandboxMetrics *sample, pd_arena *arena)
{
    int64_t duration_ms = pd_duration_ms(sample->duration);
    CLI_ROW(table, format_time(arena, sample->time),
            pd_arena_format(arena, "%.1f%%", sample->cpu_percent),
            format_bytes(arena, sample->memory_used_bytes),
            format_bytes(arena, sample->disk_used_bytes),
            format_rate(arena, sample->disk_read_bytes, duration_ms),
            format_rate(arena, sample->disk_written_bytes, duration_ms),
            format_rate(arena, sample->network_received_bytes, duration_ms),
            format_rate(arena, sample->network_sent_bytes, duration_ms));
}

static int run_metrics(cli_call *call, pd_error *err)
{
    const monitoring_settings *settings = call->settings;
    Paddock__V1__ListSandboxMetricsRequest request =
        PADDOCK__V1__LIST_SANDBOX_METRICS_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    request.start_time = optional_time(call->arena, settings->since);
    request.step = pd_duration_new(call->arena, (int64_t)settings->step.value);
    Paddock__V1__ListSandboxMetricsResponse *response;
    if (client_command(call, NULL, &pd_method_list_sandbox_metrics, &request.base, &response, err) <
        0)
        return -1;
    if (call->json)
        return 0;
    cli_autotable cli_table table = {.columns = 8};
    CLI_ROW(&table, "TIME", "CPU", "MEMORY", "DISK", "READ", "WRITTEN", "RECEIVED", "SENT");
    for (size_t i = 0; i < response->n_metrics; i++)
        add_row(&table, response->metrics[i], call->arena);
    cli_table_print(&table, stdout);
    return 0;
}

const cli_command sandbox_logs_command = {
    .name = "sandbox logs",
    .summary = "Show a sandbox's lifecycle, commands, background output and kernel messages",
    .details =
        "Oldest first, in any state of the sandbox. With --json, each entry is a line of JSON.",
    .operands = "SANDBOX",
    .example = "paddock sandbox logs \"$id\" --tail 20 --follow",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{log_options}, {since_option}},
    .settings_size = sizeof(monitoring_settings),
    .run = run_logs,
};

const cli_command sandbox_metrics_command = {
    .name = "sandbox metrics",
    .summary = "Show a sandbox's use of CPU, memory, disk and network over time",
    .details = "A running sandbox has a row for every 5 seconds. Beyond 1000, rows are merged.",
    .operands = "SANDBOX",
    .example = "paddock sandbox metrics \"$id\" --since 1h --step 5m",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{since_option}, {metrics_options}},
    .settings_size = sizeof(monitoring_settings),
    .run = run_metrics,
};
