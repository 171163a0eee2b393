#include "services/scheduler/history/clock.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#define MAX_OFFSET_MS (3650 * (24 * US_PER_HOUR) / US_PER_MS)

int64_t history_now(const struct scheduler *scheduler)
{
    const char *path = scheduler->settings->clock_offset_file;
    pd_autobuffer pd_buffer text = {0};
    if (!path || pd_file_read(AT_FDCWD, path, PD_KIB, &text, NULL) < 0)
        return pd_wall_us();
    pd_buffer_truncate(&text, strcspn(pd_buffer_text(&text), " \r\n"));
    int64_t offset_ms;
    if (pd_parse_duration(pd_buffer_text(&text), &offset_ms, NULL) < 0)
        return pd_wall_us();
    return pd_wall_us() + PD_MIN(offset_ms, MAX_OFFSET_MS) * US_PER_MS;
}
