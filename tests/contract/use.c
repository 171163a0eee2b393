/* What a VM does for its user. */
#include <stdlib.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"
#include "tests/contract/guest.h"
#include "tests/contract/tests.h"

void test_runs_a_command(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    command_result result;
    pd_error err;
    const char *argv[] = {"sh", "-c", "uname -r; cat /dev/shm/from-the-template; exit 7", NULL};
    assert_ok(session_run(one->agent, argv, &result, &err), &err);
    assert_int_equal(result.exit_code, 7);
    const char *release = read_text(text_of("%s/kernel-release", the_host.settings.images_dir));
    assert_string_equal(result.output, text_of("%ssaved\n", release));
}

static void collect(void *user, const void *response)
{
    const Paddock__V1__ReadFileResponse *part = response;
    pd_buffer_append(user, part->data.data, part->data.len);
}

void test_moves_a_file(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    size_t size = 2 * PD_MIB + 17;
    uint8_t *content = pd_arena_alloc(&the_host.arena, size);
    pd_random_bytes(content, size);
    pd_error err;

    Paddock__V1__WriteFileRequest__Target target = PADDOCK__V1__WRITE_FILE_REQUEST__TARGET__INIT;
    target.path = pd_bytes_of("/root/in");
    Paddock__V1__WriteFileRequest write = PADDOCK__V1__WRITE_FILE_REQUEST__INIT;
    write.target = &target;
    write.data = (ProtobufCBinaryData){size, content};
    write.last = true;
    assert_ok(
        session_perform(one->agent, &(session_call){&pd_method_write_file, &write.base}, &err),
        &err);

    /* So that the bytes come back from the disk, and not from the guest's cache. */
    guest_shell(one, "sync in; dd if=in of=out bs=1M iflag=direct");

    pd_autobuffer pd_buffer returned = {0};
    Paddock__V1__ReadFileRequest read = PADDOCK__V1__READ_FILE_REQUEST__INIT;
    read.path = pd_bytes_of("/root/out");
    session_call call = {&pd_method_read_file, &read.base, .received = collect, .user = &returned};
    assert_ok(session_perform(one->agent, &call, &err), &err);
    assert_int_equal(returned.length, size);
    assert_true(memcmp(returned.data, content, size) == 0);
}

void test_has_its_devices(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    assert_string_equal(
        guest_shell(one, "cd /sys/block; cat vda/{size,ro,queue/write_cache} vdb/ro"),
        text_of("%u\n0\nwrite back\n1\n", the_snapshot.shape.disk_mib * 2048));
    assert_string_equal(guest_shell(one, "cat /sys/class/net/eth0/address"),
                        MACHINE_GUEST_MAC "\n");
    /* Without a timer that it can set freely, the kernel ticks even when it is idle. */
    guest_shell(one, "[[ $(</proc/timer_list) =~ hres_active\\ *:\\ 1 ]]");
    const char *balloon = "0x0005";
    assert_contains(guest_shell(one, "cat /sys/bus/virtio/devices/*/device"), balloon);
    if (!host_runs_firecracker()) /* whose disks cannot discard */
        assert_string_not_equal(guest_shell(one, "cat /sys/block/vda/queue/discard_max_bytes"),
                                "0\n");
}

void test_clones_are_apart(void **state)
{
    (void)state;
    const char *write = "echo $0 >/dev/shm/from-the-template; echo $0 >/etc/debian_version; sync";
    const char *read = "cat /dev/shm/from-the-template; dd if=/etc/debian_version iflag=direct "
                       "status=none";
    const char *random = "od -An -N16 -tx8 /dev/urandom";
    guest *first = guest_restore(&the_snapshot);
    guest *second = guest_restore(&the_snapshot);
    assert_string_not_equal(guest_shell(first, random), guest_shell(second, random));

    const char *untouched = guest_shell(second, read);
    guest_shell(first, write);
    assert_string_equal(guest_shell(first, read), "/bin/bash\n/bin/bash\n");
    assert_string_equal(guest_shell(second, read), untouched);
    guest_destroy(first);
    assert_string_equal(guest_shell(guest_restore(&the_snapshot), read), untouched);
}

void test_stops_and_continues(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    pd_error err;
    for (int round = 0; round < 2; round++) {
        assert_ok(vm_stop(one->machine, &err), &err);
        assert_ok(vm_stop(one->machine, &err), &err);
        assert_int_equal(guest_ping(one, 500, &err), -1);
        assert_int_equal(err.code, PD_DEADLINE_EXCEEDED);
        assert_ok(vm_continue(one->machine, &err), &err);
        assert_ok(vm_continue(one->machine, &err), &err);
        assert_string_equal(guest_shell(one, "echo awake"), "awake\n");
    }
}

void test_large_shape(void **state)
{
    (void)state;
    snapshot large = {.shape = {.vcpus = 2, .memory_mib = 4608, .disk_mib = 20480}};
    snapshot_make(&large);
    guest *one = guest_restore(&large);
    pd_error err;
    assert_ok(runtime_remove_snapshot(the_host.rt, large.id, &err), &err);

    assert_string_equal(guest_shell(one, "nproc; taskset -c 1 cat /dev/shm/from-the-template"),
                        "2\nsaved\n");
    const char *total = guest_shell(one, "read -r _ kib _ </proc/meminfo; echo $kib");
    assert_in_range(strtoul(total, NULL, 10), 4 << 20, large.shape.memory_mib << 10);
}

/* Returns its exit code. */
static int ask_floor(const char *orders, const char **output)
{
    const char *memory = text_of("%u", the_snapshot.shape.memory_mib);
    const char *flags[] = {"--snapshot", the_snapshot.id, "--memory", memory, "--user",
                           "root",       "--workdir",     "/root",    NULL};
    return host_run("paddock-floor", NULL, flags, orders, output);
}

#define START(count) "{\"do\":\"start\",\"count\":" #count ",\"atOnce\":" #count "}\n"
#define SHELL(line) "{\"do\":\"run\",\"argv\":[\"sh\",\"-c\",\"" line "\"]}\n"
#define TRANSFER(way) "{\"do\":\"" way "\",\"path\":\"moved\",\"bytes\":200000}\n"
#define END "{\"do\":\"end\"}\n"

void test_floor_restores_the_same_snapshot(void **state)
{
    (void)state;
    /* The last VM fails this if it sees the disk of the first. */
#define CHANGE SHELL("grep -q saved /dev/shm/from-the-template && mkdir new && sync && echo made")
    const char *output;
    int code = ask_floor(START(1) CHANGE TRANSFER("write") TRANSFER("read") SHELL("wc -c moved")
                             END START(2) CHANGE SHELL("exit 9"),
                         &output);
    assert_contains(output, "\"output\":\"200000 moved\\n\"");
    assert_contains(strrchr(output, '{'), "\"output\":\"made\\n\"");
    assert_contains(output, "sh ended with status 9");
    assert_int_equal(code, 1);
}

void test_floor_times_a_full_save(void **state)
{
    (void)state;
    const char *output;
    int code = ask_floor(START(1) "{\"do\":\"save\"}\n{\"do\":\"save\"}\n", &output);
    assert_int_equal(code, 0);
    const char *bytes = pd_text_after(strrchr(output, '{'), "{\"bytes\":");
    assert_non_null(bytes);
    assert_in_range(strtoul(bytes, NULL, 10), 16 * PD_MIB,
                    (the_snapshot.shape.memory_mib + 1) * PD_MIB);
}
