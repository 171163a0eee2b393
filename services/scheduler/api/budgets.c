/* BudgetService. */
#include "services/scheduler/api/budgets.h"

#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/spending.rpc.h"
#include "paddock/v1/budgets.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/fleet/refresh.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/policy/budget.h"
#include "services/scheduler/store/budgets.h"
#include "services/scheduler/store/sandboxes.h"

int budgets_adopt(pd_db_transaction *transaction, const struct call *call,
                  const Paddock__V1__Budget *own, const char *source_tree_id,
                  struct sandbox *sandbox, pd_error *err)
{
    struct tree_budget source = {0};
    if (budget_check(own, err) < 0 ||
        (source_tree_id &&
         budgets_find(transaction, source_tree_id, &source, call->arena, err) < 0))
        return -1;
    if (!budget_is_set(own)) {
        if (budget_is_set(source.limits))
            sandbox->tree_id = source_tree_id;
        return budget_check_compute(source.limits, source.compute_us, err);
    }
    if (budget_is_set(source.limits) && !budget_may_loosen(&call->caller))
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "the snapshot is of a sandbox with a budget, which its copies share; leave "
                       "the budget out, or use an approver's or an admin's key");
    budgets_save(transaction, sandbox->tenant_id, sandbox->tree_id, own);
    return budget_check_compute(own, 0, err);
}

int budgets_admit(pd_db_transaction *transaction, const struct call *call,
                  const struct sandbox *sandbox, pd_error *err)
{
    struct tree_budget found;
    if (budgets_find(transaction, sandbox->tree_id, &found, call->arena, err) < 0)
        return -1;
    return budget_check_compute(found.limits, found.compute_us, err);
}

static int find_sandbox(pd_db_transaction *transaction, const struct call *call,
                        struct sandbox *sandbox, pd_error *err)
{
    const char *id = pd_message_string(call->request, "sandbox_id");
    if (sandboxes_peek(transaction, id, sandbox, call->arena, err) < 0)
        return -1;
    return call_check_sandbox(call, sandbox, DELETED_TOO, err);
}

static int get_budget_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    Paddock__V1__GetBudgetResponse *response = call->response;
    struct sandbox sandbox;
    struct tree_budget found;
    if (find_sandbox(transaction, call, &sandbox, err) < 0 ||
        budgets_find(transaction, sandbox.tree_id, &found, call->arena, err) < 0)
        return -1;
    response->root_sandbox_id = (char *)sandbox.tree_id;
    response->budget = found.limits;
    response->spent = pd_message_new(call->arena, &paddock__v1__spending__descriptor);
    response->spent->compute_time = pd_duration_new(call->arena, found.compute_us / US_PER_MS);
    return 0;
}

static int add_traffic(const struct call *call, const char *tree_id, Paddock__V1__Spending *spent,
                       pd_error *err)
{
    Paddock__Internal__V1__GetSpendingRequest request =
        PADDOCK__INTERNAL__V1__GET_SPENDING_REQUEST__INIT;
    request.tree_id = (char *)tree_id;
    Paddock__Internal__V1__GetSpendingResponse *response;
    scoped_seat struct seat seat = {0};
    if (workers_take_seat(call->scheduler->workers, call->caller.tenant_id, &seat, err) < 0 ||
        scheduler_ask(call->scheduler, call->scheduler->governor, &pd_method_get_spending,
                      &request.base, call->arena, &response, err) < 0)
        return -1;
    pd_amounts amounts = pd_amounts_of(response->spent);
    spent->requests = amounts.of[PD_COST_REQUESTS];
    spent->sent_bytes = amounts.of[PD_COST_SENT_BYTES];
    spent->received_bytes = amounts.of[PD_COST_RECEIVED_BYTES];
    spent->secret_uses = amounts.of[PD_COST_SECRET_USES];
    return 0;
}

static int get_budget(pd_rpc_context *context, const Paddock__V1__GetBudgetRequest *request,
                      Paddock__V1__GetBudgetResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        call_run(&call, get_budget_work, err) < 0)
        return -1;
    return response->budget ? add_traffic(&call, response->root_sandbox_id, response->spent, err)
                            : 0;
}

static int update_budget_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    Paddock__V1__UpdateBudgetResponse *response = call->response;
    struct sandbox sandbox;
    if (find_sandbox(transaction, call, &sandbox, err) < 0 ||
        !(response->budget =
              budgets_lock(transaction, sandbox.tenant_id, sandbox.tree_id, call->arena, err)) ||
        budget_update(response->budget, call->request, &call->caller, err) < 0)
        return -1;
    budgets_save(transaction, sandbox.tenant_id, sandbox.tree_id, response->budget);
    return 0;
}

static int update_budget(pd_rpc_context *context, const Paddock__V1__UpdateBudgetRequest *request,
                         Paddock__V1__UpdateBudgetResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0)
        return -1;
    call.uses = !budget_may_loosen(&call.caller);
    if (call_run(&call, update_budget_work, err) < 0)
        return -1;
    return refresh_egress(call.scheduler, call.caller.tenant_id,
                          &(struct concern){call.caller.tenant_id, .relative = request->sandbox_id},
                          err);
}

void api_serve_budgets(struct scheduler *scheduler)
{
    static const pd_budget_service_handlers handlers = {
        .get_budget = get_budget,
        .update_budget = update_budget,
    };
    pd_serve_budget_service(scheduler->server, &handlers, scheduler);
}
