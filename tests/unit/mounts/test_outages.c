/* A mount through restarts, snapshots and restores. */
#include <signal.h>
#include <sys/wait.h>

#include "tests/unit/mounts/bench.h"

#define OPEN_LOG "log = os.open('data/log', os.O_WRONLY | os.O_APPEND | os.O_CREAT); step()\n"
#define MAP_FILE                                                                                   \
    "file = os.open('data/f', os.O_RDWR); pages = mmap.mmap(file, 0); pages[0]; step()\n"

static const pd_error away = {PD_UNAVAILABLE, "", "it is away"};

static program *started(const char *code)
{
    program *self = python_start(code);
    assert_string_equal(program_await(self), "");
    return self;
}

static const char *next_step(program *self)
{
    program_go_on(self);
    return program_await(self);
}

static void await_more_tries(void)
{
    unsigned before = bench.store.batch_calls;
    bench_until(bench.store.batch_calls >= before + 2);
}

static void hold(bool last)
{
    assert_int_equal(bench_await(volume_relay_hold(bench.relay, last)).code, PD_OK);
}

static void test_calls_wait_for_a_store_that_is_away(void **state)
{
    (void)state;
    bench_start();
    program *writer = started(OPEN_LOG "os.write(log, b'a'); outcome(os.fsync, log)");
    bench.store.batch_error = away;
    program_go_on(writer);
    await_more_tries();
    assert_false(program_has_printed(writer));
    assert_string_equal(volume_relay_trouble(bench.relay)->message, "it is away");
    bench.store.batch_error.code = PD_OK;
    assert_string_equal(program_await(writer), "ok\n");
    assert_string_equal(memory_volume_read(bench.data, "log"), "a");
    assert_null(volume_relay_trouble(bench.relay));
}

static void test_only_a_fatal_signal_ends_the_wait(void **state)
{
    (void)state;
    bench_start();
    program *reader = started("import signal; signal.signal(signal.SIGUSR1, print); step()\n"
                              "outcome(os.stat, 'data/f')");
    bench.store.batch_error = away;
    program_go_on(reader);
    await_more_tries();
    program_signal(reader, SIGUSR1);
    await_more_tries();
    assert_false(program_has_printed(reader));
    program_signal(reader, SIGTERM);
    assert_int_equal(WTERMSIG(program_await_end(reader)), SIGTERM);
}

static void test_a_new_worker_does_each_change_once(void **state)
{
    (void)state;
    bench_start();
    program *appender = started(OPEN_LOG "os.write(log, b'once'); outcome(os.close, log)");
    program *maker = started("step(); outcome(os.mkdir, 'data/d')");
    bench.store.lose_answers = true;
    program_go_on(maker);
    bench_until(memory_volume_read(bench.data, "d"));
    program_go_on(appender);
    bench_until(*memory_volume_read(bench.data, "log"));

    volume_relay_free(pd_take(bench.relay));
    bench.store.lose_answers = false;
    bench_relay("one", 1, "data:data");
    assert_string_equal(program_await(maker), "ok\n");
    assert_string_equal(program_await(appender), "ok\n");
    assert_string_equal(memory_volume_read(bench.data, "log"), "once");
}

static void test_writes_wait_for_a_worker_within_a_bound(void **state)
{
    (void)state;
    bench_start();
    program *writer = started(OPEN_LOG "os.write(log, b'a' * (2 << 20)); step()\n"
                                       "os.write(log, b'b' * (4 << 20)); step(); os.close(log)");
    volume_relay_free(pd_take(bench.relay));
    assert_string_equal(next_step(writer), "");
    program_go_on(writer);
    for (int i = 0; i < 40; i++)
        bench_turn();
    assert_false(program_has_printed(writer));

    bench_relay("one", 1, "data:data");
    program_await(writer);
    next_step(writer);
    const char *log = memory_volume_read(bench.data, "log");
    assert_int_equal(strspn(log, "a"), 2 * PD_MIB);
    assert_int_equal(strspn(log + 2 * PD_MIB, "b"), 4 * PD_MIB);
}

static void test_a_hold_stores_what_was_written_and_keeps_back_the_rest(void **state)
{
    (void)state;
    bench_start();
    memory_volume_write(bench.data, "f", "plain");
    program *mapper = started(MAP_FILE "pages[:] = b'dirty'; step()");
    program *writer = started(OPEN_LOG "os.write(log, b'before'); step()\n"
                                       "os.write(log, b' after'); step(); os.close(log)");
    bench.store.batch_error = away;
    next_step(mapper);
    next_step(writer);
    pd_stream *holding = volume_relay_hold(bench.relay, false);
    await_more_tries();
    assert_null(pd_stream_status(holding));
    bench.store.batch_error.code = PD_OK;
    assert_int_equal(bench_await(holding).code, PD_OK);
    assert_string_equal(memory_volume_read(bench.data, "f"), "dirty");
    assert_string_equal(memory_volume_read(bench.data, "log"), "before");

    program_go_on(writer);
    program *maker = shell_start("mkdir data/d");
    assert_string_equal(shell("cat data/f; sleep 0.3"), "dirty");
    assert_false(program_has_printed(writer));
    assert_null(memory_volume_read(bench.data, "d"));
    volume_relay_proceed(bench.relay);
    program_await(writer);
    next_step(writer);
    assert_string_equal(memory_volume_read(bench.data, "log"), "before after");
    assert_int_equal(program_await_end(maker), 0);
}

