#include "services/governor/budgets/service.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/token/egress_grant.h"
#include "paddock/internal/v1/spending.rpc.h"
#include "services/governor/budgets/ledger.h"
#include "services/governor/budgets/shares.h"

enum { MAX_ERASED_TREES = 1000 };

struct dealing {
    pd_egress_grant grant;
    pd_budget budget;
    struct draw draw;
    pd_amounts granted;
};

static int read_grant(const pd_rpc_context *context, const char *text, struct dealing *dealing,
                      pd_error *err)
{
    const struct spending_service *service = context->user;
    return pd_egress_grant_verify(service->grant_key, text, pd_wall_ms(), 0, &dealing->grant,
                                  context->arena, err);
}

static int deal(const pd_rpc_context *context, struct dealing *dealing, ledger_entry *entry,
                pd_error *err)
{
    const struct spending_service *service = context->user;
    if (pd_budget_from_claim(dealing->grant.budget, &dealing->budget, context->arena, err) < 0)
        return -1;
    return ledger_change(service->db, dealing->grant.sandbox.tenant_id, dealing->budget.tree_id,
                         entry, dealing, err);
}

static int enter_draw(pd_amounts *spent, void *user, pd_error *err)
{
    (void)err;
    struct dealing *dealing = user;
    dealing->granted = shares_draw(spent, dealing->budget.limits, &dealing->draw);
    return 0;
}

static int draw_budget(pd_rpc_context *context,
                       const Paddock__Internal__V1__DrawBudgetRequest *request,
                       Paddock__Internal__V1__DrawBudgetResponse *response, pd_error *err)
{
    const Paddock__Internal__V1__Draw *draw = request->draw;
    if (!draw)
        return pd_fail(err, PD_INVALID_ARGUMENT, "draw is missing");
    struct dealing dealing = {.draw = {pd_amounts_of(draw->unused), pd_amounts_of(draw->needed),
                                       pd_amounts_of(draw->extra)}};
    if (read_grant(context, request->grant, &dealing, err) < 0)
        return -1;
    if (!pd_text_equal(dealing.grant.sandbox.host_id, context->peer.host))
        return pd_fail(err, PD_PERMISSION_DENIED, "the grant is for another host");
    if (deal(context, &dealing, enter_draw, err) < 0)
        return -1;
    response->granted = pd_amounts_describe(dealing.granted, context->arena);
    return 0;
}

static int enter_price(pd_amounts *spent, void *user, pd_error *err)
{
    const struct dealing *dealing = user;
    return shares_spend(spent, dealing->budget.limits, dealing->draw.needed, err);
}

static int spend_budget(pd_rpc_context *context,
                        const Paddock__Internal__V1__SpendBudgetRequest *request,
                        Paddock__Internal__V1__SpendBudgetResponse *response, pd_error *err)
{
    (void)response;
    struct dealing dealing = {.draw.needed = pd_amounts_of(request->price)};
    if (read_grant(context, request->grant, &dealing, err) < 0)
        return -1;
    return *dealing.grant.budget ? deal(context, &dealing, enter_price, err) : 0;
}

static int get_spending(pd_rpc_context *context,
                        const Paddock__Internal__V1__GetSpendingRequest *request,
                        Paddock__Internal__V1__GetSpendingResponse *response, pd_error *err)
{
    const struct spending_service *service = context->user;
    pd_amounts spent;
    if (ledger_read(service->db, request->tree_id, &spent, err) < 0)
        return -1;
    response->spent = pd_amounts_describe(spent, context->arena);
    return 0;
}

static int erase_spending(pd_rpc_context *context,
                          const Paddock__Internal__V1__EraseSpendingRequest *request,
                          Paddock__Internal__V1__EraseSpendingResponse *response, pd_error *err)
{
    (void)response;
    const struct spending_service *service = context->user;
    if (request->n_tree_ids > MAX_ERASED_TREES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "name at most %d trees at once", MAX_ERASED_TREES);
    if (*request->tenant_id)
        return ledger_erase_tenant(service->db, request->tenant_id, err);
    return ledger_erase_trees(service->db, request->tree_ids, request->n_tree_ids, err);
}

void spending_service_serve(struct spending_service *service, pd_rpc_server *server)
{
    static const pd_spending_service_handlers handlers = {
        .draw_budget = draw_budget,
        .spend_budget = spend_budget,
        .get_spending = get_spending,
        .erase_spending = erase_spending,
    };
    pd_serve_spending_service(server, &handlers, service);
}
