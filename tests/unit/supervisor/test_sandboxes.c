/* Sockets, policies and leases on their way from the worker and the scheduler to the proxies. */
#include <signal.h>
#include <unistd.h>

#include "services/egress-gateway/supervisor/attachment.h"
#include "services/egress-gateway/supervisor/rest.h"
#include "tests/unit/supervisor/stage.h"

#define assert_heard(proxy, text) assert_string_equal(pd_buffer_text(&(proxy)->heard), text)

static void each_tenant_has_one_proxy_with_its_own_sandboxes(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *red = stage_run(self, "a", "red", 0);
    fake_proxy *blue = stage_run(self, "b", "blue", 1);
    stage_run(self, "c", "red", 0);
    assert_heard(red, "attach a;policy a v1;attach c;policy c v1;");
    assert_heard(blue, "attach b;policy b v1;");
    assert_int_equal(self->proxy_count, 2);
}

static void sockets_go_on_detach_and_when_superseded(void **state)
{
    stage *self = stage_open(*state);
    stage_record(self, "a", "red");
    record *moved = stage_record(self, "b", "red");
    pd_autoclose int a = worker_attach(self, "a", 1);
    pd_autoclose int b = worker_attach(self, "b", 1);
    pd_autoclose int unknown = worker_attach(self, "c", 1);
    await_on(self, is_let_go(unknown) && proxy_heard(self->proxies, "policy b"));
    assert_false(is_let_go(a) || is_let_go(b));

    worker_detach(self, "a", 1);
    await_on(self, is_let_go(a));
    assert_false(is_let_go(b));
    moved->generation++;
    await_on(self, is_let_go(b));
}

static void an_older_generation_changes_nothing(void **state)
{
    stage *self = stage_open(*state);
    record *known = stage_record(self, "a", "red");
    pd_autoclose int first = worker_attach(self, "a", 1);
    await_on(self, proxy_heard(self->proxies, "policy a"));
    *known = (record){"red", .generation = 2, .version = 2};
    pd_autoclose int second = worker_attach(self, "a", 2);
    pd_autoclose int late = worker_attach(self, "a", 1);
    worker_detach(self, "a", 1);
    await_on(self, is_let_go(first) && is_let_go(late) && proxy_heard(self->proxies, "a v2"));
    assert_false(is_let_go(second));
    assert_heard(self->proxies, "attach a;policy a v1;detach a;attach a;policy a v2;");
}

static void an_answer_about_one_generation_is_not_taken_for_the_next(void **state)
{
    stage *self = stage_open(*state);
    record *known = stage_record(self, "a", "red");
    self->scheduler_holds = true;
    pd_autoclose int first = worker_attach(self, "a", 1);
    await_on(self, self->sync_count == 1);
    *known = (record){"red", .generation = 2, .version = 2};
    close(worker_attach(self, "a", 2));
    await_on(self, is_let_go(first));
    stage_release(self);
    await_on(self, proxy_heard(self->proxies, "policy a"));
    assert_heard(self->proxies, "attach a;policy a v2;");
}

static void sandboxes_outlast_the_worker_and_the_next_is_told_of_them(void **state)
{
    stage *self = stage_open(*state);
    stage_record(self, "a", "red")->generation = 5;
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    stage_connect_worker(self);
    await_on(self, self->greeting);
    assert_string_equal(self->greeting->address, "here:1");
    assert_int_equal(self->greeting->n_attached, 1);
    assert_int_equal(self->greeting->attached[0]->generation, 5);
    assert_false(proxy_heard(proxy, "detach"));
}

static void another_user_is_turned_away(void **state)
{
    stage *self = stage_open(*state);
    assert_int_equal(seteuid(12345), 0);
    stage_connect_worker(self);
    assert_int_equal(seteuid(0), 0);
    await_on(self, self->worker_refused);
    assert_null(self->greeting);
}

