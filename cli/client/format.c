#include "cli/client/format.h"

#include <time.h>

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

const char *format_map(pd_arena *arena, pd_string_map map)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < map.count; i++)
        pd_buffer_printf(&text, "%s%s=%s", i ? "," : "", map.pairs[i]->key, map.pairs[i]->value);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}
