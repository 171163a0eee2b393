/* Drives Firecracker through its API and its vsock. helper/jailer.c starts it.
 *
 * Firecracker 1.16 has a fault that shapes this driver. After every "Resumed", its vsock delivers
 * nothing until the guest has acknowledged a reset, but only taking a snapshot sends one. So a VM
 * is stopped with a signal, and "Resumed" is only ever said after a snapshot. */
#include "services/host-worker/runtime/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "services/host-worker/launch/firecracker.h"
#include "services/host-worker/runtime/firecracker/api.h"

/* The guest's clock runs on while the VM is stopped, which its watchdogs would take for a hang. */
#define KERNEL_ARGUMENTS                                                                           \
    MACHINE_KERNEL_ARGUMENTS " paddock.channel=vsock 8250.nr_uarts=1"                              \
                             " nosoftlockup tsc=nowatchdog rcupdate.rcu_cpu_stall_suppress=1"

#define AGENT_PORT "1024"

enum { GUEST_CID = 3, MAX_GREETING = 32, MS_PER_SECOND = 1000 };

#define auto_api pd_cleanup(firecracker_api_done)

/* A bucket of size 0 is no limit. */
static json_t *rate_limiter(const disk_rate *rate)
{
    return json_pack("{s:{s:I, s:i}, s:{s:I, s:i}}",                                             //
                     "bandwidth", "size", (json_int_t)rate->bytes, "refill_time", MS_PER_SECOND, //
                     "ops", "size", (json_int_t)rate->operations, "refill_time", MS_PER_SECOND);
}

/* Dirty pages are tracked for the sake of `save`. */
static json_t *machine_config(const vmm_link *link)
{
    return json_pack("{s:I, s:I, s:b}", "vcpu_count", (json_int_t)link->shape.vcpus, "mem_size_mib",
                     (json_int_t)link->shape.memory_mib, "track_dirty_pages", true);
}

static json_t *cpuid_modifier(const cpuid_mask *mask)
{
    static const char *const registers[] = {"eax", "ebx", "ecx", "edx"};
    enum { BITS = 32, LEAF_FEATURES = 7, LEAF_STATE = 0xd };
    char bitmap[BITS + 1] = "";
    for (int bit = 0; bit < BITS; bit++)
        bitmap[BITS - 1 - bit] = mask->kept >> bit & 1 ? 'x' : '0';
    /* These flags replace KVM's own, of which the first says that the subleaf counts. */
    int flags = mask->leaf == LEAF_FEATURES || mask->leaf == LEAF_STATE;
    return json_pack("{s:o, s:o, s:i, s:[{s:s, s:s+}]}", "leaf", json_sprintf("0x%x", mask->leaf),
                     "subleaf", json_sprintf("0x%x", mask->subleaf), "flags", flags, "modifiers",
                     "register", registers[mask->in], "bitmap", "0b", bitmap);
}

/* A snapshot holds the CPUID that its guest booted with, so a restore needs none of this. */
static json_t *cpu_template(cpu_baseline baseline)
{
    cpuid_mask masks[CPU_MAX_MASKS];
    size_t count = cpu_masks(baseline, masks);
    json_t *modifiers = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(modifiers, cpuid_modifier(&masks[i]));
    return json_pack("{s:o}", "cpuid_modifiers", modifiers);
}

static json_t *boot_source(void)
{
    return json_pack("{s:s, s:s, s:s}", "kernel_image_path", JAIL_KERNEL, "initrd_path",
                     JAIL_INITRAMFS, "boot_args", KERNEL_ARGUMENTS);
}

/* No drive is the "root device", which would only add a root= argument: the agent does the
 * mounting. Firecracker's default cache type would ignore the guest's flushes. */
static json_t *root_drive(const vmm_link *link)
{
    return json_pack("{s:s, s:s, s:b, s:b, s:s, s:o}", "drive_id", "root", "path_on_host",
                     JAIL_DISK, "is_root_device", false, "is_read_only", false, "cache_type",
                     "Writeback", "rate_limiter", rate_limiter(&link->disk_rate));
}

static json_t *modules_drive(void)
{
    return json_pack("{s:s, s:s, s:b, s:b}", "drive_id", "modules", "path_on_host", JAIL_MODULES,
                     "is_root_device", false, "is_read_only", true);
}

/* The helper limits the rate of the tap itself, in the same way for every VMM. */
static json_t *network_interface(void)
{
    return json_pack("{s:s, s:s, s:s}", "iface_id", "eth0", "host_dev_name", MACHINE_TAP,
                     "guest_mac", MACHINE_GUEST_MAC);
}

static json_t *vsock_device(void)
{
    return json_pack("{s:i, s:s}", "guest_cid", GUEST_CID, "uds_path", JAIL_VSOCK_SOCKET);
}

static json_t *balloon_device(void)
{
    return json_pack("{s:i, s:b}", "amount_mib", 0, "deflate_on_oom", true);
}

static int put(const firecracker_api *api, const char *path, json_t *body, pd_error *err)
{
    return firecracker_api_call(api, "PUT", path, body, err);
}

static int patch(const firecracker_api *api, const char *path, json_t *body, pd_error *err)
{
    return firecracker_api_call(api, "PATCH", path, body, err);
}

