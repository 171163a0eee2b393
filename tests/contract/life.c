/* How VMs end, and what they outlive. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/confine/child.h"
#include "common/confine/uids.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/pager/client/client.h"
#include "tests/contract/guest.h"
#include "tests/contract/tests.h"

static bool exists(const char *path)
{
    struct stat status;
    become_root();
    bool found = lstat(path, &status) == 0;
    become_worker();
    return found;
}

static const char *uid_claim_of(const guest *one)
{
    const char *status = read_text(text_of("/proc/%d/status", vm_pid(one->machine)));
    return text_of(PD_UID_CLAIMS_DIR "/%lu", strtoul(strstr(status, "\nUid:") + 5, NULL, 10));
}

void test_delete_leaves_nothing(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest *stopped = guest_restore(&the_snapshot);
    guest *dead = guest_restore(&the_snapshot);
    pd_error err;
    assert_ok(vm_stop(stopped->machine, &err), &err);
    kill_and_await(vm_pid(dead->machine));
    assert_true(pd_child_has_ended(vm_exit_fd(dead->machine), 0));
    assert_false(pd_child_has_ended(vm_exit_fd(one->machine), 0));
    assert_int_equal(vm_continue(dead->machine, &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);

    const char *process = text_of("/proc/%d", vm_pid(one->machine));
    const char *claim = uid_claim_of(one);
    assert_true(exists(claim));
    guest_destroy(one);
    guest_destroy(stopped);
    guest_destroy(dead);
    assert_false(exists(process));
    assert_false(exists(claim));
    assert_no_vms();
}

static void assert_restore_fails(const char *id, const char *snapshot_id, vm_shape shape,
                                 pd_code code)
{
    pd_error err;
    assert_null(vm_restore(the_host.rt, id, snapshot_id, &shape, &err));
    if (err.code != code)
        fail_msg("%s: %s", pd_code_name(err.code), err.message);
}

void test_bad_input_leaves_nothing(void **state)
{
    (void)state;
    vm_shape shape = the_snapshot.shape;
    assert_restore_fails("a", "missing", shape, PD_NOT_FOUND);
    assert_restore_fails("a/b", the_snapshot.id, shape, PD_INVALID_ARGUMENT);
    assert_restore_fails("a", the_snapshot.id, (vm_shape){0, shape.memory_mib, shape.disk_mib},
                         PD_INVALID_ARGUMENT);
    assert_no_vms();

    /* A snapshot whose state is no VMM's. */
    pd_auto(pager_client) pager_client *pager =
        pager_client_new(text_of("%s/" HOST_PAGER_SOCKET, the_host.dir), SESSION_PATIENCE_MS);
    const uint64_t sizes[PART_COUNT] = {shape.disk_mib * PD_MIB, shape.memory_mib * PD_MIB, 4096,
                                        4096};
    pd_error err;
    for (int part = 0; part < PART_COUNT; part++) {
        assert_ok(pager_create(pager, "zeros", NULL, sizes[part], geteuid(), &err), &err);
        assert_ok(pager_seal(pager, "zeros", snapshot_file("bad", part).text, false, &err), &err);
        assert_ok(pager_remove(pager, "zeros", &err), &err);
    }
    assert_restore_fails("a", "bad", shape, PD_INTERNAL);
    assert_ok(runtime_remove_snapshot(the_host.rt, "bad", &err), &err);
    assert_ok(runtime_remove_snapshot(the_host.rt, "bad", &err), &err);
    assert_no_vms();

    guest *one = guest_restore(&the_snapshot);
    assert_restore_fails(vm_id(one->machine), the_snapshot.id, shape, PD_ALREADY_EXISTS);
    assert_string_equal(guest_shell(one, "echo unharmed"), "unharmed\n");
}

void test_adopts(void **state)
{
    (void)state;
    guest *running = guest_restore(&the_snapshot);
    guest *stopped = guest_restore(&the_snapshot);
    guest *dead = guest_restore(&the_snapshot);
    guest *half_made = guest_restore(&the_snapshot);
    pd_error err;
    guest_shell(running, "echo first >/dev/shm/name");
    guest_shell(stopped, "echo second >/dev/shm/name");
    assert_ok(vm_stop(stopped->machine, &err), &err);
    kill_and_await(vm_pid(dead->machine));
    guest_release(dead);
    assert_int_equal(
        unlink(text_of("%s/" HOST_STARTED_DIR "/%s", the_host.dir, vm_id(half_made->machine))), 0);
    guest_release(half_made);

    guests_hand_over((guest *[]){running, stopped}, 2);
    assert_ok(vm_continue(stopped->machine, &err), &err);
    guest_connect(running);
    guest_connect(stopped);
    assert_string_equal(guest_shell(running, "cat /dev/shm/name"), "first\n");
    assert_string_equal(guest_shell(stopped, "cat /dev/shm/name"), "second\n");
    guest_destroy(running);
    guest_destroy(stopped);
    assert_no_vms();
}

static void assert_disk_works(guest *one)
{
    assert_string_equal(
        guest_shell(one, "dd if=kept iflag=direct status=none; date >new; sync new"), "kept\n");
}

void test_outlives_pager_and_helper(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest_shell(one, "echo kept >kept; sync kept");
    kill_and_await(host_pager_pid());
    assert_disk_works(one);

    const int endings[] = {SIGTERM, SIGKILL};
    for (size_t i = 0; i < PD_COUNT(endings); i++) {
        pid_t pager = host_pager_pid();
        host_end_helper(endings[i]);
        assert_disk_works(one);
        host_start_helper(NULL);
        assert_int_equal(host_pager_pid(), pager);
        /* The mount survives this only if the new helper has taken its descriptor over. */
        kill_and_await(pager);
        assert_disk_works(one);
    }

    guest *later = guest_restore(&the_snapshot);
    assert_string_not_equal(uid_claim_of(later), uid_claim_of(one));
    guests_hand_over((guest *[]){one, later}, 2);
    guest_destroy(one);
    guest_destroy(later);
    assert_no_vms();
}

void test_is_lost_with_both_pager_and_helper(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    host_end_helper(SIGKILL);
    kill_and_await(host_pager_pid());
    host_start_helper(NULL);
    assert_true(pd_child_has_ended(vm_exit_fd(one->machine), SESSION_PATIENCE_MS));
    guest_destroy(one);
    assert_no_vms();
    assert_string_equal(guest_shell(guest_restore(&the_snapshot), "cat /dev/shm/from-the-template"),
                        "saved\n");
}

void test_teardown_after_a_crash(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    const char *claim = uid_claim_of(one);
    pd_autoclose int pager = -1;
    assert_true(cgroup_find_process(&the_host.groups, PAGER_CGROUP, &pager) > 0);
    host_end_helper(SIGKILL);

    for (int round = 0; round < 2; round++) {
        const char *output;
        if (host_run("paddock-host-helper", "teardown", NULL, "", &output) != 0)
            fail_msg("%s", output);
    }
    assert_true(pd_child_has_ended(vm_exit_fd(one->machine), SESSION_PATIENCE_MS));
    assert_true(pd_child_has_ended(pager, SESSION_PATIENCE_MS));
    assert_null(strstr(read_text("/proc/self/mountinfo"), the_host.dir));
    assert_false(exists(claim));
    for (int i = 0; i < CGROUP_COUNT; i++)
        assert_false(exists(the_host.groups.trees[i]));
    guest_release(one);

    host_start_helper(NULL);
    guests_hand_over(NULL, 0);
    assert_no_vms();
    guest_restore(&the_snapshot);
}