static void calls_go_one_at_a_time_and_ask_again_for_what_was_left_out(void **state)
{
    stage *self = stage_open(*state);
    self->scheduler_holds = true;
    self->answers_per_sync = 7;
    for (int i = 0; i < 50; i++) {
        const char *id = pd_arena_format(self->arena, "s%d", i);
        /* Together they are more than a link may leave unread. */
        stage_record(self, id, "red")->padding = 400 * PD_KIB;
        close(worker_attach(self, id, 1));
        await_on(self, self->sync_count > 0);
    }
    stage_settle(self);
    assert_int_equal(self->sync_count, 1);
    stage_release(self);
    await_on(self, self->proxies[0].sockets.count == 50);

    proxy_end(&self->proxies[0], SIGSEGV);
    await_on(self, self->proxies[1].sockets.count == 50);
    assert_int_equal(self->proxy_count, 2);
}

static void a_lease_runs_from_when_it_was_asked_for_and_is_renewed(void **state)
{
    stage *self = stage_open(*state);
    self->lease_ms = 900;
    self->scheduler_holds = true;
    stage_record(self, "a", "red");
    int64_t before_ms = lease_clock_ms();
    close(worker_attach(self, "a", 1));
    await_on(self, self->sync_count == 1);
    int64_t asked_ms = lease_clock_ms();
    await_on(self, lease_clock_ms() > asked_ms + 50);
    stage_release(self);
    self->scheduler_holds = true;
    fake_proxy *proxy = self->proxies;
    await_on(self, proxy->lease_end_ms);
    assert_in_range(proxy->lease_end_ms, before_ms + 900, asked_ms + 900);

    stage_release(self);
    await_on(self, proxy->lease_end_ms > asked_ms + 900);
    assert_heard(proxy, "attach a;policy a v1;");
}

static void a_refresh_waits_for_a_later_call_and_for_the_proxy(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    self->scheduler_holds = true;
    int earlier, code;
    stage_refresh(self, "", "a", &earlier);
    await_on(self, !pd_list_empty(&self->held));

    stage_record(self, "a", "red")->version = 2;
    stage_refresh(self, "", "a", &code);
    stage_settle(self);
    stage_release(self);
    self->scheduler_holds = true;
    await_on(self, earlier == PD_OK && !pd_list_empty(&self->held));
    stage_settle(self);
    assert_int_equal(code, -1);

    proxy->silent = true;
    stage_release(self);
    await_on(self, proxy_heard(proxy, "a v2"));
    stage_settle(self);
    assert_int_equal(code, -1);
    proxy_confirm(proxy);
    await_on(self, code == PD_OK);
}

static void a_refresh_covers_a_sandbox_whose_tenant_is_not_known_yet(void **state)
{
    stage *self = stage_open(*state);
    record *known = stage_record(self, "a", "red");
    self->scheduler_holds = true;
    close(worker_attach(self, "a", 1));
    await_on(self, self->sync_count == 1);
    known->version = 2;
    int code;
    stage_refresh(self, "red", "", &code);
    stage_settle(self);
    stage_release(self);
    await_on(self, code == PD_OK);
    assert_true(proxy_heard(self->proxies, "a v2"));
}

static void a_stuck_proxy_holds_up_only_its_own_tenant(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *stuck = stage_run(self, "a", "red", 0);
    stage_run(self, "b", "blue", 1);
    stuck->silent = true;
    int all, by_tenant, by_sandbox;
    stage_refresh(self, "", "", &all);
    stage_refresh(self, "blue", "", &by_tenant);
    stage_refresh(self, "", "b", &by_sandbox);
    await_on(self, by_tenant == PD_OK && by_sandbox == PD_OK);
    stage_settle(self);
    assert_int_equal(all, -1);
    proxy_confirm(stuck);
    await_on(self, all == PD_OK);
}

