/* A bare Firecracker: no jailer, and no log of changed pages. A snapshot names its files as they
 * were in the jail, so the working directory has links by those names. */
#include "services/host-worker/launch/firecracker.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "services/host-worker/floor/bare.h"
#include "services/host-worker/runtime/driver.h"
#include "services/host-worker/runtime/firecracker/api.h"

/* A restore takes only milliseconds, so a longer pause between looks would slow it. */
enum { SOCKET_POLL_US = 100 };

#define auto_api pd_cleanup(firecracker_api_done)

static int link_file(int folder, const char *name, int fd, pd_error *err)
{
    pd_autofree char *target = path_of_descriptor(fd);
    unlinkat(folder, name, 0);
    return symlinkat(target, folder, name) < 0 ? pd_fail_errno(err, errno, "cannot link %s", name)
                                               : 0;
}

static int prepare(bare_vm *self, pd_error *err)
{
    static char *argv[] = {"firecracker", "--api-sock", (JAIL_API_SOCKET),
                           "--level",     "Error",      NULL};
    const copies *files = self->job->files;
    self->argv = argv;
    if (mkdirat(self->folder, VM_VMM_DIR, 0700) < 0)
        return pd_fail_errno(err, errno, "cannot make a folder for sockets");
    if (link_file(self->folder, JAIL_DISK, files->disk, err) < 0 ||
        link_file(self->folder, JAIL_MODULES, files->parts[PART_MODULES], err) < 0 ||
        link_file(self->folder, JAIL_ORIGIN, files->parts[PART_MEMORY], err) < 0)
        return -1;
    return link_file(self->folder, JAIL_LOADED_STATE, files->parts[PART_STATE], err);
}

static int open_api(firecracker_api *api, const vmm_link *link, pd_error *err)
{
    while (faccessat(link->folder, JAIL_API_SOCKET, F_OK, 0) < 0) {
        if (link_pause(link, 0, err) < 0)
            return -1;
        usleep(SOCKET_POLL_US);
    }
    return firecracker_api_open(api, link, err);
}

static int restore(const bare_vm *self, const vmm_link *link, int *stream, pd_error *err)
{
    (void)self;
    auto_api firecracker_api api = {.fd = -1};
    if (open_api(&api, link, err) < 0)
        return -1;
    json_t *load =
        json_pack("{s:s, s:{s:s, s:s}, s:b}", "snapshot_path", JAIL_LOADED_STATE, "mem_backend",
                  "backend_type", "File", "backend_path", JAIL_ORIGIN, "resume_vm", true);
    if (firecracker_api_call(&api, "PUT", "/snapshot/load", load, err) < 0)
        return -1;
    return firecracker_driver.connect(link, stream, err);
}

/* The snapshot brings the host's limits. A bucket of size 0 is none. */
static int lift_limits(const vmm_link *link, pd_error *err)
{
    auto_api firecracker_api api = {.fd = -1};
    if (open_api(&api, link, err) < 0)
        return -1;
    json_t *drive = json_pack("{s:s, s:{s:{s:i, s:i}, s:{s:i, s:i}}}", "drive_id", "root", //
                              "rate_limiter", "bandwidth", "size", 0, "refill_time", 0,    //
                              "ops", "size", 0, "refill_time", 0);
    return firecracker_api_call(&api, "PATCH", "/drives/root", drive, err);
}

static int set_state(const firecracker_api *api, const char *state, pd_error *err)
{
    return firecracker_api_call(api, "PATCH", "/vm", json_pack("{s:s}", "state", state), err);
}

/* A full snapshot, which Firecracker always syncs. */
static int save(const vmm_link *link, int file, int64_t *stall_us, pd_error *err)
{
    auto_api firecracker_api api = {.fd = -1};
    if (link_file(link->folder, JAIL_MEMORY, file, err) < 0 || open_api(&api, link, err) < 0)
        return -1;
    int64_t start_us = pd_monotonic_us();
    if (set_state(&api, "Paused", err) < 0 ||
        firecracker_api_call(&api, "PUT", "/snapshot/create",
                             json_pack("{s:s, s:s, s:s}", "snapshot_type", "Full", "snapshot_path",
                                       JAIL_SAVED_STATE, "mem_file_path", JAIL_MEMORY),
                             err) < 0)
        return -1;
    *stall_us = pd_monotonic_us() - start_us;
    return set_state(&api, "Resumed", err);
}

const bare_vmm bare_firecracker = {
    .prepare = prepare, .restore = restore, .lift_limits = lift_limits, .save = save};
