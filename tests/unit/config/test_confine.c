#include <errno.h>
#include <pthread.h>
#include <sched.h>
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

static void a_confined_process_has_threads_and_no_way_up(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0)
        _exit(try_confinement());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 0);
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
        cmocka_unit_test(an_unknown_user_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
