/* A snapshot is a seal of each of the VM's files. The memory file is not what the VM runs on: it
 * holds RAM as of the last capture, and each capture first brings it up to date. */
#include "services/host-worker/runtime/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "services/host-worker/runtime/internal.h"
#include "services/host-worker/runtime/stash.h"

/* A stop more, with its scan, costs the guest about as long as copying this much. */
#define WORTH_AN_EARLY_COPY (4 * PD_MIB)

enum { MAX_STATE = 16 << 20, MAX_EARLY_COPIES = 2 };

typedef struct capture {
    vm *machine;
    const char *snapshot_id;
    bool disk_only;
    bool hold;
    bool durable;
    vm_memory *memory; /* NULL, like `pages`, unless the changed pages are copied here */
    stash *pages;
    int state_fd;
    bool claimed_id; /* the snapshot's files are this capture's own */
    bool stopped;
    int64_t stopped_at_us;
    int64_t stall_us;
} capture;

static void capture_done(capture *job)
{
    if (job->memory)
        vm_memory_free(job->memory);
    if (job->pages)
        stash_free(job->pages);
    pd_close(&job->state_fd);
}

static int begin_stall(capture *job, vmm_link *link, pd_error *err)
{
    const vm_driver *driver = driver_of(job->machine);
    if (driver->attend && driver->attend(link, err) < 0)
        return -1;
    job->stopped = true;
    job->stopped_at_us = pd_monotonic_us();
    return 0;
}

static int end_stall(capture *job, vmm_link *link, bool hold, pd_error *err)
{
    /* The time since the stop was not the VMM's to answer for. */
    link->deadline_ms = pd_monotonic_ms() + RUNTIME_PATIENCE_MS;
    if (!hold && driver_of(job->machine)->resume(link, err) < 0)
        return -1;
    job->stopped = hold;
    job->stall_us += pd_monotonic_us() - job->stopped_at_us;
    return 0;
}

static int seal(const capture *job, file_part part, pd_error *err)
{
    return pager_seal(job->machine->rt->pager, vm_file(vm_id(job->machine), part).text,
                      snapshot_file(job->snapshot_id, part).text, job->durable, err);
}

static int start_tracking(capture *job, pd_error *err)
{
    const vm *machine = job->machine;
    /* The mark says that the memory file has every page that a scan has reported. That is about to
     * be untrue for a while, and stays so if this capture does not finish. */
    bool continuing = vm_unmark(machine, MARK_TRACKED);
    if (!(job->memory = vm_memory_open(machine, err)) ||
        vm_memory_track(job->memory, continuing, err) < 0)
        return -1;
    job->pages = stash_new(machine->rt->pager, vm_file(vm_id(machine), PART_MEMORY), err);
    return job->pages ? 0 : -1;
}

static int count_changes(const capture *job, uint64_t *bytes, pd_error *err)
{
    pd_autobuffer pd_buffer changed = {0};
    if (vm_memory_peek(job->memory, &changed, err) < 0)
        return -1;
    *bytes = extents_total(&changed);
    return 0;
}

/* A page that changes while it is copied is reported again by the next scan. */
static int copy_while_running(capture *job, pd_error *err)
{
    autolink vmm_link link = link_to(job->machine);
    pd_autobuffer pd_buffer changed = {0};
    if (begin_stall(job, &link, err) < 0 || driver_of(job->machine)->stop(&link, err) < 0 ||
        vm_memory_take(job->memory, &changed, err) < 0 || end_stall(job, &link, false, err) < 0 ||
        stash_fill(job->pages, job->memory, &changed, err) < 0)
        return -1;
    return stash_flush(job->pages, err);
}

/* A second round is only for what the stash cannot hold, since the guest may be writing the same
 * pages again and again. One that is to stay stopped gains nothing from a shorter stall. */
static bool should_copy_early(const capture *job, int round, uint64_t bytes)
{
    uint64_t tolerated = round == 0 && !job->hold ? WORTH_AN_EARLY_COPY : STASH_SIZE;
    return vm_memory_is_tracked(job->memory) && round < MAX_EARLY_COPIES && bytes > tolerated;
}

