/* The life of one VM: its files in the pager, its jail from the helper, its VMM by a driver. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "services/host-worker/runtime/capture.h"
#include "services/host-worker/runtime/internal.h"

enum { RETRY_MS = 5, LAST_WORDS_WAIT_MS = 500, MAX_LAST_WORDS = 400 };

PD_DEFINE_CLEANUP(vm, vm_release)

vm *vm_new(runtime *rt, const helper_vm *facts, int exit_fd)
{
    vm *machine = pd_new(vm);
    *machine = (vm){rt, *facts, exit_fd};
    return machine;
}

void vm_release(vm *machine)
{
    if (!machine)
        return;
    pd_close(&machine->exit_fd);
    free(machine);
}

const char *vm_id(const vm *machine)
{
    return machine->facts.id;
}

pid_t vm_pid(const vm *machine)
{
    return machine->facts.pid;
}

int vm_exit_fd(const vm *machine)
{
    return machine->exit_fd;
}

/* Whether the VMM has ended within that time. */
static bool vm_await_exit(const vm *machine, int milliseconds)
{
    struct pollfd exit = {.fd = machine->exit_fd, .events = POLLIN};
    return machine->exit_fd < 0 || poll(&exit, 1, milliseconds) > 0;
}

static char *mark_path(const vm *machine, vm_mark_kind kind)
{
    return pd_format(HOST_STARTED_DIR "/%s%s", vm_id(machine),
                     kind == MARK_TRACKED ? ".tracked" : "");
}

