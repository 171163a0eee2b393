#include <stdatomic.h>
#include <unistd.h>

#include "common/loop/pool.h"
#include "tests/unit/unit.h"

static void count(void *user)
{
    ++*(int *)user;
}

static void a_task_runs_once_unless_it_is_cancelled(void **state)
{
    (void)state;
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    int runs[2] = {0};
    pd_task tasks[2];
    for (int i = 0; i < 2; i++) {
        pd_task_init(&tasks[i], loop, count, &runs[i]);
        pd_task_schedule(&tasks[i]);
        pd_task_schedule(&tasks[i]);
    }
    pd_task_cancel(&tasks[1]);
    pd_loop_turn(loop);
    assert_int_equal(runs[0], 1);
    assert_int_equal(runs[1], 0);
}

static void schedule_again(void *user)
{
    pd_task_schedule(user);
}

static void endless_tasks_starve_neither_timers_nor_descriptors(void **state)
{
    (void)state;
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    pd_task endless;
    pd_task_init(&endless, loop, schedule_again, &endless);
    pd_task_schedule(&endless);

    int fired = 0;
    int readable = 0;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[1]);
    pd_watch *watch = pd_watch_new(loop, ends[0], count, &readable, NULL);
    pd_watch_want(watch, true, false);
    pd_timer *timer = pd_timer_new(loop, count, &fired);
    pd_timer_start(timer, 1);
    while (!fired || readable < 2)
        pd_loop_turn(loop);
    assert_int_equal(fired, 1);
    pd_task_cancel(&endless);
    pd_timer_free(timer);
    pd_watch_free(watch);
    close(ends[0]);
}

static void a_turn_ends_with_a_timer_that_was_already_due(void **state)
{
    (void)state;
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    int fired[2] = {0};
    pd_timer *timers[2];
    for (int i = 0; i < 2; i++) {
        timers[i] = pd_timer_new(loop, count, &fired[i]);
        pd_timer_start(timers[i], i == 0 ? 0 : 20000);
    }
    pd_loop_turn(loop);
    pd_timer_free(timers[0]);
    pd_timer_free(timers[1]);
    assert_int_equal(fired[0], 1);
    assert_int_equal(fired[1], 0);
}

struct jobs {
    pd_loop *loop;
    atomic_int running, most_running;
    int called, done; /* only the loop touches these */
};

static void work(void *user)
{
    struct jobs *jobs = user;
    int running = ++jobs->running;
    if (running > jobs->most_running)
        jobs->most_running = running;
    pd_loop_call(jobs->loop, count, &jobs->called);
    jobs->running--;
}

static void finish(void *user)
{
    ((struct jobs *)user)->done++;
}

static void a_pool_runs_every_job_within_its_thread_limit(void **state)
{
    (void)state;
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    struct jobs jobs = {loop};
    pd_pool *pool = pd_pool_new(loop, 3);
    for (int i = 0; i < 100; i++)
        pd_pool_submit(pool, work, finish, &jobs);
    assert_true(pd_pool_backlog(pool) >= 97);
    while (jobs.done < 100)
        pd_loop_turn(loop);
    pd_pool_free(pool);
    assert_int_equal(jobs.called, 100);
    assert_in_range(jobs.most_running, 1, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_runs_once_unless_it_is_cancelled),
        cmocka_unit_test(endless_tasks_starve_neither_timers_nor_descriptors),
        cmocka_unit_test(a_turn_ends_with_a_timer_that_was_already_due),
        cmocka_unit_test(a_pool_runs_every_job_within_its_thread_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
