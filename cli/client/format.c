#include "cli/client/format.h"

#include <inttypes.h>
#include <time.h>

const char *const role_names[] = {"read-only", "member", "admin", "operator", "approver", NULL};

const char *format_time(pd_arena *arena, const Google__Protobuf__Timestamp *timestamp)
{
    if (!timestamp)
        return "never";
    time_t seconds = pd_timestamp_us(timestamp) / 1000000;
    struct tm local;
    char text[64] = "";
    if (localtime_r(&seconds, &local))
        strftime(text, sizeof text, "%F %T", &local);
    return pd_arena_strdup(arena, text);
}

const char *format_enum(const char *const *names, unsigned value)
{
    for (unsigned number = 1; *names; names++, number++)
        if (number == value)
            return *names;
    return "unknown";
}

const char *format_count(pd_arena *arena, uint64_t count)
{
    return pd_arena_format(arena, "%" PRIu64, count);
}

const char *format_bytes(pd_arena *arena, uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes / PD_KIB;
    size_t unit = 0;
    for (; amount >= PD_KIB && unit + 1 < PD_COUNT(units); unit++)
        amount /= PD_KIB;
    return pd_arena_format(arena, "%.1f %s", amount, units[unit]);
}

const char *format_duration(pd_arena *arena, int64_t milliseconds)
{
    static const struct {
        const char *name;
        int64_t milliseconds;
    } units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < PD_COUNT(units); milliseconds %= units[i++].milliseconds)
        if (milliseconds >= units[i].milliseconds)
            pd_buffer_printf(&text, "%" PRId64 "%s", milliseconds / units[i].milliseconds,
                             units[i].name);
    return text.length ? pd_arena_strdup(arena, pd_buffer_text(&text)) : "0s";
}

const char *format_shape(pd_arena *arena, const Paddock__V1__Shape *shape)
{
    if (!shape)
        return "unknown";
    return pd_arena_format(arena, "%u vCPU, %u MiB of memory, %u MiB of disk", shape->vcpus,
                           shape->memory_mib, shape->disk_mib);
}

const char *format_list(pd_arena *arena, char *const *items, size_t count)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        pd_buffer_printf(&text, "%s%s", i ? "," : "", items[i]);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

const char *format_map(pd_arena *arena, pd_string_map map)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < map.count; i++)
        pd_buffer_printf(&text, "%s%s=%s", i ? "," : "", map.pairs[i]->key, map.pairs[i]->value);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}
