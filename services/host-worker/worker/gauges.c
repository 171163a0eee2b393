#include "services/host-worker/worker/gauges.h"

#include <sys/statvfs.h>

#include "common/base/metrics.h"
#include "services/host-worker/worker/worker.h"

static pd_metric hosted = {"paddock_host_sandboxes", PD_GAUGE, "Sandboxes on this host."};
static pd_metric warm = {"paddock_host_warm_vms", PD_GAUGE, "VMs in the warm pool."};
static pd_metric waiting = {"paddock_host_waiting_restores", PD_GAUGE,
                            "Starts that wait for their turn to be restored."};
static pd_metric fetched = {"paddock_host_fetched_bytes_total", PD_COUNTER,
                            "What was read from the snapshot store."};
static pd_metric egress = {"paddock_host_egress_connected", PD_GAUGE,
                           "Whether the host's egress gateway takes its sandboxes' traffic."};
static pd_metric disk = {"paddock_host_disk_bytes", PD_GAUGE, "The size of host_dir's disk."};
static pd_metric disk_free = {"paddock_host_disk_free_bytes", PD_GAUGE, "What is free of it."};

void gauges_sample(void *host)
{
    const worker *self = host;
    pd_autoarena pd_arena arena = {0};
    size_t count;
    sandboxes_list(self->table, &arena, &count);
    pd_metric_set(&hosted, NULL, (double)count);
    Paddock__Internal__V1__Heartbeat pools = PADDOCK__INTERNAL__V1__HEARTBEAT__INIT;
    warm_pool_describe(self->pool, &pools, &arena);
    pd_metric_set(&warm, NULL, pools.pooled_count);
    pd_metric_set(&waiting, NULL, (double)turnstile_waiting(self->restores));
    pd_metric_set(&fetched, NULL, (double)store_fetched_bytes(self->remote));
    pd_metric_set(&egress, NULL, handover_is_connected(self->egress));
    struct statvfs space;
    if (statvfs(self->settings.host_dir, &space) == 0) {
        pd_metric_set(&disk, NULL, (double)space.f_blocks * (double)space.f_frsize);
        pd_metric_set(&disk_free, NULL, (double)space.f_bavail * (double)space.f_frsize);
    }
}
