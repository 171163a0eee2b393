/* The commands that take a host out of service, and put it back. */
#include "cli/client/format.h"
#include "cli/client/hosts.h"
#include "cli/commands.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum { POLL_MS = 250, DEFAULT_TIMEOUT_MS = 30 * 60 * 1000 };

typedef Paddock__V1__GetHostResponse host_details;

typedef struct drain_settings {
    bool no_wait;
    cli_number timeout;
} drain_settings;

static const cli_option drain_options[] = {
    {"--no-wait", NULL, CLI_FLAG, offsetof(drain_settings, no_wait), "Return once it has begun"},
    {"--timeout", "TIME", CLI_DURATION, offsetof(drain_settings, timeout),
     "Stop waiting after this long, and fail (default: 30m)"},
    {0},
};

typedef struct remove_settings {
    bool force;
} remove_settings;

static const cli_option remove_options[] = {
    {"--force", NULL, CLI_FLAG, offsetof(remove_settings, force),
     "Give up the sandboxes that it still has"},
    {0},
};

static int show(cli_call *call, pd_error *err)
{
    Paddock__V1__GetHostRequest request = PADDOCK__V1__GET_HOST_REQUEST__INIT;
    request.host_id = call->operands[0];
    host_details *details = NULL;
    if (client_command(call, NULL, &pd_method_get_host, &request.base, &details, err) < 0)
        return -1;
    if (call->json || !details->host)
        return 0;
    print_hosts(&(host_list){&details->host, 1});
    putchar('\n');
    cli_line(stdout, "Last heartbeat: %s", format_time(call->arena, details->host->heartbeat_time));
    if (details->certificate_expire_time)
        cli_line(stdout, "Certified until: %s",
                 format_time(call->arena, details->certificate_expire_time));
    if (*details->obstacle)
        cli_line(stdout, "The drain is held up: %s", details->obstacle);
    return 0;
}

static int cordon(cli_call *call, pd_error *err)
{
    Paddock__V1__CordonHostRequest request = PADDOCK__V1__CORDON_HOST_REQUEST__INIT;
    request.host_id = call->operands[0];
    return client_command(call, NULL, &pd_method_cordon_host, &request.base, NULL, err);
}

static int uncordon(cli_call *call, pd_error *err)
{
    Paddock__V1__UncordonHostRequest request = PADDOCK__V1__UNCORDON_HOST_REQUEST__INIT;
    request.host_id = call->operands[0];
    return client_command(call, NULL, &pd_method_uncordon_host, &request.base, NULL, err);
}

typedef struct drain_watch {
    char *host_id;
    int64_t deadline_ms;
    char said[sizeof(((pd_error *)0)->message)];
    bool empty;
} drain_watch;

static int look_at_drain(client *api, drain_watch *watch, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__GetHostRequest request = PADDOCK__V1__GET_HOST_REQUEST__INIT;
    request.host_id = watch->host_id;
    host_details *now;
    if (client_call(api, &pd_method_get_host, &request.base, &arena, &now, err) < 0)
        return -1;
    if (!now->host || !now->host->draining)
        return pd_fail(err, PD_ABORTED, "somebody has ended the drain of %s", watch->host_id);
    watch->empty = now->remaining_count == 0;
    if (watch->empty)
        return 0;
    const char *news = pd_arena_format(&arena, "%u left to move%s%s", now->remaining_count,
                                       *now->obstacle ? "; " : "", now->obstacle);
    if (pd_monotonic_ms() >= watch->deadline_ms)
        return pd_fail(err, PD_DEADLINE_EXCEEDED, "the drain of %s goes on, with %s",
                       watch->host_id, news);
    if (!pd_text_equal(news, watch->said))
        cli_progress("%s", news);
    pd_text_copy(watch->said, sizeof watch->said, news);
    return 0;
}

static int drain(cli_call *call, pd_error *err)
{
    const drain_settings *settings = call->settings;
    Paddock__V1__DrainHostRequest request = PADDOCK__V1__DRAIN_HOST_REQUEST__INIT;
    request.host_id = call->operands[0];
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 ||
        client_call(&api, &pd_method_drain_host, &request.base, call->arena, NULL, err) < 0)
        return -1;
    int64_t timeout_ms =
        settings->timeout.given ? (int64_t)settings->timeout.value : DEFAULT_TIMEOUT_MS;
    drain_watch watch = {request.host_id, pd_monotonic_ms() + timeout_ms};
    while (!settings->no_wait && !watch.empty) {
        if (look_at_drain(&api, &watch, err) < 0)
            return -1;
        pd_sleep_ms(watch.empty ? 0 : POLL_MS);
    }
    if (call->json)
        cli_print_json(stdout, json_pack("{s:b}", "drained", watch.empty));
    else
        cli_line(stdout, "The host %s is %s.", request.host_id,
                 watch.empty ? "drained" : "draining");
    return 0;
}

static int remove_host(cli_call *call, pd_error *err)
{
    const remove_settings *settings = call->settings;
    Paddock__V1__RemoveHostRequest request = PADDOCK__V1__REMOVE_HOST_REQUEST__INIT;
    request.host_id = call->operands[0];
    request.force = settings->force;
    return client_command(call, NULL, &pd_method_remove_host, &request.base, NULL, err);
}

const cli_command host_show_command = {
    .name = "host show",
    .summary = "Show a host, its certificate and its drain",
    .operands = "HOST",
    .example = "paddock host show node-7",
    .min_operands = 1,
    .max_operands = 1,
    .run = show,
};

const cli_command host_cordon_command = {
    .name = "host cordon",
    .summary = "Keep new sandboxes off a host",
    .operands = "HOST",
    .example = "paddock host cordon node-7",
    .min_operands = 1,
    .max_operands = 1,
    .run = cordon,
};

const cli_command host_uncordon_command = {
    .name = "host uncordon",
    .summary = "Let a cordoned or drained host take sandboxes again",
    .operands = "HOST",
    .example = "paddock host uncordon node-7",
    .min_operands = 1,
    .max_operands = 1,
    .run = uncordon,
};

const cli_command host_drain_command = {
    .name = "host drain",
    .summary = "Move a host's running sandboxes to other hosts, with their memory",
    .details =
        "The host stays cordoned. The drain goes on if this command ends, until 'host cordon'\n"
        "or 'host uncordon' stops it.",
    .operands = "HOST",
    .example = "paddock host drain node-7 --timeout 10m",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{drain_options}},
    .settings_size = sizeof(drain_settings),
    .run = drain,
};

const cli_command host_remove_command = {
    .name = "host remove",
    .summary = "Take an empty host out of the fleet for good",
    .operands = "HOST",
    .example = "paddock host remove node-7 --force",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{remove_options}},
    .settings_size = sizeof(remove_settings),
    .run = remove_host,
};
