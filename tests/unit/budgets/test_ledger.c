/* SpendingService, on real tables and over real gRPC. */
#include "common/base/reason.h"
#include "common/db/migrate.h"
#include "common/message/message.h"
#include "common/stream/unary.h"
#include "common/token/egress_grant.h"
#include "paddock/internal/v1/spending.methods.h"
#include "services/governor/budgets/ledger.h"
#include "services/governor/budgets/service.h"
#include "services/governor/schema.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/rpc/peers.h"
#include "tests/unit/token_keys.h"

#define REQUESTS(count) ((pd_amounts){{[PD_COST_REQUESTS] = (count)}})

static peers *around;
static token_keys keys;
static struct spending_service service;
static pd_error status;
static size_t open_calls;
static uint64_t granted_requests;

static void answered(void *method, const void *response, const pd_error *err)
{
    status = err ? *err : (pd_error){0};
    open_calls--;
    if (response && method == &pd_method_draw_budget)
        granted_requests +=
            ((const Paddock__Internal__V1__DrawBudgetResponse *)response)->granted->requests;
}

static pd_code call(const char *caller, const pd_method *method, const void *request, size_t times)
{
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(around, caller);
    granted_requests = 0;
    for (open_calls = 0; open_calls < times; open_calls++)
        pd_unary_start(pd_rpc_open(channel, method, &(pd_rpc_options){60000}), request,
                       method->response, 0, answered, (void *)method);
    while (open_calls)
        peers_turn(around);
    return status.code;
}

static char *grant_for(const char *tenant_id, const char *budget, int64_t life_ms)
{
    const pd_egress_grant grant = {{tenant_id, "fork", 1, "one", pd_wall_ms() + life_ms},
                                   .budget = budget};
    pd_autofree char *text =
        pd_egress_grant_sign(keys.signing, &grant, pd_wall_ms() - 600000, NULL);
    return pd_arena_strdup(&around->arena, text);
}

static pd_code draw(const char *caller, char *grant, uint64_t unused, uint64_t needed, size_t times)
{
    Paddock__Internal__V1__Draw amounts = PADDOCK__INTERNAL__V1__DRAW__INIT;
    amounts.unused = pd_amounts_describe(REQUESTS(unused), &around->arena);
    amounts.needed = pd_amounts_describe(REQUESTS(needed), &around->arena);
    Paddock__Internal__V1__DrawBudgetRequest request =
        PADDOCK__INTERNAL__V1__DRAW_BUDGET_REQUEST__INIT;
    request.grant = grant;
    request.draw = &amounts;
    return call(caller, &pd_method_draw_budget, &request, times);
}

static pd_code spend(char *grant, pd_amounts price)
{
    Paddock__Internal__V1__SpendBudgetRequest request =
        PADDOCK__INTERNAL__V1__SPEND_BUDGET_REQUEST__INIT;
    request.grant = grant;
    request.price = pd_amounts_describe(price, &around->arena);
    return call("tool-gateway", &pd_method_spend_budget, &request, 1);
}

static uint64_t spent(const char *tree_id, pd_cost cost)
{
    pd_amounts amounts;
    assert_ok(ledger_read(service.db, tree_id, &amounts, &status), &status);
    return amounts.of[cost];
}

static void draws_at_once_add_up_to_the_limit(void **state)
{
    (void)state;
    char *grant = grant_for("red", "busy 100 - - -", 600000);
    assert_int_equal(draw("one.egress-gateway", grant, 0, 3, 60), PD_OK);
    assert_int_equal(granted_requests, 100);
    assert_int_equal(draw("one.egress-gateway", grant, 10, UINT64_MAX, 1), PD_OK);
    assert_int_equal(granted_requests, 10);
    assert_int_equal(draw("one.egress-gateway", grant, UINT64_MAX, 0, 1), PD_OK);
    assert_int_equal(spent("busy", PD_COST_REQUESTS), 0);
}

