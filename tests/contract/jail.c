/* What holds a VM in, as the host's kernel reports it. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "services/host-worker/launch/layout.h"
#include "tests/contract/guest.h"
#include "tests/contract/tests.h"

enum { PORT = 4000, TRANSFER_MIB = 4, LEAST_TRANSFER_MS = 2500 };

/* The rest of the line that starts with `name`, without the blanks in front. */
static const char *field(const char *text, const char *name)
{
    const char *line = strstr(text, text_of("\n%s", name));
    assert_non_null(line);
    const char *value = line + 1 + strlen(name);
    value += strspn(value, "\t ");
    return text_of("%.*s", (int)strcspn(value, "\n"), value);
}

static unsigned long number(const char *text)
{
    return strtoul(text, NULL, 10);
}

/* Returns the uid. */
static unsigned long assert_unprivileged(const char *status)
{
    unsigned long uid = number(field(status, "Uid:"));
    assert_int_not_equal(uid, 0);
    assert_string_equal(field(status, "Uid:"), text_of("%lu\t%lu\t%lu\t%lu", uid, uid, uid, uid));
    assert_int_not_equal(number(field(status, "Gid:")), 0);
    assert_string_equal(field(status, "Groups:"), "");
    const char *const sets[] = {"CapInh:", "CapPrm:", "CapEff:", "CapAmb:"};
    for (size_t i = 0; i < PD_COUNT(sets); i++)
        assert_string_equal(field(status, sets[i]), "0000000000000000");
    assert_string_equal(field(status, "NoNewPrivs:"), "1");
    assert_string_equal(field(status, "Seccomp:"), "2");
    return uid;
}

static unsigned long assert_threads_unprivileged(pid_t pid)
{
    unsigned long uid = assert_unprivileged(read_text(text_of("/proc/%d/status", pid)));
    char *threads = text_of("%s", list_folder(text_of("/proc/%d/task", pid)));
    for (const char *thread; *(thread = strsep(&threads, " "));) {
        pd_autobuffer pd_buffer status = {0};
        const char *path = text_of("/proc/%d/task/%s/status", pid, thread);
        if (pd_file_read(AT_FDCWD, path, PD_MIB, &status, NULL) == 0) /* or it has just ended */
            assert_int_equal(assert_unprivileged(pd_buffer_text(&status)), uid);
    }
    return uid;
}

static ino_t namespace_of(pid_t pid, const char *kind)
{
    struct stat status;
    become_root();
    assert_int_equal(stat(text_of("/proc/%d/ns/%s", pid, kind), &status), 0);
    become_worker();
    return status.st_ino;
}

static void assert_own_namespaces(pid_t pid, pid_t neighbour)
{
    const char *const kinds[] = {"mnt", "pid", "net", "ipc", "uts"};
    for (size_t i = 0; i < PD_COUNT(kinds); i++) {
        assert_int_not_equal(namespace_of(pid, kinds[i]), namespace_of(getpid(), kinds[i]));
        assert_int_not_equal(namespace_of(pid, kinds[i]), namespace_of(neighbour, kinds[i]));
    }
    /* One route ends in the namespace itself, and the other is to the guest. */
    const char *routes = strchr(read_text(text_of("/proc/%d/net/route", pid)), '\n') + 1;
    assert_non_null(pd_text_after(routes, "lo\t00000000\t00000000\t"));
    routes = strchr(routes, '\n') + 1;
    assert_non_null(pd_text_after(routes, MACHINE_TAP "\t0000FEA9\t00000000\t"));
    assert_string_equal(strchr(routes, '\n'), "\n");
}

