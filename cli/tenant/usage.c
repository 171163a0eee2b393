/* The command `tenant usage`. */
#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "common/call/page.h"
#include "common/json/forms.h"
#include "paddock/v1/quotas.methods.h"

#define HOUR_SECONDS 3600.0
#define GIB_HOUR_MIB_SECONDS (1024 * HOUR_SECONDS)

/* In the order of paddock.v1.UsagePeriod, from USAGE_PERIOD_HOUR on. */
static const char *const period_names[] = {"hour", "day", "month", NULL};

typedef struct usage_settings {
    bool all;
    cli_number since, until;
    cli_number period;
    bool csv;
} usage_settings;

static const cli_option usage_options[] = {
    {"--all-tenants", NULL, CLI_FLAG, offsetof(usage_settings, all),
     "Of every tenant, deleted ones too"},
    {"--since", "TIME", CLI_TIME, offsetof(usage_settings, since),
     "As in 2030-01-01 or '7 days ago' (default: the start of this month)"},
    {"--until", "TIME", CLI_TIME, offsetof(usage_settings, until), "Likewise (default: now)"},
    {"--period", "PERIOD", CLI_CHOICE, offsetof(usage_settings, period),
     "A row for each hour, day or month (default: one for all the time)", .choices = period_names},
    {"--csv", NULL, CLI_FLAG, offsetof(usage_settings, csv), "Print CSV"},
    {0},
};

static int describe_request(cli_call *call, Paddock__V1__ListUsageRequest *request, pd_error *err)
{
    const usage_settings *settings = call->settings;
    request->tenant = call->operands[0];
    request->all_tenants = settings->all;
    request->page_size = PD_MAX_PAGE_SIZE;
    if (settings->period.given)
        request->period = PADDOCK__V1__USAGE_PERIOD__USAGE_PERIOD_HOUR + settings->period.value;
    request->start_time = optional_time(call->arena, settings->since);
    request->end_time = optional_time(call->arena, settings->until);
    if (settings->csv && call->json)
        return cli_misuse(call, "give --csv or --json, not both", err);
    return 0;
}

static const char *format_utc(pd_arena *arena, const Google__Protobuf__Timestamp *time)
{
    char *text = pd_arena_alloc(arena, PD_TIME_TEXT_SIZE);
    if (time)
        pd_timestamp_format(pd_timestamp_new(arena, time->seconds * 1000000), text);
    return text;
}

/* No cell needs quoting: tenants' names and ids are letters, digits and inner hyphens. */
static void print_csv(Paddock__V1__Usage *const *rows, size_t count, pd_arena *arena)
{
    cli_line(stdout, "tenant_id,tenant_name,start_time,end_time,sandbox_seconds,vcpu_seconds,"
                     "memory_mib_seconds,storage_mib_seconds,egress_sent_bytes,"
                     "egress_received_bytes");
    for (size_t i = 0; i < count; i++) {
        const Paddock__V1__Usage *u = rows[i];
        cli_line(stdout, "%s,%s,%s,%s,%.3f,%.3f,%.3f,%.3f,%" PRIu64 ",%" PRIu64, u->tenant_id,
                 u->tenant_name, format_utc(arena, u->start_time), format_utc(arena, u->end_time),
                 u->sandbox_seconds, u->vcpu_seconds, u->memory_mib_seconds, u->storage_mib_seconds,
                 u->egress_sent_bytes, u->egress_received_bytes);
    }
}

static void print_table(Paddock__V1__Usage *const *rows, size_t count, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 7};
    CLI_ROW(&table, "TENANT", "FROM", "VCPU HOURS", "MEMORY GIB-HOURS", "STORAGE GIB-HOURS", "SENT",
            "RECEIVED");
    for (size_t i = 0; i < count; i++) {
        const Paddock__V1__Usage *u = rows[i];
        CLI_ROW(&table, u->tenant_name, format_utc(arena, u->start_time),
                pd_arena_format(arena, "%.3f", u->vcpu_seconds / HOUR_SECONDS),
                pd_arena_format(arena, "%.3f", u->memory_mib_seconds / GIB_HOUR_MIB_SECONDS),
                pd_arena_format(arena, "%.3f", u->storage_mib_seconds / GIB_HOUR_MIB_SECONDS),
                format_bytes(arena, u->egress_sent_bytes),
                format_bytes(arena, u->egress_received_bytes));
    }
    cli_table_print(&table, stdout);
}

static int show_usage(cli_call *call, pd_error *err)
{
    const usage_settings *settings = call->settings;
    Paddock__V1__ListUsageRequest request = PADDOCK__V1__LIST_USAGE_REQUEST__INIT;
    cli_autoclient client api = {0};
    Paddock__V1__Usage **rows;
    size_t count;
    if (describe_request(call, &request, err) < 0 || client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_usage, &request.base, call->arena, &rows, &count, err) <
            0)
        return -1;
    if (call->json)
        print_messages_json("usage", rows, count);
    else if (settings->csv)
        print_csv(rows, count, call->arena);
    else
        print_table(rows, count, call->arena);
    return 0;
}

const cli_command tenant_usage_command = {
    .name = "tenant usage",
    .summary = "Show what a tenant, by default your own, has used",
    .details = "Times are rounded down to the hour. Dates, days and months are in UTC.",
    .operands = "[TENANT]",
    .example = "paddock tenant usage acme --since 2030-01-01 --until 2030-02-01 --period day --csv",
    .max_operands = 1,
    .groups = {{usage_options}},
    .settings_size = sizeof(usage_settings),
    .run = show_usage,
};
