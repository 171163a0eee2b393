/* Joining a host, and taking up what an earlier worker left on it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/host-worker/runtime/capture.h"
#include "services/host-worker/runtime/internal.h"

enum { RETRY_MS = 20 };

const vm_driver *driver_of(const vm *machine)
{
    static const vm_driver *const drivers[] = {
        [PD_VMM_FIRECRACKER] = &firecracker_driver,
        [PD_VMM_QEMU_KVM] = &qemu_driver,
        [PD_VMM_QEMU_EMULATED] = &qemu_driver,
    };
    return drivers[machine->facts.kind];
}

int check_id(const char *id, pd_error *err)
{
    if (!id_is_valid(id))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.40s' is not an id", id);
    return 0;
}

/* The helper makes the folder, and may be starting at this very moment. */
static int open_host_dir(runtime *rt, int64_t deadline_ms, pd_error *err)
{
    while ((rt->host_fd = open(rt->host_dir, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0) {
        if (errno != ENOENT || pd_monotonic_ms() >= deadline_ms)
            return pd_fail_errno(err, errno, "cannot open %s, which paddock-host-helper makes",
                                 rt->host_dir);
        pd_sleep_ms(RETRY_MS);
    }
    return 0;
}

static char *version_text(pd_vmm_version version, pd_arena *arena)
{
    return pd_arena_format(arena, "%u.%u.%u", version.major, version.minor, version.patch);
}

static int describe_platform(runtime *rt, const helper_host *host, pd_error *err)
{
    struct utsname system;
    uname(&system);
    vm_platform *platform =
        pd_message_new(&rt->arena, &paddock__internal__v1__platform__descriptor);
    platform->architecture = pd_arena_strdup(&rt->arena, system.machine);
    platform->runtime = rt->info.name;
    platform->vmm_version = rt->info.version;
    platform->machine_revision = MACHINE_REVISION;
    platform->host_kernel = pd_arena_strdup(&rt->arena, system.release);
    platform->guest_kernel = pd_arena_strdup(&rt->arena, host->guest_kernel);
    rt->platform = platform;
    /* An emulated CPU is the same on every host. */
    if (host->kind == PD_VMM_QEMU_EMULATED)
        return 0;
    pd_autobuffer pd_buffer cpuinfo = {0};
    if (pd_file_read(AT_FDCWD, "/proc/cpuinfo", 16 * PD_MIB, &cpuinfo, err) < 0)
        return -1;
    platform_add_cpu(platform, pd_buffer_text(&cpuinfo), &rt->arena);
    return 0;
}

static int meet_helper(runtime *rt, int64_t deadline_ms, pd_error *err)
{
    helper_request request = {.verb = HELPER_DESCRIBE};
    helper_reply reply;
    if (helper_call(rt, &request, deadline_ms - pd_monotonic_ms(), &reply, NULL, err) < 0)
        return -1;
    pd_text_copy(rt->info.name, sizeof rt->info.name, pd_vmm_kind_name(reply.host.kind));
    pd_text_copy(rt->info.version, sizeof rt->info.version,
                 version_text(reply.host.vmms[0], &rt->arena));
    pd_text_copy(rt->info.reason, sizeof rt->info.reason, reply.host.reason);
    pd_text_copy(rt->info.fingerprint, sizeof rt->info.fingerprint, reply.host.fingerprint);
    rt->host = reply.host;
    return describe_platform(rt, &reply.host, err);
}

static int meet_pager(runtime *rt, pd_error *err)
{
    pd_autofree char *path = pd_format("%s/" HOST_PAGER_SOCKET, rt->host_dir);
    rt->pager = pager_client_new(path, RUNTIME_PATIENCE_MS);
    pd_autofree pager_entry *files = NULL;
    size_t count;
    return pager_list(rt->pager, &files, &count, err);
}

runtime *runtime_open(const char *host_dir, int64_t wait_ms, pd_error *err)
{
    int64_t deadline = pd_monotonic_ms() + wait_ms;
    pd_auto(runtime) runtime *rt = pd_new(runtime);
    rt->host_dir = pd_strdup(host_dir);
    if (open_host_dir(rt, deadline, err) < 0 || meet_helper(rt, deadline, err) < 0 ||
        meet_pager(rt, err) < 0)
        return NULL;
    return pd_take(rt);
}

void runtime_free(runtime *rt)
{
    if (!rt)
        return;
    if (rt->pager)
        pager_client_free(rt->pager);
    pd_close(&rt->host_fd);
    pd_arena_done(&rt->arena);
    free(rt->host_dir);
    free(rt);
}

const runtime_info *runtime_describe(const runtime *rt)
{
    return &rt->info;
}

vm_platform *runtime_platform(const runtime *rt, pd_arena *arena)
{
    vm_platform *platform = pd_message_copy(arena, &rt->platform->base);
    platform_apply_baseline(platform, rt->host.cpu_baseline);
    return platform;
}

vm_platform **runtime_loadable_platforms(const runtime *rt, pd_arena *arena, size_t *count)
{
    *count = rt->host.vmm_count;
    vm_platform **platforms = pd_arena_array(arena, *count, sizeof(vm_platform *));
    for (size_t i = 0; i < *count; i++) {
        platforms[i] = pd_message_copy(arena, &rt->platform->base);
        platforms[i]->vmm_version = version_text(rt->host.vmms[i], arena);
    }
    return platforms;
}

int runtime_match_platform(const runtime *rt, const vm_platform *saved, helper_request *launch,
                           pd_error *err)
{
    pd_vmm_version wanted = {0};
    pd_vmm_version_parse(saved->vmm_version, &wanted);
    launch->vmm = rt->host.vmms[0];
    for (size_t i = 1; i < rt->host.vmm_count; i++)
        if (pd_vmm_same_series(rt->host.vmms[i], wanted))
            launch->vmm = rt->host.vmms[i];

    pd_autoarena pd_arena arena = {0};
    vm_platform here = *rt->platform;
    here.vmm_version = version_text(launch->vmm, &arena);
    cpu_baseline baseline;
    if (pd_platform_check(&here, saved, err) < 0 || platform_baseline(saved, &baseline, err) < 0)
        return -1;
    launch->cpu_baseline = baseline;
    launch->machine_revision = saved->machine_revision;
    return 0;
}

int runtime_check_platform(const runtime *rt, const vm_platform *platform, pd_error *err)
{
    return runtime_match_platform(rt, platform, &(helper_request){0}, err);
}

pager_client *runtime_pager(const runtime *rt)
{
    return rt->pager;
}

int open_pager_file(const runtime *rt, file_id file, int *fd, pd_error *err)
{
    pd_autofree char *path = file_path(rt->host_dir, file);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot open %s", path) : 0;
}

int runtime_open_part(const runtime *rt, const char *snapshot_id, file_part part, int *fd,
                      pd_error *err)
{
    if (check_id(snapshot_id, err) < 0)
        return -1;
    return open_pager_file(rt, snapshot_file(snapshot_id, part), fd, err);
}

static int collect_vms(runtime *rt, pd_map *whole, pd_error *err)
{
    for (helper_request request = {.verb = HELPER_NEXT};;) {
        helper_reply reply;
        pd_error cause;
        int exit_fd;
        if (helper_call(rt, &request, RUNTIME_PATIENCE_MS, &reply, &exit_fd, &cause) < 0)
            return cause.code == PD_NOT_FOUND ? 0 : pd_fail_with(err, &cause);
        pd_text_copy(request.vm_id, sizeof request.vm_id, reply.vm.id);
        vm *machine = vm_new(rt, &reply.vm, exit_fd);
        if (vm_is_whole(machine))
            pd_map_put(whole, reply.vm.id, machine);
        else if (vm_destroy(machine, &cause) < 0)
            pd_log_warn("%s", cause.message);
    }
}

static int remove_stray_files(runtime *rt, const pd_map *whole, pd_error *err)
{
    pd_autofree pager_entry *files = NULL;
    size_t count;
    if (pager_list(rt->pager, &files, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const char *rest = pd_text_after(files[i].id, VM_FILE_PREFIX);
        pd_autofree char *owner = rest ? pd_strndup(rest, strcspn(rest, "-")) : NULL;
        if (owner && !pd_map_get(whole, owner) && pager_remove(rt->pager, files[i].id, err) < 0)
            return -1;
    }
    return 0;
}

static void release_value(void *machine)
{
    vm_release(machine);
}

vm **runtime_adopt(runtime *rt, pd_error *err)
{
    pd_map whole = {0};
    if (collect_vms(rt, &whole, err) < 0 || remove_stray_files(rt, &whole, err) < 0) {
        pd_map_done(&whole, release_value);
        return NULL;
    }
    vm **machines = (vm **)pd_map_values(&whole);
    pd_map_done(&whole, NULL);
    return machines;
}

int runtime_remove_snapshot(runtime *rt, const char *snapshot_id, pd_error *err)
{
    if (check_id(snapshot_id, err) < 0)
        return -1;
    /* The state goes first, since a snapshot that has it counts as whole. */
    for (int part = PART_STATE; part >= 0; part--)
        if (pager_remove(rt->pager, snapshot_file(snapshot_id, part).text, err) < 0)
            return -1;
    return 0;
}