static int boot(const vmm_link *link, pd_error *err)
{
    auto_api firecracker_api api;
    /* The guest names its disks in the order in which they are added. */
    if (firecracker_api_open(&api, link, err) < 0 ||
        put(&api, "/machine-config", machine_config(link), err) < 0 ||
        (link->cpu != CPU_HOST && put(&api, "/cpu-config", cpu_template(link->cpu), err) < 0) ||
        put(&api, "/boot-source", boot_source(), err) < 0 ||
        put(&api, "/drives/root", root_drive(link), err) < 0 ||
        put(&api, "/drives/modules", modules_drive(), err) < 0 ||
        put(&api, "/network-interfaces/eth0", network_interface(), err) < 0 ||
        put(&api, "/vsock", vsock_device(), err) < 0 ||
        put(&api, "/balloon", balloon_device(), err) < 0)
        return -1;
    return put(&api, "/actions", json_pack("{s:s}", "action_type", "InstanceStart"), err);
}

static int restore(const vmm_link *link, int state_fd, pd_error *err)
{
    (void)state_fd; /* Firecracker takes only paths, so the launcher put the file in the jail. */
    auto_api firecracker_api api;
    if (firecracker_api_open(&api, link, err) < 0)
        return -1;

    json_t *load = json_pack("{s:s, s:{s:s, s:s}, s:b, s:b}", "snapshot_path", JAIL_LOADED_STATE,
                             "mem_backend", "backend_type", "File", "backend_path", JAIL_ORIGIN,
                             "track_dirty_pages", true, "resume_vm", true);
    if (put(&api, "/snapshot/load", load, err) < 0)
        return -1;

    /* The snapshot brings the limits of the day on which it was saved. */
    json_t *drive =
        json_pack("{s:s, s:o}", "drive_id", "root", "rate_limiter", rate_limiter(&link->disk_rate));
    return patch(&api, "/drives/root", drive, err);
}

static int stop(const vmm_link *link, pd_error *err)
{
    return link_suspend(link, true, err);
}

static int wake(firecracker_api *api, const vmm_link *link, pd_error *err)
{
    return link_suspend(link, false, err) < 0 ? -1 : firecracker_api_open(api, link, err);
}

static int set_state(const firecracker_api *api, const char *state, pd_error *err)
{
    return patch(api, "/vm", json_pack("{s:s}", "state", state), err);
}

/* Firecracker writes the state first, and then each page changed since the last snapshot over the
 * memory file. If that fails, it counts them as changed still. */
static int take_snapshot(const firecracker_api *api, pd_error *err)
{
    json_t *create = json_pack("{s:s, s:s, s:s}", "snapshot_type", "Diff", "snapshot_path",
                               JAIL_SAVED_STATE, "mem_file_path", JAIL_MEMORY);
    return put(api, "/snapshot/create", create, err);
}

static int save(const vmm_link *link, int *state_fd, pd_error *err)
{
    /* So that `resume` can tell by this file whether a snapshot followed the pause. */
    if (unlinkat(link->folder, JAIL_SAVED_STATE, 0) < 0 && errno != ENOENT)
        return pd_fail_errno(err, errno, "cannot remove the VM's last state");
    auto_api firecracker_api api = {.fd = -1};
    if (wake(&api, link, err) < 0 || set_state(&api, "Paused", err) < 0 ||
        take_snapshot(&api, err) < 0)
        return -1;
    return link_open(link, JAIL_SAVED_STATE, O_RDONLY, state_fd, err);
}

static int resume(const vmm_link *link, pd_error *err)
{
    auto_api firecracker_api api = {.fd = -1};
    pd_auto(json_t) json_t *instance = NULL;
    if (wake(&api, link, err) < 0 || firecracker_api_get(&api, "/", &instance, err) < 0)
        return -1;
    if (!pd_text_equal(json_string_value(json_object_get(instance, "state")), "Paused"))
        return 0;
    /* A save was cut short. Even a snapshot that fails, as on a full disk, sends the reset. */
    if (faccessat(link->folder, JAIL_SAVED_STATE, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) < 0)
        take_snapshot(&api, NULL);
    return set_state(&api, "Resumed", err);
}

/* Reads "OK <port>\n" a byte at a time, since whatever follows it is the guest's. */
static int await_greeting(const vmm_link *link, int fd, pd_error *err)
{
    pd_autobuffer pd_buffer line = {0};
    pd_error cause;
    do {
        /* Firecracker is silent until the guest's kernel has found the device, and then hangs up
         * until the agent listens. Either way, the guest may only be slow to boot. */
        if (link_receive(link, fd, &line, line.length + 1, &cause) < 0)
            return pd_fail(err, PD_UNAVAILABLE, "the guest did not accept: %s", cause.message);
    } while (line.data[line.length - 1] != '\n' && line.length < MAX_GREETING);

    if (line.data[line.length - 1] != '\n' || !pd_text_after(pd_buffer_text(&line), "OK "))
        return pd_fail(err, PD_INTERNAL, "Firecracker's vsock did not answer with OK");
    return 0;
}

static int connect_agent(const vmm_link *link, int *fd, pd_error *err)
{
    static const char request[] = "CONNECT " AGENT_PORT "\n";
    pd_autoclose int stream = -1;
    if (link_connect(link, JAIL_VSOCK_SOCKET, &stream, err) < 0 ||
        link_send(link, stream, request, strlen(request), -1, err) < 0 ||
        await_greeting(link, stream, err) < 0)
        return -1;
    *fd = pd_take_fd(&stream);
    return 0;
}

const vm_driver firecracker_driver = {
    .boot = boot,
    .restore = restore,
    .save = save,
    .saves_memory = true,
    .save_cuts_stream = true,
    .stop = stop,
    .resume = resume,
    .connect = connect_agent,
};
