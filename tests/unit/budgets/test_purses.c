/* Many forks' purses on one budget, with the governor's own decisions, and a link that the test
 * delays and breaks. */
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/egress-gateway/base/purse.h"
#include "services/governor/budgets/shares.h"
#include "tests/unit/unit.h"

enum { FORKS = 20, PATIENCE_MS = 60000 };

typedef Paddock__Internal__V1__ProxyToGateway question;

static struct {
    pd_loop *loop;
    pd_timer *tick;
    int64_t give_up_ms;
    uplink *gateway;
    pd_arena arena;
    pd_buffer questions; /* of pointers */
    size_t draws;
    Paddock__V1__Budget budget;
    pd_amounts ledger;
    uint64_t most_ahead; /* requests that were drawn and not yet paid */
    purse *purses[FORKS];
    size_t paid, refused, failed, open, dry;
    pd_error last_refusal;
} tree;

static void ignore(void *user)
{
    (void)user;
}

static void hear(void *user, const question *asked)
{
    (void)user;
    question *kept = pd_message_copy(&tree.arena, &asked->base);
    pd_buffer_append(&tree.questions, &kept, sizeof(void *));
}

static void ran_dry(void *own)
{
    assert_int_equal(purse_check(*(purse **)own, &tree.last_refusal), -1);
    tree.dry++;
}

static int setup(void **state)
{
    (void)state;
    memset(&tree, 0, sizeof tree);
    paddock__v1__budget__init(&tree.budget);
    tree.loop = pd_loop_new();
    tree.tick = pd_timer_new(tree.loop, ignore, NULL);
    tree.give_up_ms = pd_monotonic_ms() + PATIENCE_MS;
    tree.gateway = uplink_new(tree.loop, hear, NULL);
    for (size_t i = 0; i < FORKS; i++)
        tree.purses[i] = purse_new(tree.loop, "fork", tree.gateway, ran_dry, &tree.purses[i]);
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    for (size_t i = 0; i < FORKS; i++)
        purse_free(tree.purses[i]);
    uplink_free(tree.gateway);
    pd_timer_free(tree.tick);
    pd_loop_free(tree.loop);
    pd_buffer_done(&tree.questions);
    pd_arena_done(&tree.arena);
    return 0;
}

static void set_limit(Google__Protobuf__UInt64Value **field, uint64_t limit)
{
    *field = pd_message_new(&tree.arena, &google__protobuf__uint64_value__descriptor);
    (*field)->value = limit;
    for (size_t i = 0; i < FORKS; i++)
        purse_set_budget(tree.purses[i], &tree.budget);
}

/* The governor takes the oldest question. */
static Paddock__Internal__V1__GatewayToProxy *decide(void)
{
    const question *asked = *(question **)tree.questions.data;
    pd_buffer_consume(&tree.questions, sizeof(void *));
    const Paddock__Internal__V1__Draw *wanted = asked->draw_share->draw;
    const struct draw draw = {pd_amounts_of(wanted->unused), pd_amounts_of(wanted->needed),
                              pd_amounts_of(wanted->extra)};
    Paddock__Internal__V1__GatewayToProxy *answer =
        pd_message_new(&tree.arena, &paddock__internal__v1__gateway_to_proxy__descriptor);
    answer->id = asked->id;
    answer->kind_case = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_SHARE;
    answer->share =
        pd_message_new(&tree.arena, &paddock__internal__v1__draw_budget_response__descriptor);
    answer->share->granted = pd_amounts_describe(
        shares_draw(&tree.ledger, pd_budget_limits(&tree.budget), &draw), &tree.arena);
    tree.draws++;
    tree.most_ahead = PD_MAX(tree.most_ahead, tree.ledger.of[PD_COST_REQUESTS] - tree.paid);
    return answer;
}

static void lose(Paddock__Internal__V1__GatewayToProxy *answer)
{
    answer->kind_case = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_FAILURE;
    answer->failure =
        pd_message_new(&tree.arena, &paddock__internal__v1__gateway_to_proxy__failure__descriptor);
    answer->failure->code = PD_UNAVAILABLE;
    answer->failure->message = "the governor is not available";
    uplink_deliver(tree.gateway, answer);
}

static void turn(void)
{
    assert_true(pd_monotonic_ms() < tree.give_up_ms);
    pd_timer_start(tree.tick, tree.questions.length ? 0 : 1);
    pd_loop_turn(tree.loop);
}

static void serve(void)
{
    turn();
    while (tree.questions.length)
        uplink_deliver(tree.gateway, decide());
}

static void done(void *user, const pd_error *refusal)
{
    (void)user;
    tree.open--;
    if (!refusal) {
        tree.paid++;
        return;
    }
    tree.last_refusal = *refusal;
    *(pd_error_is(refusal, PD_REASON_BUDGET_SPENT) ? &tree.refused : &tree.failed) += 1;
}

static void request(size_t fork, size_t secret_count)
{
    tree.open++;
    if (!purse_pay(tree.purses[fork], purse_fare(NULL, secret_count), done, NULL))
        done(NULL, NULL);
}

/* Returns whether it was paid for. */
static bool request_and_wait(size_t fork, size_t secret_count)
{
    size_t paid = tree.paid;
    request(fork, secret_count);
    while (tree.open)
        serve();
    return tree.paid > paid;
}