static void test_a_hold_ends_beside_a_writer_that_never_rests(void **state)
{
    (void)state;
    bench_start();
    program_go_on(started(OPEN_LOG "while True: os.write(log, b'x')"));
    for (int round = 0; round < 3; round++) {
        size_t before = strlen(memory_volume_read(bench.data, "log"));
        bench_until(strlen(memory_volume_read(bench.data, "log")) > before);
        hold(false);
        volume_relay_proceed(bench.relay);
    }
}

/* Leaves a write and a mapped page unstored, as in a guest that was saved before it had drained.
 * Then another sandbox changes the mapped file, and the guest is restored. */
static const char *restore_undrained(bool last, const char *sandbox_id, uint32_t generation)
{
    bench_start();
    memory_volume_write(bench.data, "f", "plain");
    program *writer = started(OPEN_LOG "os.write(log, b'old'); step(); outcome(os.fsync, log)");
    program *mapper = started(MAP_FILE "pages[:] = b'dirty'; step()");
    bench.store.batch_error = away;
    next_step(writer);
    pd_stream_cancel(volume_relay_hold(bench.relay, last));
    await_more_tries();
    volume_relay_free(pd_take(bench.relay));
    next_step(mapper);

    memory_volume_write(bench.data, "f", "newer");
    bench.store.batch_error.code = PD_OK;
    bench_relay(sandbox_id, generation, "data:data");
    const char *synced = next_step(writer);
    next_step(mapper);
    return synced;
}

static void test_a_resume_stores_what_its_pause_could_not(void **state)
{
    (void)state;
    assert_string_equal(restore_undrained(true, "one", 2), "ok\n");
    assert_string_equal(memory_volume_read(bench.data, "log"), "old");
    assert_string_equal(memory_volume_read(bench.data, "f"), "dirty");
}

static void assert_nothing_is_replayed(bool last, const char *sandbox_id, uint32_t generation)
{
    assert_string_equal(restore_undrained(last, sandbox_id, generation), "EIO\n");
    assert_string_equal(memory_volume_read(bench.data, "log"), "");
    assert_string_equal(memory_volume_read(bench.data, "f"), "newer");
}

static void test_a_fork_replays_nothing(void **state)
{
    (void)state;
    assert_nothing_is_replayed(true, "child", 2);
}

static void test_a_rollback_replays_nothing(void **state)
{
    (void)state;
    assert_nothing_is_replayed(false, "one", 2);
}

static void test_nor_does_a_rollback_to_an_earlier_pause(void **state)
{
    (void)state;
    assert_nothing_is_replayed(true, "one", 3);
}

static void test_a_restore_drops_what_was_cached(void **state)
{
    (void)state;
    bench_start();
    memory_volume_write(bench.data, "f", "first");
    program *reader = started("os.mkdir('data/d'); os.stat('data/d')\n" MAP_FILE
                              "print(pages[:], os.pread(file, 99, 0), os.path.exists('data/d'))");
    hold(false);
    memory_volume_write(bench.data, "f", "later, and longer");
    bench_relay("one", 2, "data:data data:second");
    shell("rmdir second/d");
    bench_relay("one", 3, "data:data");
    assert_string_equal(next_step(reader), "b'later' b'later, and longer' False\n");
}

static void test_a_restore_keeps_only_the_mounts_that_it_names(void **state)
{
    (void)state;
    bench_start();
    memory_volume_write(mock_store_volume(&bench.store, "other"), "theirs", "");
    program *writer = started(OPEN_LOG "outcome(os.write, log, b'x'); outcome(os.fstat, log)");
    hold(false);
    bench_relay("copy", 1, "other:data");
    assert_string_equal(shell("ls data; grep -c $PWD/ /proc/self/mountinfo"), "theirs\n1\n");
    assert_string_equal(next_step(writer), "ENOTCONN\nENOTCONN\n");
    assert_string_equal(memory_volume_read(bench.data, "log"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(test_calls_wait_for_a_store_that_is_away),
        BENCH_TEST(test_only_a_fatal_signal_ends_the_wait),
        BENCH_TEST(test_a_new_worker_does_each_change_once),
        BENCH_TEST(test_writes_wait_for_a_worker_within_a_bound),
        BENCH_TEST(test_a_hold_stores_what_was_written_and_keeps_back_the_rest),
        BENCH_TEST(test_a_hold_ends_beside_a_writer_that_never_rests),
        BENCH_TEST(test_a_resume_stores_what_its_pause_could_not),
        BENCH_TEST(test_a_fork_replays_nothing),
        BENCH_TEST(test_a_rollback_replays_nothing),
        BENCH_TEST(test_nor_does_a_rollback_to_an_earlier_pause),
        BENCH_TEST(test_a_restore_drops_what_was_cached),
        BENCH_TEST(test_a_restore_keeps_only_the_mounts_that_it_names),
    };
    return cmocka_run_group_tests(tests, bench_set_up_group, bench_tear_down_group);
}
