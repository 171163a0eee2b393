#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/confine/confine.h"
#include "tests/unit/unit.h"

static void *do_nothing(void *user)
{
    return user;
}

/* In a child. Returns the number of the first promise that is broken, or 0. */
static int try_confinement(void)
{
    pthread_t thread;
    if (pd_confine(geteuid() == 0 ? "nobody" : NULL, NULL) < 0 || geteuid() == 0)
        return 1;
    if (setuid(0) == 0)
        return 2;
    if (unshare(CLONE_NEWUSER) == 0 || errno != EPERM)
        return 3;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return 4;
    execl("/bin/sh", "sh", "-c", "exit 5", NULL);
    return 0;
}

/* Whether another process of the same user can open this one's memory. */
static bool is_open_to_its_user(void)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/maps", getpid());
    pid_t other = fork();
    if (other == 0)
        _exit(open(path, O_RDONLY) >= 0);
    int status;
    return waitpid(other, &status, 0) != other || status != 0;
}

/* As under systemd, it is not root to begin with. Giving up root would hide its memory anyway. */
static int try_hiding(void)
{
    enum { NOBODY = 65534 };
    if (geteuid() == 0 && (setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
        return 1;
    if (prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0 || !is_open_to_its_user())
        return 2;
    if (pd_confine(NULL, NULL) < 0 || prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) != 0 ||
        is_open_to_its_user())
        return 3;
    struct rlimit core;
    return getrlimit(RLIMIT_CORE, &core) == 0 && core.rlim_max == 0 ? 0 : 4;
}

/* Returns the first family that is treated wrongly. A kernel that lacks one says so otherwise. */
static int try_sockets(void)
{
    if (pd_confine(geteuid() == 0 ? "nobody" : NULL, NULL) < 0)
        return AF_MAX;
    for (int family = AF_UNIX; family < AF_MAX; family++) {
        bool is_usual = family <= AF_INET || family == AF_INET6 || family == AF_NETLINK;
        bool is_refused = socket(family, SOCK_DGRAM, 0) < 0 && errno == EPERM;
        bool pair_is_refused = socketpair(family, SOCK_DGRAM, 0, (int[2]){0}) < 0 && errno == EPERM;
        if (is_refused == is_usual || pair_is_refused == is_usual)
            return family;
    }
    return 0;
}

static void assert_promises_kept(int (*try)(void))
{
    pid_t child = fork();
    if (child == 0)
        _exit(try());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 0);
}

static void a_confined_process_has_threads_and_no_way_up(void **state)
{
    (void)state;
    assert_promises_kept(try_confinement);
}

static void a_confined_process_leaves_no_core_and_hides_its_memory(void **state)
{
    (void)state;
    assert_promises_kept(try_hiding);
}

static void a_confined_process_has_only_the_usual_sockets(void **state)
{
    (void)state;
    assert_promises_kept(try_sockets);
}

static void an_unknown_user_is_refused(void **state)
{
    (void)state;
    pd_error err;
    assert_int_equal(pd_confine("no-such-account", &err), -1);
    assert_contains(err.message, "there is no user 'no-such-account'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_confined_process_has_threads_and_no_way_up),
        cmocka_unit_test(a_confined_process_leaves_no_core_and_hides_its_memory),
        cmocka_unit_test(a_confined_process_has_only_the_usual_sockets),
        cmocka_unit_test(an_unknown_user_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
