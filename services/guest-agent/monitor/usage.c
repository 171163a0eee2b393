#include "services/guest-agent/monitor/usage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/message/time.h"

enum { SECTOR_SIZE = 512 };

struct kernel_text {
    char text[1024];
};

enum source { CPU, DISK, RECEIVED, SENT, MEMORY, SOURCE_COUNT };

/* All that is wanted of these files is at their start. They stay open, since finding one costs more
 * than reading it. */
static struct kernel_text read_start(enum source which)
{
    static struct {
        const char *path;
        int fd;
    } files[SOURCE_COUNT] = {
        [CPU] = {"/proc/stat", -1},
        [DISK] = {"/sys/block/vda/stat", -1},
        [RECEIVED] = {"/sys/class/net/eth0/statistics/rx_bytes", -1},
        [SENT] = {"/sys/class/net/eth0/statistics/tx_bytes", -1},
        [MEMORY] = {"/proc/meminfo", -1},
    };
    struct kernel_text file = {{0}};
    int *fd = &files[which].fd;
    if (*fd < 0)
        *fd = open(files[which].path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (pread(*fd, file.text, sizeof file.text - 1, 0) < 0)
        pd_close(fd);
    return file;
}

/* Of the numbers after `label`, counting from 0. */
static uint64_t number(const struct kernel_text *file, const char *label, int column)
{
    char *at = strstr(file->text, label);
    uint64_t value = 0;
    if (at)
        at += strlen(label);
    for (int i = 0; at && i <= column; i++)
        value = strtoull(at, &at, 10);
    return value;
}

struct usage usage_read(void)
{
    enum { IDLE = 3, WAITING = 4, LAST_BUSY = 6, SECTORS_READ = 2, SECTORS_WRITTEN = 6 };
    struct kernel_text cpu = read_start(CPU);
    struct kernel_text disk = read_start(DISK);
    struct kernel_text received = read_start(RECEIVED);
    struct kernel_text sent = read_start(SENT);
    struct usage now = {
        .time_ms = pd_monotonic_ms(),
        .read_bytes = number(&disk, "", SECTORS_READ) * SECTOR_SIZE,
        .written_bytes = number(&disk, "", SECTORS_WRITTEN) * SECTOR_SIZE,
        .received_bytes = number(&received, "", 0),
        .sent_bytes = number(&sent, "", 0),
    };
    for (int column = 0; column <= LAST_BUSY; column++)
        *(column == IDLE || column == WAITING ? &now.idle_ticks : &now.busy_ticks) +=
            number(&cpu, "cpu ", column);
    return now;
}

static uint64_t less(uint64_t larger, uint64_t smaller)
{
    return larger - PD_MIN(larger, smaller);
}

static void add_levels(Paddock__V1__SandboxMetrics *sample)
{
    struct kernel_text memory = read_start(MEMORY);
    static int vcpus;
    vcpus = vcpus ? vcpus : get_nprocs();
    sample->vcpus = (uint32_t)vcpus;
    sample->memory_total_bytes = number(&memory, "MemTotal:", 0) * PD_KIB;
    sample->memory_used_bytes =
        less(sample->memory_total_bytes, number(&memory, "MemAvailable:", 0) * PD_KIB);
    sample->memory_cache_bytes = number(&memory, "\nCached:", 0) * PD_KIB;
    struct statfs root;
    if (statfs("/", &root) < 0)
        return;
    sample->disk_total_bytes = root.f_blocks * (uint64_t)root.f_bsize;
    sample->disk_used_bytes = less(root.f_blocks, root.f_bfree) * (uint64_t)root.f_bsize;
}

Paddock__V1__SandboxMetrics *usage_sample(struct usage *last, pd_arena *arena)
{
    struct usage now = usage_read();
    Paddock__V1__SandboxMetrics *sample =
        pd_message_new(arena, &paddock__v1__sandbox_metrics__descriptor);
    uint64_t busy = less(now.busy_ticks, last->busy_ticks);
    uint64_t ticks = busy + less(now.idle_ticks, last->idle_ticks);
    sample->duration = pd_duration_new(arena, PD_MAX(now.time_ms - last->time_ms, 1));
    sample->cpu_percent = ticks ? 100.0 * (double)busy / (double)ticks : 0;
    sample->disk_read_bytes = less(now.read_bytes, last->read_bytes);
    sample->disk_written_bytes = less(now.written_bytes, last->written_bytes);
    sample->network_received_bytes = less(now.received_bytes, last->received_bytes);
    sample->network_sent_bytes = less(now.sent_bytes, last->sent_bytes);
    add_levels(sample);
    *last = now;
    return sample;
}