static void only_a_current_grant_of_the_calling_host_draws(void **state)
{
    (void)state;
    const char *budget = "guarded 100 - - -";
    char *good = grant_for("red", budget, 600000);
    assert_int_equal(draw("two.egress-gateway", good, 0, 1, 1), PD_PERMISSION_DENIED);
    assert_int_equal(draw("one.host-worker", good, 0, 1, 1), PD_PERMISSION_DENIED);
    assert_int_equal(draw("one.egress-gateway", grant_for("red", budget, -2000), 0, 1, 1),
                     PD_UNAUTHENTICATED);
    const char *const unreadable[] = {NULL, "guarded", "guarded 1 2 3", "guarded x - - -"};
    for (size_t i = 0; i < PD_COUNT(unreadable); i++)
        assert_int_equal(
            draw("one.egress-gateway", grant_for("red", unreadable[i], 600000), 0, 1, 1),
            PD_INVALID_ARGUMENT);
    good[50] ^= 1;
    assert_int_equal(draw("one.egress-gateway", good, 0, 1, 1), PD_UNAUTHENTICATED);
    assert_int_equal(spent("guarded", PD_COST_REQUESTS), 0);
}

static void a_price_is_spent_whole_or_not_at_all(void **state)
{
    (void)state;
    char *grant = grant_for("red", "tools 5 - - 3", 600000);
    const pd_amounts price = {{1, 100, 0, 2}};
    assert_int_equal(spend(grant, price), PD_OK);
    assert_int_equal(spend(grant, price), PD_RESOURCE_EXHAUSTED);
    assert_string_equal(status.reason, PD_REASON_BUDGET_SPENT);
    assert_contains(status.message, "3 secret uses");
    assert_int_equal(spent("tools", PD_COST_REQUESTS), 1);
    assert_int_equal(spent("tools", PD_COST_SENT_BYTES), 0);
    assert_int_equal(spend(grant_for("red", NULL, 600000), price), PD_OK);
}

static void erasing_takes_only_what_it_names(void **state)
{
    (void)state;
    assert_int_equal(spend(grant_for("blue", "first 5 - - -", 600000), REQUESTS(1)), PD_OK);
    assert_int_equal(spend(grant_for("blue", "second 5 - - -", 600000), REQUESTS(2)), PD_OK);
    assert_int_equal(spend(grant_for("green", "third 5 - - -", 600000), REQUESTS(3)), PD_OK);
    Paddock__Internal__V1__EraseSpendingRequest request =
        PADDOCK__INTERNAL__V1__ERASE_SPENDING_REQUEST__INIT;
    request.tree_ids = (char *[]){"first"};
    request.n_tree_ids = 1;
    assert_int_equal(call("scheduler", &pd_method_erase_spending, &request, 1), PD_OK);
    assert_int_equal(spent("first", PD_COST_REQUESTS), 0);
    assert_int_equal(spent("second", PD_COST_REQUESTS), 2);
    request.tenant_id = "blue";
    assert_int_equal(call("scheduler", &pd_method_erase_spending, &request, 1), PD_OK);
    assert_int_equal(spent("second", PD_COST_REQUESTS), 0);
    assert_int_equal(spent("third", PD_COST_REQUESTS), 3);
}

static int setup(void **state)
{
    assert_int_equal(postgres_setup(state) + peers_setup((void **)&around), 0);
    keys = token_keys_make(around->folder);
    service = (struct spending_service){postgres_pool(8, 60000, 60000), keys.verifying};
    assert_ok(pd_db_migrate(service.db, &governor_schema, &status), &status);
    spending_service_serve(&service, around->server);
    peers_listen(around);
    return 0;
}

static int teardown(void **state)
{
    int result = peers_teardown((void **)&around);
    pd_db_free(service.db);
    token_keys_done(&keys);
    return result + postgres_teardown(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_at_once_add_up_to_the_limit),
        cmocka_unit_test(only_a_current_grant_of_the_calling_host_draws),
        cmocka_unit_test(a_price_is_spent_whole_or_not_at_all),
        cmocka_unit_test(erasing_takes_only_what_it_names),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