/* Tries to leave few changes to copy while the VM waits. */
static int prepare_memory(capture *job, pd_error *err)
{
    uint64_t bytes;
    if (start_tracking(job, err) < 0 || count_changes(job, &bytes, err) < 0)
        return -1;
    for (int round = 0; should_copy_early(job, round, bytes); round++)
        if (copy_while_running(job, err) < 0 || count_changes(job, &bytes, err) < 0)
            return -1;
    stash_prepare(job->pages, bytes + PD_MIB);
    return 0;
}

/* A VMM flushes its disk as it stops, and should find little left to do. */
static void flush_disk(const vm *machine)
{
    pd_autoclose int disk = -1;
    if (open_pager_file(machine->rt, vm_file(vm_id(machine), PART_DISK), &disk, NULL) == 0)
        fdatasync(disk);
}

static int work_while_stopped(capture *job, pd_error *err)
{
    autolink vmm_link link = link_to(job->machine);
    const vm_driver *driver = driver_of(job->machine);
    pd_autobuffer pd_buffer changed = {0};
    if (begin_stall(job, &link, err) < 0 ||
        (job->disk_only ? driver->stop(&link, err) : driver->save(&link, &job->state_fd, err)) <
            0 ||
        seal(job, PART_DISK, err) < 0)
        return -1;
    job->claimed_id = true;
    if (job->memory && (vm_memory_take(job->memory, &changed, err) < 0 ||
                        stash_fill(job->pages, job->memory, &changed, err) < 0))
        return -1;
    return end_stall(job, &link, job->hold, err);
}

static int finish_memory(const capture *job, pd_error *err)
{
    const vm *machine = job->machine;
    if (job->memory &&
        (stash_flush(job->pages, err) < 0 ||
         (vm_memory_is_tracked(job->memory) && vm_mark(machine, MARK_TRACKED, err) < 0)))
        return -1;
    struct stat state;
    if (fstat(job->state_fd, &state) < 0 || !S_ISREG(state.st_mode) || state.st_size > MAX_STATE)
        return pd_fail(err, PD_INTERNAL, "the VMM's state is not a file of at most %d bytes",
                       MAX_STATE);
    if (seal(job, PART_MEMORY, err) < 0 || seal(job, PART_MODULES, err) < 0)
        return -1;
    return pager_import(machine->rt->pager, snapshot_file(job->snapshot_id, PART_STATE).text,
                        job->state_fd, err);
}

static int take_steps(capture *job, pd_error *err)
{
    if (!job->disk_only && !driver_of(job->machine)->saves_memory && prepare_memory(job, err) < 0)
        return -1;
    flush_disk(job->machine);
    if (work_while_stopped(job, err) < 0)
        return -1;
    return job->disk_only ? 0 : finish_memory(job, err);
}

static int run(capture *job, pd_error *err)
{
    if (check_id(job->snapshot_id, err) < 0)
        return -1;
    if (take_steps(job, err) == 0)
        return 0;
    if (job->stopped)
        vm_continue(job->machine, NULL);
    if (job->claimed_id)
        runtime_remove_snapshot(job->machine->rt, job->snapshot_id, NULL);
    return -1;
}

int vm_capture(vm *machine, const char *snapshot_id, const capture_options *options,
               int64_t *stall_us, pd_error *err)
{
    pd_cleanup(capture_done) capture job = {machine, snapshot_id, .disk_only = options->disk_only,
                                            .hold = options->hold, .state_fd = -1};
    int result = run(&job, err);
    *stall_us = job.stall_us;
    return result;
}

int vm_save(vm *machine, const char *snapshot_id, pd_error *err)
{
    pd_cleanup(capture_done)
        capture job = {machine, snapshot_id, .hold = true, .durable = true, .state_fd = -1};
    return run(&job, err);
}

bool vm_capture_cuts_stream(const vm *machine)
{
    return driver_of(machine)->save_cuts_stream;
}

int vm_touched_memory(vm *machine, pd_buffer *extents, pd_error *err)
{
    pd_auto(vm_memory) vm_memory *memory = vm_memory_open(machine, err);
    return memory ? vm_memory_touched(memory, extents, err) : -1;
}
