#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/clock.h"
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

static int count_run(void *runs, pd_error *err)
{
    (void)err;
    ++*(atomic_int *)runs;
    return 0;
}

static void await_runs(const atomic_int *runs, int count)
{
    while (*runs < count)
        pd_sleep_ms(1);
}

static void a_dozer_rests_until_it_is_roused(void **state)
{
    (void)state;
    enum { MANY = 100 };
    atomic_int dozer_runs = 0, other_runs = 0;
    pd_ticker *dozer = pd_ticker_start_dozing("dozer", 1, count_run, &dozer_runs);
    await_runs(&dozer_runs, MANY);
    pd_sleep_ms(PD_TICKER_WAKEFUL_MS);

    int64_t start_ms = pd_monotonic_ms();
    int before = dozer_runs;
    pd_ticker *other = pd_ticker_start("other", 1, count_run, &other_runs);
    await_runs(&other_runs, MANY);
    int meanwhile = dozer_runs - before;
    assert_in_range(meanwhile, 0, 2 + (pd_monotonic_ms() - start_ms) / PD_TICKER_DOZE_MS);

    pd_tickers_rouse();
    await_runs(&dozer_runs, dozer_runs + MANY);
    pd_ticker_stop(other);
    pd_ticker_stop(dozer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_is_logged_once_and_hides_no_other),
        cmocka_unit_test(a_dozer_rests_until_it_is_roused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
