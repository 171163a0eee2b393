/* The commands `quota show` and `quota update`. */
#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "common/base/text.h"
#include "paddock/v1/quotas.methods.h"

typedef Google__Protobuf__UInt64Value limit;

/* Each is NULL, "none" or an amount. */
typedef struct quota_settings {
    const char *sandboxes, *vcpus, *memory, *storage, *rate;
} quota_settings;

static const cli_option quota_options[] = {
    {"--sandboxes", "N", CLI_TEXT, offsetof(quota_settings, sandboxes),
     "Sandboxes, paused and failed ones too"},
    {"--vcpus", "N", CLI_TEXT, offsetof(quota_settings, vcpus), "The vCPUs of those that run"},
    {"--memory", "SIZE", CLI_TEXT, offsetof(quota_settings, memory), "Their memory, as in 64G"},
    {"--storage", "SIZE", CLI_TEXT, offsetof(quota_settings, storage),
     "Snapshots, templates, images and volumes"},
    {"--calls-per-second", "N", CLI_TEXT, offsetof(quota_settings, rate),
     "Calls a second, on each gateway"},
    {0},
};

struct change {
    const char *text;
    char *field;
    limit **slot;
    uint64_t per_mebibyte; /* 0 if it is no size */
};

static int describe_change(const struct change *change, Paddock__V1__UpdateQuotaRequest *request,
                           pd_arena *arena, pd_error *err)
{
    if (pd_text_equal(change->text, "none")) {
        request->lift[request->n_lift++] = change->field;
        return 0;
    }
    limit *given = *change->slot =
        pd_message_new(arena, &google__protobuf__uint64_value__descriptor);
    if (!change->per_mebibyte)
        return pd_parse_unsigned(change->text, UINT64_MAX, &given->value, err);
    if (pd_parse_mebibytes(change->text, &given->value, err) < 0)
        return -1;
    if (__builtin_mul_overflow(given->value, change->per_mebibyte, &given->value))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is too large", change->text);
    return 0;
}

static int describe_changes(cli_call *call, Paddock__V1__UpdateQuotaRequest *request, pd_error *err)
{
    const quota_settings *settings = call->settings;
    Paddock__V1__Quota *quota = request->quota =
        pd_message_new(call->arena, &paddock__v1__quota__descriptor);
    /* In the order of the options. */
    const struct change changes[] = {
        {settings->sandboxes, "sandboxes", &quota->sandboxes},
        {settings->vcpus, "vcpus", &quota->vcpus},
        {settings->memory, "memory_mib", &quota->memory_mib, 1},
        {settings->storage, "stored_bytes", &quota->stored_bytes, PD_MIB},
        {settings->rate, "calls_per_second", &quota->calls_per_second},
    };
    request->lift = pd_arena_array(call->arena, PD_COUNT(changes), sizeof *request->lift);
    bool any = false;
    for (size_t i = 0; i < PD_COUNT(changes); i++) {
        any |= changes[i].text != NULL;
        if (changes[i].text && describe_change(&changes[i], request, call->arena, err) < 0)
            return pd_wrap(err, "%s", quota_options[i].name);
    }
    return any ? 0 : pd_fail(err, PD_INVALID_ARGUMENT, "name a limit, as in --sandboxes 100");
}

static int set_quota(cli_call *call, pd_error *err)
{
    Paddock__V1__UpdateQuotaRequest request = PADDOCK__V1__UPDATE_QUOTA_REQUEST__INIT;
    request.tenant = call->operands[0];
    if (describe_changes(call, &request, err) < 0) {
        call->exit_code = CLI_EXIT_USAGE;
        return -1;
    }
    return client_command(call, NULL, &pd_method_update_quota, &request.base, NULL, err);
}

typedef const char *formatter(pd_arena *arena, uint64_t amount);

static const char *format_mebibytes(pd_arena *arena, uint64_t mebibytes)
{
    return pd_arena_format(arena, "%" PRIu64 " MiB", mebibytes);
}

static void print_quota(const Paddock__V1__Quota *quota, const Paddock__V1__QuotaUse *use,
                        pd_arena *arena)
{
    const struct {
        const char *name;
        const uint64_t *used;
        const limit *most;
        formatter *format;
    } rows[] = {
        {"sandboxes", &use->sandboxes, quota->sandboxes, format_count},
        {"vcpus", &use->vcpus, quota->vcpus, format_count},
        {"memory", &use->memory_mib, quota->memory_mib, format_mebibytes},
        {"storage", &use->stored_bytes, quota->stored_bytes, format_bytes},
        {"rate", NULL, quota->calls_per_second, format_count},
    };
    cli_autotable cli_table table = {.columns = 3};
    CLI_ROW(&table, "QUOTA", "IN USE", "LIMIT");
    for (size_t i = 0; i < PD_COUNT(rows); i++)
        CLI_ROW(&table, rows[i].name, rows[i].used ? rows[i].format(arena, *rows[i].used) : "",
                rows[i].most ? rows[i].format(arena, rows[i].most->value) : "none");
    cli_table_print(&table, stdout);
}

static int show_quota(cli_call *call, pd_error *err)
{
    Paddock__V1__GetQuotaRequest request = PADDOCK__V1__GET_QUOTA_REQUEST__INIT;
    request.tenant = call->operands[0];
    Paddock__V1__GetQuotaResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_get_quota, &request.base, &response, err) < 0)
        return -1;
    if (!response->quota || !response->use)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no quota");
    if (!call->json)
        print_quota(response->quota, response->use, call->arena);
    return 0;
}

const cli_command quota_show_command = {
    .name = "quota show",
    .summary = "Show the quota of a tenant, by default your own, and how much is in use",
    .operands = "[TENANT]",
    .example = "paddock quota show acme",
    .max_operands = 1,
    .run = show_quota,
};

const cli_command quota_update_command = {
    .name = "quota update",
    .summary = "Limit what a tenant may use",
    .details = "A limit that is left out stays as it is, and 'none' lifts one.",
    .operands = "TENANT",
    .example = "paddock quota update acme --sandboxes 100 --memory 64G --storage none",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{quota_options}},
    .settings_size = sizeof(quota_settings),
    .run = set_quota,
};
