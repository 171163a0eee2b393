#include "cli/bench/settle.h"

#include <stdlib.h>

#include "cli/client/hosts.h"
#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/message/time.h"

enum {
    POOL_TIMEOUT_MS = 300000,
    HEARTBEAT_TIMEOUT_MS = 60000,
    POLL_MS = 100,
    IDLE_PERCENT = 85,
    /* The columns of /proc/stat, up to "steal". */
    CPU_STATES = 8,
    IDLE_STATE = 3,
};

int await_full_pools(client *api, int64_t since_us, bool *any_pool, pd_error *err)
{
    for (int64_t deadline = pd_monotonic_ms() + POOL_TIMEOUT_MS;; pd_sleep_ms(POLL_MS)) {
        pd_autoarena pd_arena arena = {0};
        host_list hosts;
        if (cli_check_interrupt(err) < 0 || list_hosts(api, &arena, &hosts, err) < 0)
            return -1;
        const char *lagging = NULL;
        *any_pool = false;
        for (size_t i = 0; i < hosts.count; i++) {
            const Paddock__V1__Host *host = hosts.items[i];
            if (!host->ready || host->pool_size == 0)
                continue;
            *any_pool = true;
            if (host->pooled_count < host->pool_size ||
                pd_timestamp_us(host->heartbeat_time) < since_us)
                lagging = host->id;
        }
        if (!lagging)
            return 0;
        if (pd_monotonic_ms() > deadline)
            return pd_fail(err, PD_DEADLINE_EXCEEDED,
                           "the pool of %s does not fill; is its memory taken by sandboxes?",
                           lagging);
    }
}

static bool all_newer(const host_list *now, const host_list *before)
{
    for (size_t i = 0; i < now->count; i++) {
        const Paddock__V1__Host *host = now->items[i];
        const Paddock__V1__Host *earlier = find_host(before, host->id);
        if (host->ready && earlier &&
            pd_timestamp_us(host->heartbeat_time) == pd_timestamp_us(earlier->heartbeat_time))
            return false;
    }
    return true;
}

int read_fetched_bytes(client *api, uint64_t *bytes, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    host_list before;
    if (list_hosts(api, &arena, &before, err) < 0)
        return -1;
    host_list now = before;
    for (int64_t deadline = pd_monotonic_ms() + HEARTBEAT_TIMEOUT_MS; !all_newer(&now, &before);) {
        if (pd_monotonic_ms() > deadline)
            return pd_fail(err, PD_DEADLINE_EXCEEDED, "a host sends no heartbeats");
        pd_sleep_ms(POLL_MS);
        if (cli_check_interrupt(err) < 0 || list_hosts(api, &arena, &now, err) < 0)
            return -1;
    }
    *bytes = 0;
    for (size_t i = 0; i < now.count; i++)
        *bytes += now.items[i]->fetched_bytes;
    return 0;
}

typedef struct cpu_ticks {
    uint64_t idle, total;
} cpu_ticks;

static cpu_ticks read_ticks(void)
{
    pd_autobuffer pd_buffer text = {0};
    cpu_ticks ticks = {0};
    if (pd_file_read(AT_FDCWD, "/proc/stat", PD_MIB, &text, NULL) < 0 || text.length < sizeof "cpu")
        return ticks;
    char *next = (char *)pd_buffer_text(&text) + sizeof "cpu";
    for (int state = 0; state < CPU_STATES; state++) {
        uint64_t count = strtoull(next, &next, 10);
        ticks.total += count;
        ticks.idle += state == IDLE_STATE ? count : 0;
    }
    return ticks;
}

bool await_idle_machine(int64_t timeout_ms)
{
    for (int64_t waited = 0; waited < timeout_ms && !cli_interrupt(); waited += POLL_MS) {
        cpu_ticks before = read_ticks();
        pd_sleep_ms(POLL_MS);
        cpu_ticks after = read_ticks();
        if (100 * (after.idle - before.idle) >= IDLE_PERCENT * (after.total - before.total))
            return true;
    }
    return false;
}
