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
#include "services/host-worker/runtime/internal.h"

enum { RETRY_MS = 5, LAST_WORDS_WAIT_MS = 500, MAX_LAST_WORDS = 400, MAX_STATE = 16 << 20 };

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

static bool await_exit(const vm *machine, int milliseconds)
{
    struct pollfd exit = {.fd = machine->exit_fd, .events = POLLIN};
    return machine->exit_fd < 0 || poll(&exit, 1, milliseconds) > 0;
}

static char *started_path(const vm *machine)
{
    return pd_format(HOST_STARTED_DIR "/%s", vm_id(machine));
}

bool vm_is_whole(const vm *machine)
{
    pd_autofree char *started = started_path(machine);
    return !await_exit(machine, 0) &&
           faccessat(machine->rt->host_fd, started, F_OK, AT_EACCESS) == 0;
}

static const vm_driver *driver_of(const vm *machine)
{
    return driver_for(machine->facts.kind);
}

/* If the folder has gone, whatever the driver opens in it fails. */
static vmm_link link_to(const vm *machine)
{
    pd_autofree char *folder = pd_format(HOST_VMS_DIR "/%s", vm_id(machine));
    return (vmm_link){
        .rt = machine->rt,
        .vm_id = vm_id(machine),
        .folder = openat(machine->rt->host_fd, folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .exit_fd = machine->exit_fd,
        .deadline_ms = pd_monotonic_ms() + RUNTIME_PATIENCE_MS,
        .shape = machine->facts.shape,
        .disk_rate = machine->rt->disk_rate,
    };
}

static void link_done(vmm_link *link)
{
    pd_close(&link->folder);
}
#define autolink pd_cleanup(link_done)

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
        if (await_exit(machine, 0))
            pd_sleep_ms(RETRY_MS);
        else
            await_exit(machine, RUNTIME_PATIENCE_MS);
    }
}

int vm_destroy(vm *machine, pd_error *err)
{
    pd_auto(vm) vm *freed = machine;
    if (!freed)
        return 0;
    const char *id = vm_id(machine);
    pd_autofree char *started = started_path(machine);
    unlinkat(machine->rt->host_fd, started, 0);
    if (remove_jail(machine, err) < 0 ||
        pager_remove(machine->rt->pager, vm_file(id, PART_DISK).text, err) < 0 ||
        pager_remove(machine->rt->pager, vm_file(id, PART_MEMORY).text, err) < 0)
        return pd_wrap(err, "cannot remove VM %s", id);
    return 0;
}

/* Only the console knows why a VMM could not start. */
static void add_last_words(vm *machine, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    if (!err || machine->exit_fd < 0 || !await_exit(machine, LAST_WORDS_WAIT_MS))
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

static int launch(vm *machine, const char *snapshot_id, pd_error *err)
{
    helper_request request = {.verb = HELPER_LAUNCH, .shape = machine->facts.shape};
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

static int mark_started(const vm *machine, pd_error *err)
{
    pd_autofree char *started = started_path(machine);
    if (mknodat(machine->rt->host_fd, started, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return pd_fail_errno(err, errno, "cannot record the VM's start");
    return 0;
}

static int boot(vm *machine, pd_error *err)
{
    if (pager_create(machine->rt->pager, vm_file(vm_id(machine), PART_MEMORY).text, NULL,
                     machine->facts.shape.memory_mib * PD_MIB, geteuid(), err) < 0 ||
        launch(machine, "", err) < 0)
        return -1;
    autolink vmm_link link = link_to(machine);
    return driver_of(machine)->boot(&link, err) < 0 ? -1 : mark_started(machine, err);
}

vm *vm_boot(runtime *rt, const char *id, int disk_fd, const vm_shape *shape, pd_error *err)
{
    /* Named like the disk of a VM that does not exist, so that runtime_adopt clears it away. */
    char nobody[PD_ID_SIZE];
    pd_random_id(nobody);
    file_id base = vm_file(nobody, PART_DISK);
    if (pager_import(rt->pager, base.text, disk_fd, err) < 0)
        return NULL;
    vm *machine = begin(rt, id, base, shape, err);
    pager_remove(rt->pager, base.text, NULL);
    return machine && boot(machine, err) < 0 ? abandon(machine, err) : machine;
}

static int open_file(const runtime *rt, file_id file, int *fd, pd_error *err)
{
    pd_autofree char *path = file_path(rt->host_dir, file);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot open %s", path) : 0;
}

static int restore(vm *machine, const char *snapshot_id, pd_error *err)
{
    pd_autoclose int state = -1;
    if (open_file(machine->rt, snapshot_file(snapshot_id, PART_STATE), &state, err) < 0 ||
        launch(machine, snapshot_id, err) < 0)
        return -1;
    autolink vmm_link link = link_to(machine);
    return driver_of(machine)->restore(&link, state, err) < 0 ? -1 : mark_started(machine, err);
}

vm *vm_restore(runtime *rt, const char *id, const char *snapshot_id, const vm_shape *shape,
               pd_error *err)
{
    if (check_id(snapshot_id, err) < 0)
        return NULL;
    vm *machine = begin(rt, id, snapshot_file(snapshot_id, PART_DISK), shape, err);
    return machine && restore(machine, snapshot_id, err) < 0 ? abandon(machine, err) : machine;
}

static int seal(const vm *machine, const char *snapshot_id, file_part part, pd_error *err)
{
    return pager_seal(machine->rt->pager, vm_file(vm_id(machine), part).text,
                      snapshot_file(snapshot_id, part).text, true, err);
}

int vm_save(vm *machine, const char *snapshot_id, pd_error *err)
{
    const runtime *rt = machine->rt;
    pd_autoclose int state = -1;
    autolink vmm_link link = link_to(machine);
    if (check_id(snapshot_id, err) < 0 || driver_of(machine)->save(&link, &state, err) < 0)
        return -1;
    struct stat status;
    if (fstat(state, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_STATE)
        return pd_fail(err, PD_INTERNAL, "the VMM's state is not a file of at most %d bytes",
                       MAX_STATE);
    if (seal(machine, snapshot_id, PART_DISK, err) < 0 ||
        seal(machine, snapshot_id, PART_MEMORY, err) < 0)
        return -1;
    return pager_import(rt->pager, snapshot_file(snapshot_id, PART_STATE).text, state, err);
}
