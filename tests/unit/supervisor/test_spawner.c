/* The real spawner, with this program as the proxy: it says what it can see, and then waits. */
#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "common/confine/uids.h"
#include "services/egress-gateway/proxy/launch.h"
#include "services/egress-gateway/supervisor/privileged/spawner.h"
#include "tests/unit/daemon.h"
#include "tests/unit/supervisor/stage.h"

#define FIRST_UID 1920000000

struct sight {
    pid_t pid;
    uid_t uid;
    int fd_count;
    bool sees_host;
    bool can_write;
};

static int play_proxy(void)
{
    struct sight seen = {getpid(), getuid(), .sees_host = access("/etc", F_OK) == 0,
                         .can_write = mkdir("/new", 0700) == 0 || errno != EROFS};
    for (int fd = 0; fd < 100; fd++)
        seen.fd_count += fcntl(fd, F_GETFD) >= 0;
    pd_write_all(PROXY_LINK_FD, &seen, sizeof seen, NULL);
    if (read(PROXY_LINK_FD, &(char){0}, 1) == 1)
        return 7;
    /* Like a proxy that has been taken over, it stays when its link closes. */
    for (;;)
        pause();
}

struct inmate {
    pd_fds ends;
    struct sight seen;
    pid_t pid; /* as the test sees it */
    int pidfd;
};

static void inmate_done(struct inmate *proxy)
{
    pd_fds_close(&proxy->ends);
    pd_close(&proxy->pidfd);
}

static spawner start(const char *folder, uid_t uid_count)
{
    pd_autofree char *program = realpath("/proc/self/exe", NULL);
    spawner started;
    pd_error err;
    const spawner_plan plan = {{program, folder, 256 * PD_MIB}, FIRST_UID, uid_count, STDIN_FILENO};
    assert_ok(spawner_start(&plan, &started, &err), &err);
    return started;
}

