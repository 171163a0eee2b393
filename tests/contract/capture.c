/* Snapshots of running VMs. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/message/message.h"
#include "paddock/v1/processes.methods.h"
#include "services/host-worker/runtime/internal.h"
#include "services/host-worker/runtime/memory.h"
#include "tests/contract/guest.h"
#include "tests/contract/tests.h"

/* Keeps direct reads and writes in flight, and notes in `torn` any that goes wrong. */
#define START_CHURN                                                                                \
    "head -c 256K /dev/urandom >source; sum=$(md5sum <source); sync source; "                      \
    "while :; do dd if=source of=copy bs=64K iflag=direct oflag=direct status=none; "              \
    "[ \"$(dd if=copy bs=64K iflag=direct status=none | md5sum)\" = \"$sum\" ] || echo >>torn; "   \
    "echo >/dev/shm/churning; done </dev/null &>/dev/null &"
#define CHECK_CHURN                                                                                \
    "rm -f /dev/shm/churning; until [ -e /dev/shm/churning ]; do sleep 0.1; done; [ ! -e torn ]"
#define KEEP_FREE_PAGES "cd /sys/bus/virtio/drivers/virtio_balloon && echo virtio[0-9]* >unbind"
#define CHANGE "head -c 300K /dev/urandom | tee -a /dev/shm/kept >>kept; sync kept"
#define SUMS "md5sum /dev/shm/kept; dd if=kept bs=1M iflag=direct status=none | md5sum"

static const capture_options running = {0}, held = {.hold = true};

static uint64_t changed_bytes(const snapshot *taken, const snapshot *since, file_part part)
{
    pd_autobuffer pd_buffer extents = {0};
    pd_error err;
    assert_ok(pager_changes(runtime_pager(the_host.rt), snapshot_file(taken->id, part).text,
                            snapshot_file(since->id, part).text, &extents, &err),
              &err);
    return extents_total(&extents);
}

/* Takes a snapshot, and holds each page of it against the stopped VM's own. A free page may
 * differ, so this is for a guest that has run KEEP_FREE_PAGES before its first capture. */
static snapshot capture_exactly(guest *one)
{
    snapshot taken = guest_capture(one, &held);
    pd_error err;
    pd_auto(vm_memory) vm_memory *memory = vm_memory_open(one->machine, &err);
    assert_ok(memory ? vm_memory_track(memory, true, &err) : -1, &err);
    pd_autoclose int image = -1;
    assert_ok(runtime_open_part(the_host.rt, taken.id, PART_MEMORY, &image, &err), &err);
    static uint8_t live[PD_MIB], saved[PD_MIB];
    for (uint64_t at = 0; at < taken.shape.memory_mib * PD_MIB; at += PD_MIB) {
        assert_ok(vm_memory_read(memory, (pager_extent){at, PD_MIB}, live, &err), &err);
        assert_int_equal(pread(image, saved, PD_MIB, (off_t)at), PD_MIB);
        if (memcmp(live, saved, PD_MIB) != 0)
            fail_msg("the snapshot differs from the VM in MiB %ju", (uintmax_t)(at / PD_MIB));
    }
    guest_go_on(one);
    return taken;
}

static void forget(const snapshot *taken)
{
    pd_error err;
    assert_ok(runtime_remove_snapshot(the_host.rt, taken->id, &err), &err);
}

void test_capture_generations(void **state)
{
    (void)state;
    guest *parent = guest_restore(&the_snapshot);
    guest_shell(parent, KEEP_FREE_PAGES);
    guest_shell(parent, START_CHURN);
    for (int generation = 0; generation < 3; generation++) {
        guest_shell(parent, CHANGE);
        snapshot earlier = guest_capture(parent, &running);
        forget(&earlier);
        const char *sums = guest_shell(parent, CHANGE "; " SUMS);
        snapshot taken =
            generation == 0 ? capture_exactly(parent) : guest_capture(parent, &running);
        guest_shell(parent, CHANGE "; " CHECK_CHURN);
        guest_destroy(parent);

        parent = guest_restore(&taken);
        forget(&taken);
        assert_string_equal(guest_shell(parent, SUMS), sums);
        guest_shell(parent, CHECK_CHURN);
    }
}

