#include "services/scheduler/policy/pace.h"

int64_t pace_rest_ms(const host_report *heartbeat, size_t host_count, uint8_t chance)
{
    int64_t records = (int64_t)(heartbeat->n_sandboxes * host_count);
    int64_t full_ms = PD_MIN(records * 1000 / PACE_RECORDS_PER_SECOND, PACE_MAX_REST_MS);
    return full_ms / 2 + full_ms / 2 * chance / UINT8_MAX;
}

bool pace_is_urgent(const host_report *heartbeat)
{
    for (size_t i = 0; i < heartbeat->n_sandboxes; i++)
        if (heartbeat->sandboxes[i]->state == SANDBOX_FAILED || heartbeat->sandboxes[i]->held)
            return true;
    return false;
}