static struct inmate request(const spawner *from)
{
    struct inmate proxy = {.pidfd = -1};
    pd_cleanup(pd_fds_close) pd_fds theirs = {0};
    while (theirs.count < SPAWN_FD_COUNT) {
        int pair[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
        setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
        proxy.ends.items[proxy.ends.count++] = pair[0];
        theirs.items[theirs.count++] = pair[1];
    }
    assert_int_equal(pd_send_with_fds(from->socket, "", 1, &theirs), 1);
    return proxy;
}

static struct inmate spawn(const spawner *from)
{
    struct inmate proxy = request(from);
    union {
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
        struct cmsghdr header;
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){&proxy.seen, sizeof proxy.seen},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    assert_int_equal(recvmsg(proxy.ends.items[SPAWN_LINK], &message, 0), sizeof proxy.seen);
    memcpy(&proxy.pid, control.bytes + CMSG_LEN(0), sizeof proxy.pid);
    proxy.pidfd = pidfd_open(proxy.pid, 0);
    assert_true(proxy.pidfd >= 0);
    return proxy;
}

static int await_status(const struct inmate *proxy)
{
    int status;
    assert_int_equal(read(proxy->ends.items[SPAWN_LEASH], &status, sizeof status), sizeof status);
    return status;
}

static bool has_ended(const struct inmate *proxy)
{
    return poll(&(struct pollfd){proxy->pidfd, POLLIN}, 1, 0) == 1;
}

static bool is_claimed(uid_t uid)
{
    pd_autofree char *path = pd_format(PD_UID_CLAIMS_DIR "/%u", uid);
    return access(path, F_OK) == 0;
}

static void a_proxy_has_nothing_of_the_host(void **state)
{
    pd_cleanup(spawner_stop) spawner from = start(*state, 100);
    pd_cleanup(inmate_done) struct inmate proxy = spawn(&from);
    assert_int_equal(proxy.seen.pid, 1);
    assert_int_equal(proxy.seen.fd_count, PROXY_LINK_FD + 1);
    assert_false(proxy.seen.sees_host || proxy.seen.can_write);

    pd_autofree char *path = pd_format("/proc/%d/status", proxy.pid);
    pd_autobuffer pd_buffer status = {0};
    assert_int_equal(pd_file_read(AT_FDCWD, path, PD_MIB, &status, NULL), 0);
    static const char *const expected[] = {"Uid:\t19200000",
                                           "Gid:\t19200000",
                                           "CapPrm:\t0000000000000000",
                                           "CapBnd:\t0000000000000000",
                                           "CapInh:\t0000000000000000",
                                           "NoNewPrivs:\t1"};
    for (size_t i = 0; i < PD_COUNT(expected); i++)
        assert_contains(pd_buffer_text(&status), expected[i]);

    assert_int_equal(write(proxy.ends.items[SPAWN_LINK], "", 1), 1);
    assert_int_equal(await_status(&proxy), W_EXITCODE(7, 0));
}

static void spawners_that_share_a_range_never_share_a_uid(void **state)
{
    pd_cleanup(spawner_stop) spawner one = start(*state, 2);
    pd_cleanup(spawner_stop) spawner other = start(*state, 2);
    pd_cleanup(inmate_done) struct inmate first = spawn(&one);
    pd_cleanup(inmate_done) struct inmate second = spawn(&other);
    assert_int_not_equal(first.seen.uid, second.seen.uid);

    pd_cleanup(inmate_done) struct inmate refused = request(&one);
    char text[200] = "";
    assert_true(read(refused.ends.items[SPAWN_OUTPUT], text, sizeof text - 1) > 0);
    assert_contains(text, "raise proxy.uid_count");
    assert_int_equal(read(refused.ends.items[SPAWN_LEASH], text, 1), 0);

    shutdown(second.ends.items[SPAWN_LEASH], SHUT_WR);
    assert_int_equal(await_status(&second), SIGKILL);
    assert_false(has_ended(&first));
    pd_cleanup(inmate_done) struct inmate third = spawn(&one);
    assert_int_equal(third.seen.uid, second.seen.uid);
}

static void proxies_end_with_the_gateway_and_with_the_spawner(void **state)
{
    for (int kill_spawner = 0; kill_spawner <= 1; kill_spawner++) {
        spawner from = start(*state, 100);
        pd_cleanup(inmate_done) struct inmate proxy = spawn(&from);
        assert_true(is_claimed(proxy.seen.uid));
        if (kill_spawner) {
            assert_int_equal(kill(from.pid, SIGKILL), 0);
            await_true(has_ended(&proxy));
        }
        spawner_stop(&from);
        assert_true(has_ended(&proxy));
        assert_false(is_claimed(proxy.seen.uid));
    }
}

static void a_request_without_its_descriptors_is_ignored(void **state)
{
    pd_cleanup(spawner_stop) spawner from = start(*state, 1);
    assert_int_equal(pd_send_with_fds(from.socket, "/bin/sh", 7, &(pd_fds){{0, 1}, 2}), 7);
    pd_cleanup(inmate_done) struct inmate proxy = spawn(&from);
    assert_int_equal(proxy.seen.uid, FIRST_UID);
}

static void a_missing_program_stops_the_start(void **state)
{
    const spawner_plan plan = {{"/nonexistent", *state}, FIRST_UID, 1, STDIN_FILENO};
    pd_error err;
    assert_int_equal(spawner_start(&plan, &(spawner){0}, &err), -1);
    assert_contains(err.message, "cannot find /nonexistent");
}

int main(int argc, char **argv)
{
    if (argc == 1 && pd_text_equal(argv[0], PROXY_PROGRAM))
        return play_proxy();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(a_proxy_has_nothing_of_the_host),
        cmocka_unit_test_in_scratch(spawners_that_share_a_range_never_share_a_uid),
        cmocka_unit_test_in_scratch(proxies_end_with_the_gateway_and_with_the_spawner),
        cmocka_unit_test_in_scratch(a_request_without_its_descriptors_is_ignored),
        cmocka_unit_test_in_scratch(a_missing_program_stops_the_start),
    };
    return stage_isolate() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