/* How much memory the second of two snapshots has, when the guest wrote before the first. */
static uint64_t second_capture_bytes(guest *one, unsigned written_mib)
{
    guest_shell(one, KEEP_FREE_PAGES);
    const char *sum = guest_shell(
        one,
        text_of("cd /dev/shm; yes text | head -c %uM >big; tail -c 5M big | md5sum", written_mib));
    snapshot first = guest_capture(one, &running);
    assert_true(changed_bytes(&first, &the_snapshot, PART_MEMORY) >= written_mib * PD_MIB);
    guest_shell(one, "echo later >/dev/shm/small");
    snapshot second = capture_exactly(one);
    assert_int_equal(changed_bytes(&second, &the_snapshot, PART_MODULES), 0);
    assert_string_equal(
        guest_shell(guest_restore(&second), "cd /dev/shm; tail -c 5M big | md5sum; cat small"),
        text_of("%slater\n", sum));
    return changed_bytes(&second, &first, PART_MEMORY);
}

/* More than is copied in one stop. */
enum { BIG_MIB = 72 };

void test_capture_costs_what_changed(void **state)
{
    (void)state;
    pd_vmm_findings findings;
    pd_vmm_probe(NULL, &findings);
    if (findings.tracking_problem[0] && !host_runs_firecracker()) {
        print_message("skipped: %s\n", findings.tracking_problem);
        skip();
    }
    assert_in_range(second_capture_bytes(guest_restore(&the_snapshot), BIG_MIB), 1, 24 * PD_MIB);
}

void test_capture_without_write_protection(void **state)
{
    (void)state;
    if (host_runs_firecracker()) {
        print_message("skipped: Firecracker has KVM track its pages\n");
        skip();
    }
    host_restart_helper((const char *[]){"--runtime-write-protection", "false", NULL});
    guest *one = guest_restore(&the_snapshot);
    host_end_helper(SIGTERM);
    host_start_helper(NULL);
    assert_true(second_capture_bytes(one, BIG_MIB) >= BIG_MIB * PD_MIB);
}

static uint64_t touched_bytes(guest *one)
{
    pd_autobuffer pd_buffer touched = {0};
    pd_error err;
    assert_ok(vm_touched_memory(one->machine, &touched, &err), &err);
    return extents_total(&touched);
}

void test_freed_memory_returns_and_is_captured_once_reused(void **state)
{
    (void)state;
    if (host_runs_firecracker()) {
        print_message("skipped: Firecracker's guests report no free pages\n");
        skip();
    }
    enum { PATIENCE_MS = 120000, POLL_MS = 100 };
    guest *one = guest_restore(&the_snapshot);
    guest_shell(one, text_of("yes first | head -c %dM >/dev/shm/big", BIG_MIB));
    uint64_t filled = touched_bytes(one);
    guest_shell(one, "rm /dev/shm/big");
    for (int64_t deadline = pd_monotonic_ms() + PATIENCE_MS;
         touched_bytes(one) > filled - BIG_MIB * PD_MIB / 2; pd_sleep_ms(POLL_MS))
        assert_true(pd_monotonic_ms() < deadline);

    /* From now on the pages are write-protected, also as they are dropped. */
    guest_shell(one, "yes second | head -c 24M >/dev/shm/big");
    guest_capture(one, &running);
    const char *sum = guest_shell(
        one, "cd /dev/shm; rm big; sleep 3; yes third | head -c 24M | tee big | md5sum");
    snapshot taken = guest_capture(one, &running);
    assert_string_equal(guest_shell(guest_restore(&taken), "md5sum </dev/shm/big"), sum);
}

typedef struct listener {
    guest *source;
    pd_buffer heard;
} listener;

static void capture_on_output(void *user, const void *response)
{
    listener *self = user;
    const Paddock__V1__ProcessEvent *event =
        ((const Paddock__V1__StartProcessResponse *)response)->event;
    if (event->kind_case != PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA)
        return;
    if (self->heard.length == 0)
        guest_capture(self->source, &running);
    pd_buffer_append(&self->heard, event->stdout_data.data, event->stdout_data.len);
}

void test_capture_keeps_streams(void **state)
{
    (void)state;
    enum { LINES = 200000 }; /* more than the channel lets the guest send unread */
    ProtobufCBinaryData argv[] = {pd_bytes_of("seq"), pd_bytes_of(text_of("%d", LINES))};
    Paddock__V1__Command command = PADDOCK__V1__COMMAND__INIT;
    command.argv = argv;
    command.n_argv = PD_COUNT(argv);
    Paddock__V1__StartProcessRequest request = PADDOCK__V1__START_PROCESS_REQUEST__INIT;
    request.command = &command;
    listener self = {guest_restore(&the_snapshot)};
    session_call call = {&pd_method_start_process, &request.base, .received = capture_on_output,
                         .user = &self};
    pd_error err;
    assert_ok(session_perform(self.source->agent, &call, &err), &err);

    pd_autobuffer pd_buffer expected = {0};
    for (int line = 1; line <= LINES; line++)
        pd_buffer_printf(&expected, "%d\n", line);
    assert_int_equal(self.heard.length, expected.length);
    assert_true(memcmp(self.heard.data, expected.data, expected.length) == 0);
    pd_buffer_done(&self.heard);
}

