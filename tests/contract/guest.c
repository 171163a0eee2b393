#include "tests/contract/guest.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "paddock/internal/v1/guest.methods.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/pager/client/client.h"

enum { MAX_GUESTS = 8, RETRY_MS = 100 };

snapshot the_snapshot = {.shape = {.vcpus = 1, .memory_mib = 256, .disk_mib = 2048}};
static guest guests[MAX_GUESTS];
static size_t guest_count;

guest *guest_of(vm *machine, const pd_error *err)
{
    if (!machine)
        fail_msg("%s", err->message);
    pd_assert(guest_count < MAX_GUESTS);
    guest *self = &guests[guest_count++];
    *self = (guest){machine};
    guest_connect(self);
    return self;
}

static void check(const guest *self, int result, const pd_error *err)
{
    if (result == 0)
        return;
    pd_autobuffer pd_buffer console = {0};
    vm_console_tail(self->machine, &console);
    fprintf(stderr, "The console ends:\n%s\n", pd_buffer_text(&console));
    pd_buffer_done(&console);
    fail_msg("%s", err->message);
}

void guest_connect(guest *self)
{
    int64_t deadline = pd_monotonic_ms() + SESSION_PATIENCE_MS;
    pd_error err;
    int fd, result;
    while ((result = vm_connect(self->machine, &fd, &err)) < 0 && err.code == PD_UNAVAILABLE &&
           pd_monotonic_ms() < deadline)
        pd_sleep_ms(RETRY_MS);
    check(self, result, &err);
    if (self->agent)
        result = session_attach(self->agent, fd, &err);
    else
        result = (self->agent = session_new(fd, &err)) ? 0 : -1;
    check(self, result, &err);
}

int guest_ping(guest *self, int64_t timeout_ms, pd_error *err)
{
    Paddock__Internal__V1__PingRequest ping = PADDOCK__INTERNAL__V1__PING_REQUEST__INIT;
    return session_perform(self->agent, &(session_call){&pd_method_ping, &ping.base, timeout_ms},
                           err);
}

void snapshot_make(snapshot *origin)
{
    const char *path = text_of("%s/templates/base/disk.raw", the_host.settings.images_dir);
    become_root();
    pd_autoclose int disk = open(path, O_RDONLY | O_CLOEXEC);
    become_worker();
    if (disk < 0)
        fail_msg("cannot open %s", path);
    char id[PD_ID_SIZE];
    pd_random_id(id);
    pd_random_id(origin->id);
    pd_error err;
    guest *self = guest_of(vm_boot(the_host.rt, id, disk, &origin->shape, &err), &err);
    check(self, guest_ping(self, 0, &err), &err);
    guest_shell(self, "echo saved >/dev/shm/from-the-template");
    session_free(pd_take(self->agent));
    check(self, vm_save(self->machine, origin->id, &err), &err);
    guest_destroy(self);
}

static guest *activated(vm *machine, const snapshot *origin, pd_error *err)
{
    guest *self = guest_of(machine, err);
    self->shape = origin->shape;
    check(self, session_activate(self->agent, "guest", "root", "/root", err), err);
    return self;
}

guest *guest_restore(const snapshot *origin)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    pd_error err;
    return activated(vm_restore(the_host.rt, id, origin->id, &origin->shape, &err), origin, &err);
}

guest *guest_boot(const snapshot *origin)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    pd_error err;
    vm *machine = vm_boot_snapshot(the_host.rt, id, origin->id, &origin->shape, &err);
    return activated(machine, origin, &err);
}

snapshot guest_capture(guest *self, const capture_options *options)
{
    snapshot taken = {.shape = self->shape};
    pd_random_id(taken.id);
    bool cuts = vm_capture_cuts_stream(self->machine);
    if (cuts)
        session_detach(self->agent);
    int64_t stall_us = 0;
    pd_error err;
    check(self, vm_capture(self->machine, taken.id, options, &stall_us, &err), &err);
    assert_true(stall_us > 0);
    if (cuts && !options->hold)
        guest_connect(self);
    return taken;
}