static void without_a_limit_nothing_is_asked(void **state)
{
    (void)state;
    assert_null(purse_pay(tree.purses[0], purse_fare("a.test", 3), done, NULL));
    assert_int_equal(purse_allow(tree.purses[0], PD_COST_SENT_BYTES, 12345), 12345);
    assert_int_equal(purse_spend(tree.purses[0], PD_COST_SENT_BYTES, 12345), 0);
    serve();
    assert_int_equal(tree.draws, 0);
}

static void forks_that_ask_at_once_get_just_the_budget(void **state)
{
    (void)state;
    set_limit(&tree.budget.requests, 50);
    for (size_t i = 0; i < 10 * (size_t)FORKS; i++)
        request(i % FORKS, 0);
    while (tree.open)
        serve();
    assert_int_equal(tree.paid, 50);
    assert_int_equal(tree.refused, 10 * FORKS - 50);
    assert_contains(tree.last_refusal.message, "the budget of 50 requests");
}

static void a_large_budget_takes_few_draws_and_can_be_spent_to_its_end(void **state)
{
    (void)state;
    set_limit(&tree.budget.requests, 100000);
    for (size_t i = 0; i < 50000; i++)
        assert_true(request_and_wait(i % 4, 0));
    assert_true(tree.draws < 2500);
    while (tree.paid < 100000)
        request_and_wait(0, 0);
    assert_false(request_and_wait(0, 0) || request_and_wait(1, 0));
    assert_int_equal(tree.ledger.of[PD_COST_REQUESTS], 100000);
}

static void what_lies_idle_or_is_left_goes_back(void **state)
{
    (void)state;
    set_limit(&tree.budget.requests, 100000);
    set_limit(&tree.budget.received_bytes, 1000 * PD_MIB);
    for (size_t i = 0; i < 200; i++)
        assert_true(request_and_wait(i % 2, 0));
    assert_true(tree.most_ahead > 2);
    while (tree.questions.length)
        serve();
    purse_free(pd_take(tree.purses[0]));
    while (tree.ledger.of[PD_COST_REQUESTS] != 200 || tree.ledger.of[PD_COST_RECEIVED_BYTES] != 0)
        serve();
}

static void a_refusal_costs_nothing_of_the_other_kinds(void **state)
{
    (void)state;
    set_limit(&tree.budget.requests, 3);
    set_limit(&tree.budget.secret_uses, 3);
    assert_true(request_and_wait(0, 2));
    assert_false(request_and_wait(0, 2));
    assert_contains(tree.last_refusal.message, "3 secret uses");
    assert_true(request_and_wait(0, 1));
    assert_true(request_and_wait(0, 0));
    assert_false(request_and_wait(0, 0));
    assert_contains(tree.last_refusal.message, "3 requests");
}

static void no_request_is_sent_whose_answer_could_not_be_read(void **state)
{
    (void)state;
    set_limit(&tree.budget.received_bytes, 10);
    purse *own = tree.purses[0];
    size_t moved = 0;
    for (; !tree.dry; serve()) {
        size_t allowed = purse_allow(own, PD_COST_RECEIVED_BYTES, 4);
        assert_int_equal(purse_spend(own, PD_COST_RECEIVED_BYTES, allowed) > 0, allowed == 0);
        moved += allowed;
    }
    assert_int_equal(moved, 10);
    assert_int_equal(purse_check(own, NULL), 0);
    assert_false(request_and_wait(1, 0));
    assert_contains(tree.last_refusal.message, "10 received bytes");
}

static void a_new_limit_holds_at_once_either_way(void **state)
{
    (void)state;
    set_limit(&tree.budget.requests, 100000);
    for (size_t i = 0; i < 100; i++)
        assert_true(request_and_wait(0, 0));
    request(1, 0);
    while (!tree.questions.length)
        turn();
    /* Drawn under the old limit, and still on its way. */
    Paddock__Internal__V1__GatewayToProxy *late = decide();
    set_limit(&tree.budget.requests, 100);
    uplink_deliver(tree.gateway, late);
    assert_false(request_and_wait(0, 0));
    assert_int_equal(tree.paid, 100);
    set_limit(&tree.budget.requests, 101);
    while (tree.paid == 100)
        request_and_wait(0, 0);
    assert_false(request_and_wait(1, 0));
}

static void lost_answers_never_let_more_through(void **state)
{
    (void)state;
    set_limit(&tree.budget.requests, 3000);
    for (uint64_t seed = 9; tree.refused < 1000; turn()) {
        for (int i = 0; i < 10; i++)
            request(next_random(&seed) % FORKS, 0);
        while (tree.questions.length && next_random(&seed) % 8) {
            Paddock__Internal__V1__GatewayToProxy *answer = decide();
            if (next_random(&seed) % 50)
                uplink_deliver(tree.gateway, answer);
            else
                lose(answer);
        }
        assert_true(tree.paid <= tree.ledger.of[PD_COST_REQUESTS]);
        assert_true(tree.ledger.of[PD_COST_REQUESTS] <= 3000);
    }
    while (tree.open)
        serve();
    assert_true(tree.failed > 0 && tree.paid > 0 && tree.paid <= 3000);
}

#define tree_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        tree_test(without_a_limit_nothing_is_asked),
        tree_test(forks_that_ask_at_once_get_just_the_budget),
        tree_test(a_large_budget_takes_few_draws_and_can_be_spent_to_its_end),
        tree_test(what_lies_idle_or_is_left_goes_back),
        tree_test(a_refusal_costs_nothing_of_the_other_kinds),
        tree_test(no_request_is_sent_whose_answer_could_not_be_read),
        tree_test(a_new_limit_holds_at_once_either_way),
        tree_test(lost_answers_never_let_more_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
