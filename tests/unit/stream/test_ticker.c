#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/loop/ticker.h"
#include "tests/unit/unit.h"

struct script {
    int runs;
    sem_t over;
};

static int fail_in_turn(void *user, pd_error *err)
{
    struct script *script = user;
    int run = ++script->runs;
    if (run <= 2)
        return pd_fail(err, PD_UNAVAILABLE, "cannot reach it");
    if (run == 4)
        sem_post(&script->over);
    return pd_fail(err, PD_PERMISSION_DENIED, "it has been removed");
}

static void expect_once(const char *text, const char *part)
{
    assert_contains(text, part);
    assert_null(strstr(strstr(text, part) + 1, part));
}

static void a_failure_is_logged_once_and_hides_no_other(void **state)
{
    (void)state;
    struct script script = {0};
    sem_init(&script.over, 0, 0);
    pd_autoclose int capture = memfd_create("log", MFD_CLOEXEC);
    pd_autoclose int saved = dup(STDERR_FILENO);
    dup2(capture, STDERR_FILENO);
    pd_log_setup("test", PD_LOG_INFO, PD_LOG_TEXT);
    pd_ticker *ticker = pd_ticker_start("chore", 1, fail_in_turn, &script);
    sem_wait(&script.over);
    pd_ticker_stop(ticker);
    dup2(saved, STDERR_FILENO);
    sem_destroy(&script.over);

    char output[1024] = "";
    assert_true(pread(capture, output, sizeof output - 1, 0) > 0);
    expect_once(output, "cannot reach it");
    expect_once(output, "it has been removed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_is_logged_once_and_hides_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