void test_capture_holds_or_fails_cleanly(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    snapshot taken = guest_capture(one, &held);
    pd_error err;
    assert_int_equal(guest_ping(one, 500, &err), -1);
    assert_int_equal(err.code, PD_DEADLINE_EXCEEDED);
    guest_go_on(one);

    guest_shell(one, "echo later >/dev/shm/from-the-template");
    int64_t stall_us;
    session_detach(one->agent);
    assert_int_equal(vm_capture(one->machine, taken.id, &held, &stall_us, &err), -1);
    assert_int_equal(err.code, PD_ALREADY_EXISTS);
    guest_connect(one);
    const char *read = "cat /dev/shm/from-the-template";
    assert_string_equal(guest_shell(one, read), "later\n");
    assert_string_equal(guest_shell(guest_restore(&taken), read), "saved\n");
    capture_exactly(one);
}

static void die_while_capturing(guest *one, int64_t after_ms)
{
    session_detach(one->agent);
    pid_t worker = fork();
    assert_true(worker >= 0);
    while (worker == 0) {
        char id[PD_ID_SIZE];
        int64_t stall_us;
        pd_random_id(id);
        if (vm_capture(one->machine, id, &running, &stall_us, NULL) < 0)
            _exit(1);
    }
    pd_sleep_ms(after_ms);
    kill(worker, SIGKILL);
    int status;
    assert_int_equal(waitpid(worker, &status, 0), worker);
    assert_true(WIFSIGNALED(status));
    guest_go_on(one);
}

/* The worst moment for QEMU: a scan has reported pages that nobody has copied. */
static void die_after_a_scan(guest *one)
{
    pd_error err;
    pd_autobuffer pd_buffer lost = {0};
    bool continuing = vm_unmark(one->machine, MARK_TRACKED);
    pd_auto(vm_memory) vm_memory *memory = vm_memory_open(one->machine, &err);
    assert_ok(memory ? vm_memory_track(memory, continuing, &err) : -1, &err);
    assert_ok(vm_stop(one->machine, &err), &err);
    assert_ok(vm_memory_take(memory, &lost, &err), &err);
    assert_true(lost.length > 0);
    guest_go_on(one);
}

void test_capture_after_a_death(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest_shell(one, CHANGE);
    guest_capture(one, &running);
    uint64_t seed = 4;
    for (int round = 0; round < 3; round++) {
        guest_shell(one, CHANGE);
        die_while_capturing(one, (int64_t)(next_random(&seed) % 300));
    }
    guest_shell(one, CHANGE);
    if (!host_runs_firecracker())
        die_after_a_scan(one);
    snapshot before = capture_exactly(one);
    /* It must not fall back on copying pages that the guest never wrote. */
    assert_true(changed_bytes(&before, &the_snapshot, PART_MEMORY) < 64 * PD_MIB);

    const char *sums = guest_shell(one, CHANGE "; " SUMS);
    guests_hand_over(&one, 1);
    guest_connect(one);
    snapshot after = guest_capture(one, &running);
    assert_string_equal(guest_shell(guest_restore(&after), SUMS), sums);
}

void test_capture_disk_and_boot_it(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest_shell(one, "echo on the disk >kept; sync");
    snapshot disk = guest_capture(one, &(capture_options){.disk_only = true});
    guest_shell(one, "echo too late >kept; sync");
    guest_destroy(one);
    pd_error err;
    int fd;
    assert_int_equal(runtime_open_part(the_host.rt, disk.id, PART_MEMORY, &fd, &err), -1);
    assert_int_equal(err.code, PD_NOT_FOUND);

    disk.shape.memory_mib += 64;
    disk.shape.disk_mib += 1024;
    guest *booted = guest_boot(&disk);
    const char *look =
        "cat /root/kept /sys/block/vda/size; ls /dev/shm; ls /lib/modules/*/modules.dep | wc -l";
    assert_string_equal(guest_shell(booted, look),
                        text_of("on the disk\n%u\n1\n", disk.shape.disk_mib * 2048));
    guest_shell(booted, ": >/dev/shm/first");
    guest_capture(booted, &running);
    const char *seen = guest_shell(booted, text_of(": >/dev/shm/second; %s", look));
    snapshot whole = guest_capture(booted, &running);
    assert_string_equal(guest_shell(guest_restore(&whole), look), seen);
}
