/* The confinement of the converter's jobs, tried on a child of the test. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "services/template-builder/disk/converter/lockdown.h"
#include "tests/unit/scratch.h"

/* A letter for each thing that it was refused. It then spins, as if hung. */
static _Noreturn void try_things(const char *file, int lifeline, int report)
{
    if (converter_lockdown(lifeline, NULL) < 0)
        _exit(1);
    const char outcome[] = {
        open(file, O_RDONLY) < 0 && errno == EPERM ? 'o' : '-',
        socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == EPERM ? 's' : '-',
        _Fork() < 0 ? 'f' : '-',
        mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? 'x' : '-',
        fcntl(report, F_SETFL, 0) < 0 ? 'c' : '-',
    };
    if (write(report, outcome, sizeof outcome) < 0)
        _exit(1);
    for (;;)
        continue;
}

static void a_job_has_only_its_descriptors_and_dies_with_its_lifeline(void **state)
{
    pd_autoarena pd_arena arena = {0};
    const char *file = scratch_write(*state, "file", "text", &arena);
    int lifeline[2], report[2], status;
    assert_int_equal(pipe(lifeline) | pipe(report), 0);
    pid_t pid = fork();
    if (pid == 0) {
        close(lifeline[1]);
        try_things(file, lifeline[0], report[1]);
    }
    close(report[1]);
    close(lifeline[0]);
    char outcome[6] = "";
    ssize_t count = read(report[0], outcome, sizeof outcome - 1);
    close(report[0]);
    close(lifeline[1]);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(count, 5);
    assert_string_equal(outcome, "osfxc");
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(a_job_has_only_its_descriptors_and_dies_with_its_lifeline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