static void a_proxy_that_does_not_confirm_is_replaced_before_a_refresh_returns(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *stuck = stage_run(self, "a", "red", 0);
    stage_settle(self);
    stuck->silent = stuck->dies_slowly = true;
    self->settings.confirm_timeout_ms = 10;
    stage_record(self, "a", "red")->version = 2;
    int code;
    stage_refresh(self, "red", "", &code);
    await_on(self, stuck->was_killed);
    self->settings.confirm_timeout_ms = 600000;
    stage_settle(self);
    assert_int_equal(code, -1);
    assert_int_equal(self->proxy_count, 1);

    proxy_end(stuck, SIGKILL);
    await_on(self, code == PD_OK && proxy_heard(&self->proxies[1], "policy a"));
    assert_heard(&self->proxies[1], "attach a;policy a v2;");
}

static void a_proxy_that_closes_its_link_and_stays_is_killed(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    pd_link_free(pd_take(proxy->link));
    await_on(self, proxy_heard(&self->proxies[1], "policy a"));
    assert_true(proxy->was_killed);
}

static void each_crash_doubles_the_rest_before_the_next_start(void **state)
{
    stage *self = stage_open(*state);
    stage_run(self, "a", "red", 0);
    for (size_t crashes = 1; crashes <= 3; crashes++) {
        int64_t start_ms = pd_monotonic_ms();
        proxy_end(&self->proxies[crashes - 1], SIGSEGV);
        await_on(self, self->proxy_count > crashes);
        assert_true(pd_monotonic_ms() - start_ms >= 49 << crashes);
    }
}

static void no_series_of_crashes_keeps_a_tenant_waiting_for_long(void **state)
{
    (void)state;
    int64_t crashing_ms = 0, failing_ms = 0;
    for (int i = 0; i < 100; i++) {
        crashing_ms = rest_after(crashing_ms, 1, true);
        failing_ms = rest_after(failing_ms, 1, false);
        assert_in_range(crashing_ms, 100, 400);
    }
    assert_int_equal(failing_ms, 10000);
    assert_int_equal(rest_after(failing_ms, 1, true), 400);
    assert_int_equal(rest_after(failing_ms, 30000, true), 100);
}

static void a_proxy_lingers_and_then_leaves(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    worker_detach(self, "a", 1);
    await_on(self, proxy_heard(proxy, "detach a"));
    stage_settle(self);
    stage_run(self, "b", "red", 0);

    self->settings.linger_ms = 1;
    worker_detach(self, "b", 1);
    await_on(self, self->gateway->tenants.count == 0);
    assert_true(proxy->was_dismissed && !proxy->was_killed);
    stage_run(self, "c", "red", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_on_stage(each_tenant_has_one_proxy_with_its_own_sandboxes),
        cmocka_unit_test_on_stage(sockets_go_on_detach_and_when_superseded),
        cmocka_unit_test_on_stage(an_older_generation_changes_nothing),
        cmocka_unit_test_on_stage(an_answer_about_one_generation_is_not_taken_for_the_next),
        cmocka_unit_test_on_stage(sandboxes_outlast_the_worker_and_the_next_is_told_of_them),
        cmocka_unit_test_on_stage(another_user_is_turned_away),
        cmocka_unit_test_on_stage(calls_go_one_at_a_time_and_ask_again_for_what_was_left_out),
        cmocka_unit_test_on_stage(a_lease_runs_from_when_it_was_asked_for_and_is_renewed),
        cmocka_unit_test_on_stage(a_refresh_waits_for_a_later_call_and_for_the_proxy),
        cmocka_unit_test_on_stage(a_refresh_covers_a_sandbox_whose_tenant_is_not_known_yet),
        cmocka_unit_test_on_stage(a_stuck_proxy_holds_up_only_its_own_tenant),
        cmocka_unit_test_on_stage(
            a_proxy_that_does_not_confirm_is_replaced_before_a_refresh_returns),
        cmocka_unit_test_on_stage(a_proxy_that_closes_its_link_and_stays_is_killed),
        cmocka_unit_test_on_stage(each_crash_doubles_the_rest_before_the_next_start),
        cmocka_unit_test(no_series_of_crashes_keeps_a_tenant_waiting_for_long),
        cmocka_unit_test_on_stage(a_proxy_lingers_and_then_leaves),
    };
    return stage_isolate() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
