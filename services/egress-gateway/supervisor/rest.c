#include "services/egress-gateway/supervisor/rest.h"

#include "common/base/memory.h"

enum {
    FIRST_REST_MS = 100,
    LONGEST_CRASH_REST_MS = 400,
    LONGEST_REST_MS = 10000,
    STEADY_AFTER_MS = 30000, /* a proxy that lived this long starts the rests afresh */
};

int64_t rest_after(int64_t last_ms, int64_t lived_ms, bool had_served)
{
    int64_t wanted_ms = PD_MAX(lived_ms >= STEADY_AFTER_MS ? 0 : 2 * last_ms, FIRST_REST_MS);
    return PD_MIN(wanted_ms, had_served ? LONGEST_CRASH_REST_MS : LONGEST_REST_MS);
}