int vm_mark(const vm *machine, vm_mark_kind kind, pd_error *err)
{
    pd_autofree char *path = mark_path(machine, kind);
    if (mknodat(machine->rt->host_fd, path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return pd_fail_errno(err, errno, "cannot make %s/%s", machine->rt->host_dir, path);
    return 0;
}

bool vm_unmark(const vm *machine, vm_mark_kind kind)
{
    pd_autofree char *path = mark_path(machine, kind);
    return unlinkat(machine->rt->host_fd, path, 0) == 0;
}

bool vm_is_whole(const vm *machine)
{
    pd_autofree char *started = mark_path(machine, MARK_STARTED);
    return !vm_await_exit(machine, 0) &&
           faccessat(machine->rt->host_fd, started, F_OK, AT_EACCESS) == 0;
}

vmm_link link_to(const vm *machine)
{
    pd_autofree char *folder = pd_format(HOST_VMS_DIR "/%s", vm_id(machine));
    return (vmm_link){
        .rt = machine->rt,
        .vm_id = vm_id(machine),
        .folder = openat(machine->rt->host_fd, folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .exit_fd = machine->exit_fd,
        .deadline_ms = pd_monotonic_ms() + RUNTIME_PATIENCE_MS,
        .shape = machine->facts.shape,
        .disk_rate = machine->rt->host.disk_rate,
        .cpu = machine->rt->host.cpu_baseline,
    };
}

void link_done(vmm_link *link)
{
    if (link->attended)
        link->leave(pd_take(link->attended));
    pd_close(&link->folder);
}

int vm_stop(vm *machine, pd_error *err)
{
    autolink vmm_link link = link_to(machine);
    return driver_of(machine)->stop(&link, err);
}

int vm_continue(vm *machine, pd_error *err)
{
    autolink vmm_link link = link_to(machine);
    return driver_of(machine)->resume(&link, err);
}

int vm_connect(vm *machine, int *fd, pd_error *err)
{
    autolink vmm_link link = link_to(machine);
    return driver_of(machine)->connect(&link, fd, err);
}

void vm_console_tail(vm *machine, pd_buffer *out)
{
    enum { PIPE_SIZE = 64 * 1024 };
    autolink vmm_link link = link_to(machine);
    pd_autoclose int console = -1;
    int copy[2];
    if (link_open(&link, VM_CONSOLE, O_RDONLY, &console, NULL) < 0 || pipe2(copy, O_CLOEXEC) < 0)
        return;
    /* tee leaves the text where it is, for the next to ask. */
    pd_autobuffer pd_buffer text = {0};
    ssize_t count = tee(console, copy[1], PIPE_SIZE, SPLICE_F_NONBLOCK);
    if (count > 0 && read(copy[0], pd_buffer_reserve(&text, count), count) == count) {
        pd_buffer_commit(&text, count);
        size_t kept = PD_MIN(text.length, (size_t)VM_CONSOLE_TAIL);
        pd_buffer_append(out, text.data + text.length - kept, kept);
    }
    close(copy[0]);
    close(copy[1]);
}

static int remove_jail(const vm *machine, pd_error *err)
{
    helper_request request = {.verb = HELPER_DESTROY};
    pd_text_copy(request.vm_id, sizeof request.vm_id, vm_id(machine));
    for (int64_t deadline = pd_monotonic_ms() + RUNTIME_PATIENCE_MS;;) {
        helper_reply reply;
        pd_error cause;
        if (helper_call(machine->rt, &request, RUNTIME_PATIENCE_MS, &reply, NULL, &cause) == 0)
            return 0;
        if (cause.code != PD_ABORTED || pd_monotonic_ms() >= deadline)
            return pd_fail_with(err, &cause);
        if (vm_await_exit(machine, 0))
            pd_sleep_ms(RETRY_MS);
        else
            vm_await_exit(machine, RUNTIME_PATIENCE_MS);
    }
}

int vm_destroy(vm *machine, pd_error *err)
{
    pd_auto(vm) vm *freed = machine;
    if (!freed)
        return 0;
    const char *id = vm_id(machine);
    vm_unmark(machine, MARK_STARTED);
    vm_unmark(machine, MARK_TRACKED);
    int result = remove_jail(machine, err);
    for (file_part part = 0; result == 0 && part < PART_STATE; part++)
        result = pager_remove(machine->rt->pager, vm_file(id, part).text, err);
    return result < 0 ? pd_wrap(err, "cannot remove VM %s", id) : 0;
}

/* Only the console knows why a VMM could not start. */
static void add_last_words(vm *machine, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    if (!err || machine->exit_fd < 0 || !vm_await_exit(machine, LAST_WORDS_WAIT_MS))
        return;
    vm_console_tail(machine, &text);
    pd_buffer_consume(&text, text.length - PD_MIN(text.length, (size_t)MAX_LAST_WORDS));
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] < ' ' || text.data[i] > '~')
            text.data[i] = ' ';
    while (text.length && text.data[text.length - 1] == ' ')
        pd_buffer_truncate(&text, text.length - 1);
    pd_error_set(err, PD_INTERNAL, "", "the VMM ended as it started, saying: %s",
                 text.length ? pd_buffer_text(&text) : "nothing");
}

static vm *abandon(vm *machine, pd_error *err)
{
    add_last_words(machine, err);
    vm_destroy(machine, NULL);
    return NULL;
}

/* A VM that has its disk and nothing else. Making the disk is what claims the id. */
static vm *begin(runtime *rt, const char *id, file_id base, const vm_shape *shape, pd_error *err)
{
    if (check_id(id, err) < 0 || vm_shape_check(shape, err) < 0 ||
        pager_create(rt->pager, vm_file(id, PART_DISK).text, base.text, shape->disk_mib * PD_MIB,
                     geteuid(), err) < 0)
        return NULL;
    helper_vm facts = {.shape = *shape};
    pd_text_copy(facts.id, sizeof facts.id, id);
    return vm_new(rt, &facts, -1);
}

/* `saved` is NULL for a VM that boots here, or was booted here under the same fingerprint. */
static int launch(vm *machine, const char *snapshot_id, const vm_platform *saved, pd_error *err)
{
    const helper_host *host = &machine->rt->host;
    helper_request request = {.verb = HELPER_LAUNCH,
                              .shape = machine->facts.shape,
                              .vmm = host->vmms[0],
                              .cpu_baseline = host->cpu_baseline,
                              .machine_revision = MACHINE_REVISION};
    if (saved && runtime_match_platform(machine->rt, saved, &request, err) < 0)
        return -1;
    pd_text_copy(request.vm_id, sizeof request.vm_id, vm_id(machine));
    pd_text_copy(request.snapshot_id, sizeof request.snapshot_id, snapshot_id);
    pd_text_copy(request.fingerprint, sizeof request.fingerprint, machine->rt->info.fingerprint);
    helper_reply reply;
    if (helper_call(machine->rt, &request, RUNTIME_PATIENCE_MS, &reply, &machine->exit_fd, err) < 0)
        return -1;
    if (machine->exit_fd < 0)
        return pd_fail(err, PD_UNAVAILABLE, "the host helper restarted as it made the VM");
    machine->facts = reply.vm;
    return 0;
}

static int create_file(const vm *machine, file_part part, const char *base, uint64_t size,
                       pd_error *err)
{
    return pager_create(machine->rt->pager, vm_file(vm_id(machine), part).text, base, size,
                        geteuid(), err);
}

static int create_memory(const vm *machine, const char *base, pd_error *err)
{
    return create_file(machine, PART_MEMORY, base, machine->facts.shape.memory_mib * PD_MIB, err);
}

static int create_modules(const vm *machine, file_id base, pd_error *err)
{
    pd_autofree char *path = file_path(machine->rt->host_dir, base);
    struct stat image;
    if (stat(path, &image) < 0)
        return pd_fail_errno(err, errno, "cannot find %s", path);
    return create_file(machine, PART_MODULES, base.text, (uint64_t)image.st_size, err);
}

/* Named like the disk of a VM that does not exist, so that runtime_adopt clears it away. */
static int import_briefly(const runtime *rt, int fd, file_id *image, pd_error *err)
{
    char nobody[PD_ID_SIZE];
    pd_random_id(nobody);
    *image = vm_file(nobody, PART_DISK);
    return pager_import(rt->pager, image->text, fd, err);
}

static int create_host_modules(const vm *machine, pd_error *err)
{
    pd_autoclose int modules = -1;
    file_id image;
    if (helper_open(machine->rt, "", HANDLE_MODULES, &modules, err) < 0 ||
        import_briefly(machine->rt, modules, &image, err) < 0)
        return -1;
    int result = create_modules(machine, image, err);
    pager_remove(machine->rt->pager, image.text, NULL);
    return result;
}

static int boot(vm *machine, pd_error *err)
{
    if (create_memory(machine, NULL, err) < 0 || create_host_modules(machine, err) < 0 ||
        launch(machine, "", NULL, err) < 0)
        return -1;
    autolink vmm_link link = link_to(machine);
    return driver_of(machine)->boot(&link, err) < 0 ? -1 : vm_mark(machine, MARK_STARTED, err);
}

static vm *boot_image(runtime *rt, const char *id, file_id disk, const vm_shape *shape,
                      pd_error *err)
{
    vm *machine = begin(rt, id, disk, shape, err);
    return machine && boot(machine, err) < 0 ? abandon(machine, err) : machine;
}

vm *vm_boot(runtime *rt, const char *id, int disk_fd, const vm_shape *shape, pd_error *err)
{
    file_id image;
    if (import_briefly(rt, disk_fd, &image, err) < 0)
        return NULL;
    vm *machine = boot_image(rt, id, image, shape, err);
    pager_remove(rt->pager, image.text, NULL);
    return machine;
}

vm *vm_boot_snapshot(runtime *rt, const char *id, const char *snapshot_id, const vm_shape *shape,
                     pd_error *err)
{
    if (check_id(snapshot_id, err) < 0)
        return NULL;
    return boot_image(rt, id, snapshot_file(snapshot_id, PART_DISK), shape, err);
}

static int restore(vm *machine, const char *snapshot_id, const vm_platform *saved, pd_error *err)
{
    pd_autoclose int state = -1;
    if (runtime_open_part(machine->rt, snapshot_id, PART_STATE, &state, err) < 0 ||
        create_memory(machine, snapshot_file(snapshot_id, PART_MEMORY).text, err) < 0 ||
        create_modules(machine, snapshot_file(snapshot_id, PART_MODULES), err) < 0 ||
        launch(machine, snapshot_id, saved, err) < 0)
        return -1;
    autolink vmm_link link = link_to(machine);
    if (driver_of(machine)->restore(&link, state, err) < 0)
        return -1;
    return vm_mark(machine, MARK_STARTED, err);
}

vm *vm_restore_from(runtime *rt, const char *id, const char *snapshot_id, const vm_shape *shape,
                    const vm_platform *saved, pd_error *err)
{
    if (check_id(snapshot_id, err) < 0)
        return NULL;
    vm *machine = begin(rt, id, snapshot_file(snapshot_id, PART_DISK), shape, err);
    return machine && restore(machine, snapshot_id, saved, err) < 0 ? abandon(machine, err)
                                                                    : machine;
}

vm *vm_restore(runtime *rt, const char *id, const char *snapshot_id, const vm_shape *shape,
               pd_error *err)
{
    return vm_restore_from(rt, id, snapshot_id, shape, NULL, err);
}
