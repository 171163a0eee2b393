/* Trees, who may change their budgets, compute time, and a rollback's effects. */
#include "common/base/clock.h"
#include "common/message/time.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/spending.methods.h"
#include "paddock/internal/v1/worker.methods.h"
#include "paddock/v1/budgets.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/snapshots.methods.h"
#include "services/scheduler/accounts/bailiff.h"
#include "services/scheduler/policy/budget.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

#define ON "{'sandboxId':'%s'}"
#define SPENT "resource_exhausted BUDGET_SPENT: the budget of 7200 vCPU seconds"

static void expect(const char *text, const char *part)
{
    assert_contains(text, part);
}

static const char *create(const char *json)
{
    return ((Paddock__V1__CreateSandboxResponse *)CALL(create_sandbox, "%s", json))->sandbox->id;
}

static const char *fork_of(const char *id)
{
    return ((Paddock__V1__ForkSandboxResponse *)CALL(fork_sandbox, ON, id))
        ->children[0]
        ->sandbox->id;
}

static const Paddock__V1__GetBudgetResponse *budget_of(const char *id)
{
    return CALL(get_budget, ON, id);
}

static int64_t hours_spent(const char *id)
{
    return pd_duration_ms(budget_of(id)->spent->compute_time) / 3600000;
}

static void run_for_an_hour(const char *id)
{
    plane_number(pd_arena_format(
        &arena,
        "UPDATE sandboxes SET running_since = running_since - interval '1 hour' WHERE id = '%s'",
        id));
}

static int64_t count_in(const char *state)
{
    return plane_number(
        pd_arena_format(&arena, "SELECT count(*) FROM sandboxes WHERE state = '%s'", state));
}

/* It skips the waits between failed saves. */
static void run_bailiff_until(const char *state, int64_t count)
{
    for (int64_t give_up_ms = pd_monotonic_ms() + 60000; count_in(state) != count;
         pd_sleep_ms(10)) {
        pd_error err;
        assert_true(pd_monotonic_ms() < give_up_ms);
        plane_number("UPDATE sandboxes SET retry_time = NULL WHERE state = 'running'");
        assert_ok(bailiff_stop_overdrawn(&scheduler, &err), &err);
    }
}

static void every_kind_of_copy_joins_the_tree(void **state)
{
    (void)state;
    const char *root = create("{'budget':{'requests':5}}");
    const char *grandchild = fork_of(fork_of(root));
    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", grandchild);
    CALL(delete_sandbox, ON, root);
    SCRIPT(get_spending, "{'spent':{'requests':3}}");
    const char *const copies[] = {root, grandchild, create("{'template':'kept'}")};
    for (size_t i = 0; i < PD_COUNT(copies); i++) {
        expect(plane_json(budget_of(copies[i])),
               "{'budget':{'requests':'5'},'spent':{'requests':'3'");
        assert_string_equal(budget_of(copies[i])->root_sandbox_id, root);
    }
    const char *apart = create("{'template':'kept','budget':{'requests':9}}");
    assert_string_equal(budget_of(apart)->root_sandbox_id, apart);
}

static void a_snapshot_without_a_budget_starts_trees_and_a_fork_never_does(void **state)
{
    (void)state;
    const char *root = create("{}"), *child = fork_of(root);
    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", root);
    const char *made = create("{'template':'kept'}");
    CALL(pause_sandbox, ON, root);
    CALL(pause_sandbox, ON, child);
    CALL(update_budget, "{'sandboxId':'%s','budget':{'secretUses':0}}", child);
    assert_string_equal(plane_json(budget_of(root)->budget), "{'secretUses':'0'}");
    assert_null(budget_of(made)->budget);
}

static void compute_time_adds_up_over_the_tree_and_outlasts_its_sandboxes(void **state)
{
    (void)state;
    const char *root = create("{'vcpus':2}");
    run_for_an_hour(root);
    /* The plane has no egress-gateway that could confirm a change for a running sandbox. */
    CALL(pause_sandbox, ON, root);
    CALL(update_budget, "{'sandboxId':'%s','budget':{'computeTime':'360000s'}}", root);
    CALL(resume_sandbox, ON, root);
    assert_int_equal(hours_spent(root), 0);
    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", root);
    const char *child = fork_of(root);
    run_for_an_hour(root);
    run_for_an_hour(child);
    assert_int_equal(hours_spent(child), 4);
    CALL(rollback_sandbox, "{'sandboxId':'%s','point':{'snapshot':'kept'}}", root);
    CALL(pause_sandbox, ON, root);
    run_for_an_hour(root);
    CALL(delete_sandbox, ON, child);
    plane_number("DELETE FROM sandboxes WHERE state = 'deleted'");
    CALL(update_budget, "{'sandboxId':'%s','lift':['compute_time']}", root);
    CALL(update_budget, "{'sandboxId':'%s','budget':{'computeTime':'720000s'}}", root);
    assert_int_equal(hours_spent(root), 4);
}

static void a_tree_that_is_out_of_time_is_paused_and_nothing_runs_it(void **state)
{
    (void)state;
    const char *root =
        create("{'budget':{'computeTime':'7200s'},'lifecycle':{'wakeOnAccess':true}}");
    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", root);
    const char *child = fork_of(root);
    run_for_an_hour(create("{'budget':{'computeTime':'7200s'}}"));
    run_for_an_hour(root);
    run_for_an_hour(child);
    run_bailiff_until("paused", 2);
    size_t starts = plane_count(&pd_method_start_sandbox);
    expect(REFUSAL(resume_sandbox, ON, child), SPENT);
    expect(REFUSAL(wake_sandbox, ON, child), SPENT);
    expect(REFUSAL(connect_sandbox, "{'sandboxId':'%s','resume':true}", child), SPENT);
    expect(REFUSAL(fork_sandbox, ON, child), SPENT);
    expect(REFUSAL(rollback_sandbox, "{'sandboxId':'%s','point':{'snapshot':'kept'}}", root),
           SPENT);
    expect(REFUSAL(create_sandbox, "{'template':'kept'}"), SPENT);
    expect(REFUSAL(create_sandbox, "{'budget':{'computeTime':'0s'}}"), "BUDGET_SPENT");
    assert_int_equal(plane_count(&pd_method_start_sandbox), starts);
    assert_int_equal(count_in("running"), 1);
    CALL(update_budget, "{'sandboxId':'%s','budget':{'computeTime':'36000s'}}", root);
    CALL(resume_sandbox, ON, child);
}

