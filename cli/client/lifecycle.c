#include "cli/client/lifecycle.h"

#include <string.h>

#include "cli/client/format.h"
#include "cli/client/values.h"
#include "common/base/text.h"

/* In the order of paddock.v1.TimeoutAction, from TIMEOUT_ACTION_PAUSE on. */
static const char *const action_names[] = {"pause", "pause-disk-only", "delete", NULL};
#define FIRST_ACTION PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_PAUSE

const cli_option lifecycle_options[] = {
    {"--on-timeout", "ACTION", CLI_CHOICE, offsetof(lifecycle_spec, on_timeout),
     "pause (the default), pause-disk-only or delete", .choices = action_names},
    {"--idle-timeout", "TIME", CLI_DURATION, offsetof(lifecycle_spec, idle_timeout),
     "Pause it once it has been idle this long", .min = 1},
    {"--wake-on-access", NULL, CLI_FLAG, offsetof(lifecycle_spec, wake_on_access),
     "Resume it when its processes, files or ports are used"},
    {"--ephemeral", NULL, CLI_FLAG, offsetof(lifecycle_spec, ephemeral),
     "Take no rolling snapshots"},
    {"--fail-on-host-loss", NULL, CLI_FLAG, offsetof(lifecycle_spec, fail_on_host_loss),
     "If its host is lost, fail and do not go back to a snapshot"},
    {"--snapshot-before-commands", NULL, CLI_FLAG,
     offsetof(lifecycle_spec, snapshot_before_commands), "Take a snapshot before every command"},
    {"--retention", "TIERS", CLI_TEXT, offsetof(lifecycle_spec, retention),
     "Rolling snapshots as EVERY:KEEP, as in 1m:1h,1h:1d,6h:7d"},
    {"--max-history", "SIZE", CLI_MEBIBYTES, offsetof(lifecycle_spec, max_history),
     "Expire its oldest snapshots beyond this size", .min = 1, .max = UINT32_MAX},
    {0},
};

const lifecycle_spec disposable = {
    .on_timeout = {true, PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_DELETE - FIRST_ACTION},
    .ephemeral = true,
};

static int parse_tiers(const char *text, pd_arena *arena, Paddock__V1__Retention *retention,
                       pd_error *err)
{
    retention->tiers = pd_arena_array(arena, strlen(text) + 1, sizeof *retention->tiers);
    char *rest = pd_arena_strdup(arena, text);
    for (char *keep; (keep = strsep(&rest, ","));) {
        const char *every = strsep(&keep, ":");
        int64_t every_ms;
        int64_t keep_ms;
        if (!keep)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%s' is not of the form EVERY:KEEP, as in 1m:1h", every);
        if (pd_parse_duration(every + strspn(every, " "), &every_ms, err) < 0 ||
            pd_parse_duration(keep, &keep_ms, err) < 0)
            return -1;
        Paddock__V1__Retention__Tier *tier =
            pd_message_new(arena, &paddock__v1__retention__tier__descriptor);
        tier->interval = pd_duration_new(arena, every_ms);
        tier->keep_for = pd_duration_new(arena, keep_ms);
        retention->tiers[retention->n_tiers++] = tier;
    }
    return 0;
}

int describe_lifecycle(const lifecycle_spec *spec, pd_arena *arena, Paddock__V1__Lifecycle **out,
                       pd_error *err)
{
    Paddock__V1__Lifecycle *lifecycle = *out =
        pd_message_new(arena, &paddock__v1__lifecycle__descriptor);
    lifecycle->on_timeout = FIRST_ACTION + spec->on_timeout.value;
    lifecycle->idle_timeout = optional_duration(arena, spec->idle_timeout);
    lifecycle->wake_on_access = spec->wake_on_access;
    lifecycle->ephemeral = spec->ephemeral;
    lifecycle->fail_on_host_loss = spec->fail_on_host_loss;
    lifecycle->snapshot_before_commands = spec->snapshot_before_commands;
    if (!spec->retention && !spec->max_history.given)
        return 0;
    lifecycle->retention = pd_message_new(arena, &paddock__v1__retention__descriptor);
    lifecycle->retention->max_bytes = spec->max_history.value * PD_MIB;
    if (spec->retention && parse_tiers(spec->retention, arena, lifecycle->retention, err) < 0)
        return pd_wrap(err, "--retention");
    return 0;
}

static const char *format_retention(pd_arena *arena, const Paddock__V1__Retention *retention)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; retention && i < retention->n_tiers; i++)
        pd_buffer_printf(&text, "%severy %s for %s", i ? ", " : "",
                         format_duration(arena, pd_duration_ms(retention->tiers[i]->interval)),
                         format_duration(arena, pd_duration_ms(retention->tiers[i]->keep_for)));
    if (!text.length)
        pd_buffer_append_text(&text, "the installation's default");
    if (retention && retention->max_bytes)
        pd_buffer_printf(&text, ", up to %s", format_bytes(arena, retention->max_bytes));
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

void show_lifecycle(cli_table *table, const Paddock__V1__Lifecycle *lifecycle, pd_arena *arena)
{
    CLI_ROW(table, "on timeout",
            format_enum(action_names, PD_MAX(lifecycle->on_timeout, FIRST_ACTION)));
    if (lifecycle->idle_timeout)
        CLI_ROW(table, "idle timeout",
                format_duration(arena, pd_duration_ms(lifecycle->idle_timeout)));
    CLI_ROW(table, "wakes on access", lifecycle->wake_on_access ? "yes" : "no");
    CLI_ROW(table, "history",
            lifecycle->ephemeral ? "none" : format_retention(arena, lifecycle->retention));
    if (lifecycle->snapshot_before_commands)
        CLI_ROW(table, "before commands", "a snapshot");
    CLI_ROW(table, "on host loss",
            lifecycle->ephemeral || lifecycle->fail_on_host_loss ? "fail" : "recover");
}

void show_recovery(cli_table *table, const Paddock__V1__Recovery *recovery, pd_arena *arena)
{
    if (!recovery)
        return;
    CLI_ROW(table, "lost",
            pd_arena_format(arena, "%s with host %s, back to %s",
                            format_duration(arena, pd_duration_ms(recovery->lost_time)),
                            recovery->host_id, format_time(arena, recovery->state_time)));
    if (*recovery->obstacle)
        CLI_ROW(table, "cannot recover", recovery->obstacle);
}