static void assert_bare_root(pid_t pid)
{
    const char *root = text_of("/proc/%d/root", pid);
    const char *names = text_of(" %s", list_folder(root));
    const char *const absent[] = {" bin ", " etc ", " home ", " proc ", " sys ", " usr ", " var "};
    for (size_t i = 0; i < PD_COUNT(absent); i++)
        if (strstr(names, absent[i]))
            fail_msg("the VMM's root holds%s", names);
    if (!pd_text_after(runtime_describe(the_host.rt)->name, "qemu"))
        return;
    struct statvfs file_system;
    become_root();
    assert_int_equal(statvfs(root, &file_system), 0);
    become_worker();
    assert_true(file_system.f_flag & ST_RDONLY);
    assert_string_equal(field(read_text(text_of("/proc/%d/status", pid)), "CapBnd:"),
                        "0000000000000000");
}

/* Through the group that /proc names, and not the one that the helper meant. */
static unsigned long limit_of(pid_t pid, const char *controller, const char *v2_file,
                              const char *v1_file)
{
    bool unified = the_host.groups.unified;
    char *lines = text_of("%s", read_text(text_of("/proc/%d/cgroup", pid)));
    for (char *line; *(line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        const char *controllers = text_of(",%s,", strsep(&line, ":"));
        if (unified && strcmp(controllers, ",,") == 0)
            return number(read_text(text_of("/sys/fs/cgroup%s/%s", line, v2_file)));
        if (strstr(controllers, text_of(",%s,", controller)))
            return number(read_text(text_of("/sys/fs/cgroup/%s%s/%s", controller, line, v1_file)));
    }
    return 0;
}

static void assert_limited(pid_t pid)
{
    assert_int_equal(limit_of(pid, "cpu", "cpu.max", "cpu.cfs_quota_us"), 150000);
    assert_int_equal(limit_of(pid, "memory", "memory.max", "memory.limit_in_bytes"), 514 * PD_MIB);
    assert_int_equal(limit_of(pid, "pids", "pids.max", "pids.max"), 97);
    const char *limits = read_text(text_of("/proc/%d/limits", pid));
    assert_non_null(pd_text_after(field(limits, "Max core file size"), "0 "));
    assert_in_range(number(field(limits, "Max open files")), 1, 2048);
}

void test_vmm_is_confined(void **state)
{
    (void)state;
    pid_t pids[] = {vm_pid(guest_restore(&the_snapshot)->machine),
                    vm_pid(guest_restore(&the_snapshot)->machine)};
    unsigned long uids[2];
    for (size_t i = 0; i < 2; i++) {
        uids[i] = assert_threads_unprivileged(pids[i]);
        assert_int_not_equal(uids[i], the_host.worker_uid);
        assert_int_not_equal(uids[i], the_host.pager_uid);
        assert_own_namespaces(pids[i], pids[1 - i]);
        assert_bare_root(pids[i]);
        assert_limited(pids[i]);
    }
    assert_int_not_equal(uids[0], uids[1]);
}

void test_pager_is_confined(void **state)
{
    (void)state;
    assert_int_equal(assert_threads_unprivileged(host_pager_pid()), the_host.pager_uid);
}

void test_helper_serves_only_the_worker(void **state)
{
    (void)state;
    const uid_t others[] = {0, the_host.pager_uid};
    for (size_t i = 0; i < PD_COUNT(others); i++) {
        pd_error err;
        become_root();
        assert_int_equal(seteuid(others[i]), 0);
        assert_null(runtime_open(the_host.dir, SESSION_PATIENCE_MS, &err));
        become_worker();
        assert_int_equal(err.code, PD_PERMISSION_DENIED);
    }
    const char *output;
    assert_int_equal(host_run("paddock-host-helper", NULL, NULL, "", &output), 1);
    assert_contains(output, text_of("another host helper (pid %d)", the_host.helper));
}

static void assert_helper_refuses(const char *flag, const char *value, const char *complaint)
{
    const char *elsewhere = text_of("%s/elsewhere", the_host.base_dir);
    const char *flags[] = {"--host-dir", elsewhere, flag, value, NULL};
    const char *output;
    assert_int_equal(host_run("paddock-host-helper", NULL, flags, "", &output), 1);
    assert_contains(output, complaint);
    assert_int_equal(access(elsewhere, F_OK), -1);
}

void test_helper_says_what_it_lacks(void **state)
{
    (void)state;
    assert_helper_refuses("--images-dir", "/nonexistent", "deploy/images/build.sh");
    assert_helper_refuses("--images-dir", the_host.base_dir, MACHINE_KERNEL);
    assert_helper_refuses("--worker-user", "root", "must not be root");
    assert_helper_refuses("--pager-user", "no-such-user", "useradd");
}

void test_console_is_bounded(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    /* More than a FIFO holds, so it ends only if the helper makes room. */
    guest_shell(one, "{ printf %070000d 0; echo last words; } >/dev/ttyS0");
    const char *path =
        text_of("%s/" HOST_VMS_DIR "/%s/" VM_CONSOLE, the_host.dir, vm_id(one->machine));
    pd_autoclose int console = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int64_t deadline = pd_monotonic_ms() + SESSION_PATIENCE_MS;
    for (int held = INT32_MAX; held > VM_CONSOLE_TAIL; pd_sleep_ms(50)) {
        assert_int_equal(ioctl(console, FIONREAD, &held), 0);
        assert_true(pd_monotonic_ms() < deadline);
    }

    kill_and_await(vm_pid(one->machine));
    for (int round = 0; round < 2; round++) {
        pd_autobuffer pd_buffer tail = {0};
        vm_console_tail(one->machine, &tail);
        assert_int_equal(tail.length, VM_CONSOLE_TAIL);
        assert_contains(pd_buffer_text(&tail), "000last words");
    }
}

/* Sends to the first caller, and tells the second how much it took from it. */
static void *serve_transfers(void *listener)
{
    size_t size = TRANSFER_MIB * PD_MIB;
    pd_autofree char *bytes = pd_alloc(size);
    pd_autoclose int peer = accept(*(int *)listener, NULL, NULL);
    pd_write_all(peer, bytes, size, NULL);
    pd_close(&peer);
    peer = accept(*(int *)listener, NULL, NULL);
    dprintf(peer, "%zd\n", recv(peer, bytes, size, MSG_WAITALL));
    return NULL;
}

/* A slow machine can only make this pass, so it is not a test of speed. */
static void assert_takes_its_time(guest *one, const char *script)
{
    int64_t start = pd_monotonic_ms();
    assert_int_equal(number(guest_shell(one, script)), TRANSFER_MIB * PD_MIB);
    if (pd_monotonic_ms() - start < LEAST_TRANSFER_MS)
        fail_msg("'%s' beat the limit of 1 MiB a second", script);
}

void test_rates_are_limited(void **state)
{
    (void)state;
    host_restart_helper(
        (const char *[]){"--limits-disk-rate", "1M", "--limits-network-rate", "1M", NULL});
    guest *one = guest_restore(&the_snapshot);
    /* Loading the programs must not count towards the times. */
    guest_shell(one, "dd --version; head --version; wc --version");
    assert_takes_its_time(
        one, text_of("dd if=/dev/vda iflag=direct bs=256K count=%d status=none | wc -c",
                     4 * TRANSFER_MIB));

    static int listener;
    pd_auto(egress_sockets) egress_sockets *sockets = guest_open_egress(one);
    listener = sockets->fds[EGRESS_LISTENER];
    assert_int_equal(fcntl(listener, F_SETFL, 0), 0);
    pthread_t server;
    assert_int_equal(pthread_create(&server, NULL, serve_transfers, &listener), 0);
    const char *connect = text_of("exec 3<>/dev/tcp/" MACHINE_TAP_ADDRESS "/%d", PORT);
    assert_takes_its_time(one, text_of("%s; wc -c <&3", connect));
    assert_takes_its_time(
        one, text_of("%s; head -c %dM /dev/zero >&3; head -1 <&3", connect, TRANSFER_MIB));
    pthread_join(server, NULL);
    guest_destroy(one);
    host_restart_helper(NULL);
}
