#include "common/service/vitals.h"

#include <sys/resource.h>
#include <uv.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/metrics.h"
#include "common/pki/pki.h"

#define MAX_PEM_BYTES (4 * PD_MIB)

static pd_metric build = {"paddock_build_info", PD_GAUGE, "Always 1.", {"program", "version"}};
static pd_metric expiry = {"paddock_certificate_expiry_timestamp_seconds",
                           PD_GAUGE,
                           "When the certificate in the file expires.",
                           {"certificate"}};
/* These have the names that Prometheus's own libraries give them. */
static pd_metric started = {"process_start_time_seconds", PD_GAUGE, "When the process started."};
static pd_metric processor = {"process_cpu_seconds_total", PD_COUNTER, "User and system time."};
static pd_metric resident = {"process_resident_memory_bytes", PD_GAUGE, "Resident memory."};
static pd_metric open_files = {"process_open_fds", PD_GAUGE, "Open descriptors."};
static pd_metric max_files = {"process_max_fds", PD_GAUGE, "The limit on open descriptors."};

void pd_vitals_start(const char *service)
{
    pd_metric_set(&build, PD_LABELS(service, PADDOCK_VERSION), 1);
    pd_metric_set(&started, NULL, (double)pd_wall_ms() / 1000);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void pd_vitals_sample(void)
{
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        pd_metric_set(&processor, NULL, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    size_t amount;
    if (uv_resident_set_memory(&amount) == 0)
        pd_metric_set(&resident, NULL, (double)amount);
    pd_autoarena pd_arena arena = {0};
    if (pd_directory_list(AT_FDCWD, "/proc/self/fd", &arena, &amount, NULL))
        pd_metric_set(&open_files, NULL, (double)amount);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        pd_metric_set(&max_files, NULL, (double)files.rlim_cur);
}

void pd_vitals_note_certificate(const char *role, const char *path)
{
    pd_autobuffer pd_buffer text = {0};
    int64_t end;
    bool known = pd_file_read(AT_FDCWD, path, MAX_PEM_BYTES, &text, NULL) == 0 &&
                 pd_pki_expiry(pd_buffer_text(&text), &end, NULL) == 0;
    pd_metric_set(&expiry, PD_LABELS(role), known ? (double)end : 0);
}