void guest_go_on(guest *self)
{
    pd_error err;
    session_detach(self->agent);
    check(self, vm_continue(self->machine, &err), &err);
    guest_connect(self);
}

void guests_hand_over(guest *const *expected, size_t count)
{
    const char *ids[2];
    pd_assert(count <= PD_COUNT(ids));
    for (size_t i = 0; i < count; i++) {
        ids[i] = text_of("%s", vm_id(expected[i]->machine));
        guest_release(expected[i]);
    }
    host_rejoin();
    pd_error err;
    pd_autofree vm **found = runtime_adopt(the_host.rt, &err);
    assert_ok(found ? 0 : -1, &err);
    size_t total = 0;
    for (; found[total]; total++)
        for (size_t i = 0; i < count; i++)
            if (strcmp(ids[i], vm_id(found[total])) == 0)
                expected[i]->machine = found[total];
    assert_int_equal(total, count);
    for (size_t i = 0; i < count; i++)
        assert_non_null(expected[i]->machine);
}

void guest_release(guest *self)
{
    volume_relay_free(pd_take(self->volumes));
    session_free(pd_take(self->agent));
    vm_release(pd_take(self->machine));
}

void guest_destroy(guest *self)
{
    volume_relay_free(pd_take(self->volumes));
    session_free(pd_take(self->agent));
    pd_error err;
    assert_ok(vm_destroy(pd_take(self->machine), &err), &err);
}

int guests_destroy_all(void **state)
{
    (void)state;
    become_worker();
    while (guest_count)
        guest_destroy(&guests[--guest_count]);
    return 0;
}

egress_sockets *guest_open_egress(guest *self)
{
    pd_error err;
    egress_sockets *sockets = egress_sockets_open(the_host.rt, vm_id(self->machine), &err);
    check(self, sockets ? 0 : -1, &err);
    return sockets;
}

void guest_install_trust(guest *self, const trust_kit *kit)
{
    pd_error err;
    session_call call = {&pd_method_install_trust, &kit->base};
    check(self, session_perform(self->agent, &call, &err), &err);
}

void guest_need(guest *self, const char *programs)
{
    const char *missing = guest_shell(
        self, text_of("for name in %s; do type -P $name >/dev/null || echo -n \" $name\"; done",
                      programs));
    if (missing[0]) {
        print_message("skipped: this image lacks%s\n", missing);
        skip();
    }
}

const char *guest_shell(guest *self, const char *script)
{
    command_result result;
    pd_error err;
    check(
        self,
        session_run(self->agent, (const char *[]){"/bin/bash", "-ec", script, NULL}, &result, &err),
        &err);
    if (result.exit_code != 0)
        fail_msg("'%s' exited with %d: %s", script, result.exit_code, result.output);
    return text_of("%s", result.output);
}

static void assert_no_vm_files(void)
{
    pd_auto(pager_client) pager_client *pager =
        pager_client_new(text_of("%s/" HOST_PAGER_SOCKET, the_host.dir), SESSION_PATIENCE_MS);
    pd_autofree pager_entry *files = NULL;
    size_t count;
    pd_error err;
    assert_ok(pager_list(pager, &files, &count, &err), &err);
    for (size_t i = 0; i < count; i++)
        if (pd_text_after(files[i].id, VM_FILE_PREFIX))
            fail_msg("the file %s is left", files[i].id);
}

void assert_no_vms(void)
{
    const char *vms = text_of("%s/" HOST_VMS_DIR, the_host.dir);
    assert_string_equal(list_folder(vms), "");
    assert_string_equal(list_folder(text_of("%s/" HOST_STARTED_DIR, the_host.dir)), "");
    assert_null(strstr(read_text("/proc/self/mountinfo"), vms));
    /* Of the names in a cgroup, only a VM's has no dot, hyphen or underscore, but for "tasks". */
    for (int i = 0; i < CGROUP_COUNT; i++) {
        char *names = text_of("%s", list_folder(the_host.groups.trees[i]));
        for (const char *name; (name = strsep(&names, " "));)
            if (id_is_valid(name) && strcmp(name, "tasks") != 0)
                fail_msg("the cgroup %s is left", name);
    }
    assert_no_vm_files();
}