static void one_that_cannot_be_saved_is_ended(void **state)
{
    (void)state;
    SCRIPT(take_snapshot, "8 STORE_FULL no room");
    const char *root = create("{'budget':{'computeTime':'60s'}}");
    run_for_an_hour(root);
    run_bailiff_until("failed", 1);
    assert_int_equal(plane_count(&pd_method_take_snapshot), 3);
    expect(plane_json(CALL(get_sandbox, ON, root)), "its budget of compute time is spent");
}

static void a_budget_is_forgotten_with_the_last_of_its_tree(void **state)
{
    (void)state;
    const char *root = create("{'budget':{'requests':5}}"), *child = fork_of(root);
    const char *const order[] = {root, child};
    for (size_t i = 0; i < PD_COUNT(order); i++) {
        assert_int_equal(bailiff_forget_bare_trees(&scheduler, NULL), 0);
        assert_int_equal(plane_count(&pd_method_erase_spending), 0);
        CALL(delete_sandbox, ON, order[i]);
        plane_number("DELETE FROM sandboxes WHERE state = 'deleted'");
    }
    SCRIPT(erase_spending, "14 - away", "{}");
    assert_int_equal(bailiff_forget_bare_trees(&scheduler, NULL), -1);
    assert_int_equal(bailiff_forget_bare_trees(&scheduler, NULL), 0);
    expect(plane_json(plane_last(&pd_method_erase_spending)), root);
    assert_int_equal(plane_number("SELECT count(*) FROM budgets"), 0);
}

static void a_rollback_succeeds_even_if_its_effects_cannot_be_learnt(void **state)
{
    (void)state;
    const char *root = create("{}");
    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", root);
    SCRIPT(summarize_effects, "14 - away", "{'effects':{'effects':[{'target':'POST a'}]}}");
    const char *back =
        pd_arena_format(&arena, "{'sandboxId':'%s','point':{'snapshot':'kept'}}", root);
    expect(plane_json(CALL(rollback_sandbox, "%s", back)),
           "'effects':{'gap':'the log could not be read: the governor does not answer");
    /* The plane's host has no egress-gateway. */
    expect(plane_json(CALL(rollback_sandbox, "%s", back)),
           "[{'target':'POST a'}],'gap':'the sandbox's host has not confirmed");
    assert_string_equal(plane_json(CALL(list_effects, "%s", back)),
                        "{'effects':{'effects':[{'target':'POST a'}]}}");
    expect(REFUSAL(list_effects, ON, root), "invalid_argument : give a snapshot");
}

static const char *update_as(Paddock__V1__Role role, const char *json)
{
    Paddock__V1__Budget *budget =
        parse(&paddock__v1__budget__descriptor, "{'requests':10,'computeTime':'60s'}");
    pd_error err;
    if (budget_update(budget, parse(pd_method_update_budget.request, json),
                      &(pd_caller){.role = role}, &err) < 0)
        return pd_arena_strdup(&arena, err.message);
    return plane_json(budget);
}

static void a_member_only_tightens(void **state)
{
    (void)state;
    const char *const looser[] = {"{'budget':{'requests':11}}", "{'lift':['requests']}",
                                  "{'budget':{'requests':1,'computeTime':'60.001s'}}"};
    for (size_t i = 0; i < PD_COUNT(looser); i++) {
        expect(update_as(PD_ROLE(MEMBER), looser[i]), "takes an approver's or an admin's key");
        assert_int_equal(*update_as(PD_ROLE(APPROVER), looser[i]), '{');
    }
    assert_string_equal(
        update_as(PD_ROLE(MEMBER),
                  "{'budget':{'requests':10,'sentBytes':0},'lift':['secret_uses']}"),
        "{'requests':'10','sentBytes':'0','computeTime':'60s'}");
    expect(update_as(PD_ROLE(ADMIN), "{'budget':{}}"), "name a limit");
    expect(update_as(PD_ROLE(ADMIN), "{'lift':['bytes']}"), "'bytes' is not one of");
    expect(update_as(PD_ROLE(ADMIN), "{'budget':{'requests':1},'lift':['requests']}"), "both");
    expect(update_as(PD_ROLE(ADMIN), "{'budget':{'computeTime':'-1s'}}"), "from 0 to");
    expect(update_as(PD_ROLE(ADMIN), "{'budget':{'requests':'18446744073709551615'}}"), "2^53");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(every_kind_of_copy_joins_the_tree),
        plane_test(a_snapshot_without_a_budget_starts_trees_and_a_fork_never_does),
        plane_test(compute_time_adds_up_over_the_tree_and_outlasts_its_sandboxes),
        plane_test(a_tree_that_is_out_of_time_is_paused_and_nothing_runs_it),
        plane_test(one_that_cannot_be_saved_is_ended),
        plane_test(a_budget_is_forgotten_with_the_last_of_its_tree),
        plane_test(a_rollback_succeeds_even_if_its_effects_cannot_be_learnt),
        plane_test(a_member_only_tightens),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
