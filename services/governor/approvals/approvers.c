/* ApprovalService. */
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/chain/chain.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/v1/approvals.rpc.h"
#include "services/governor/approvals/desk.h"
#include "services/governor/approvals/receipts.h"
#include "services/governor/webhooks/table.h"

enum { MAX_COMMENT = 500 };

static bool reviews_all(const pd_caller *caller)
{
    return pd_role_includes(caller->role, PD_ROLE(APPROVER));
}

static int find_visible(pd_rpc_context *context, const char *id, pd_caller *caller,
                        struct approval_row *row, pd_error *err)
{
    const struct desk *desk = context->user;
    if (pd_caller_of(context, caller, err) < 0 ||
        approvals_peek(desk->db, desk->keys, id, row, context->arena, err) < 0)
        return -1;
    if (!pd_text_equal(row->tenant_id, caller->tenant_id) ||
        row->summary->state == APPROVAL_ARRIVING)
        return approvals_fail_missing(id, err);
    if (reviews_all(caller))
        return 0;
    return pd_owner_check(row->summary->owner, caller->role, caller->owner, "approval", id, err);
}

static int list_approvals(pd_rpc_context *context, const Paddock__V1__ListApprovalsRequest *request,
                          Paddock__V1__ListApprovalsResponse *response, pd_error *err)
{
    const struct desk *desk = context->user;
    pd_caller caller;
    struct approval_query query = {.sandbox_id = request->sandbox_id, .state = request->state};
    if (pd_caller_of(context, &caller, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &query.page, err) < 0)
        return -1;
    if ((unsigned)request->state > PD_APPROVAL(NOT_SENT))
        return pd_fail(err, PD_INVALID_ARGUMENT, "state %d is unknown", (int)request->state);
    query.tenant_id = caller.tenant_id;
    query.user = reviews_all(&caller) ? NULL : caller.owner;
    return approvals_list(desk->db, desk->keys, &query, response, context->arena, err);
}

struct showing {
    const struct approval_row *row;
    pd_arena *arena;
    approval **whole;
};

static int show_work(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct showing *work = user;
    return (*work->whole = approvals_detail(transaction, work->row, work->arena, err)) ? 0 : -1;
}

static int show(pd_rpc_context *context, const char *id, approval **whole, pd_error *err)
{
    const struct desk *desk = context->user;
    struct approval_row row;
    if (find_visible(context, id, &(pd_caller){0}, &row, err) < 0)
        return -1;
    return pd_db_transact(desk->db, show_work, &(struct showing){&row, context->arena, whole}, err);
}

static int get_approval(pd_rpc_context *context, const Paddock__V1__GetApprovalRequest *request,
                        Paddock__V1__GetApprovalResponse *response, pd_error *err)
{
    return show(context, request->approval_id, &response->approval, err);
}

static int read_approval_body(pd_rpc_context *context,
                              const Paddock__V1__ReadApprovalBodyRequest *request,
                              Paddock__V1__ReadApprovalBodyResponse *response, pd_error *err)
{
    const struct desk *desk = context->user;
    struct approval_row row;
    if (find_visible(context, request->approval_id, &(pd_caller){0}, &row, err) < 0)
        return -1;
    if (request->offset >= row.summary->body_size)
        return 0;
    ProtobufCBinaryData piece;
    if (approvals_read_piece(desk->db, &row, request->offset / PD_HELD_PIECE_SIZE, &piece,
                             context->arena, err) < 0)
        return -1;
    size_t skipped = PD_MIN(request->offset % PD_HELD_PIECE_SIZE, piece.len);
    response->data = (ProtobufCBinaryData){piece.len - skipped, piece.data + skipped};
    return 0;
}

static int take_decision(pd_db_transaction *transaction, struct change *change, pd_error *err)
{
    (void)transaction;
    Paddock__V1__ApprovalDecision *decision = pd_message_copy(change->arena, change->request);
    decision->time = pd_timestamp_new(change->arena, change->now_us);
    return course_decide(change->row.summary, decision, change->arena, err);
}

static int decide_work(pd_db_transaction *transaction, void *change, pd_error *err)
{
    return change_within(transaction, change, err);
}

static int check_decision(const Paddock__V1__DecideApprovalRequest *request, pd_error *err)
{
    if (request->decision != PADDOCK__V1__DECISION__DECISION_APPROVE &&
        request->decision != PADDOCK__V1__DECISION__DECISION_DENY)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "decision must be DECISION_APPROVE or DECISION_DENY");
    if (strlen(request->comment) > MAX_COMMENT)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a comment has at most %d bytes", MAX_COMMENT);
    return 0;
}

static int decide_approval(pd_rpc_context *context,
                           const Paddock__V1__DecideApprovalRequest *request,
                           Paddock__V1__DecideApprovalResponse *response, pd_error *err)
{
    const struct desk *desk = context->user;
    pd_caller caller;
    if (check_decision(request, err) < 0 ||
        find_visible(context, request->approval_id, &caller, &(struct approval_row){0}, err) < 0)
        return -1;
    if (pd_chain_agent(caller.chain) || pd_chain_root_sandbox(caller.chain))
        return pd_fail(err, PD_PERMISSION_DENIED, "no agent or sandbox may decide an approval");
    Paddock__V1__ApprovalDecision decision = PADDOCK__V1__APPROVAL_DECISION__INIT;
    decision.approved = request->decision == PADDOCK__V1__DECISION__DECISION_APPROVE;
    decision.key_id = (char *)caller.key_id;
    decision.chain = (pd_chain *)caller.chain;
    decision.comment = request->comment;
    struct change change = {desk, context->arena, &decision, take_decision, request->approval_id};
    struct receipt call = {&caller, &request->base, context->arena, decide_work, &change};
    if (receipt_run(desk->db, desk->keys, &call, err) < 0)
        return -1;
    change_done(&change);
    return show(context, request->approval_id, &response->approval, err);
}

static int set_webhook_work(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct receipt *call = user;
    return webhooks_set(transaction, call->caller->tenant_id, call->key,
                        (const void *)call->request, pd_wall_us(), &call->result, call->arena, err);
}

static int set_approval_webhook(pd_rpc_context *context,
                                const Paddock__V1__SetApprovalWebhookRequest *request,
                                Paddock__V1__SetApprovalWebhookResponse *response, pd_error *err)
{
    const struct desk *desk = context->user;
    pd_caller caller;
    struct receipt call = {&caller, &request->base, context->arena, set_webhook_work, &call};
    Paddock__V1__ListApprovalWebhooksResponse all = {0};
    if (pd_caller_of(context, &caller, err) < 0 ||
        receipt_run(desk->db, desk->keys, &call, err) < 0 ||
        webhooks_list(desk->db, desk->keys, caller.tenant_id, &all, context->arena, err) < 0)
        return -1;
    courier_hurry(desk->deliveries);
    response->signing_secret = (char *)call.result;
    for (size_t i = 0; i < all.n_webhooks; i++)
        if (pd_text_equal(all.webhooks[i]->name, request->name))
            response->webhook = all.webhooks[i];
    return response->webhook ? 0 : webhooks_fail_missing(request->name, err);
}

static int list_approval_webhooks(pd_rpc_context *context,
                                  const Paddock__V1__ListApprovalWebhooksRequest *request,
                                  Paddock__V1__ListApprovalWebhooksResponse *response,
                                  pd_error *err)
{
    (void)request;
    const struct desk *desk = context->user;
    pd_caller caller;
    if (pd_caller_of(context, &caller, err) < 0)
        return -1;
    return webhooks_list(desk->db, desk->keys, caller.tenant_id, response, context->arena, err);
}

static int delete_webhook_work(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct receipt *call = user;
    return webhooks_remove(transaction, call->caller->tenant_id,
                           pd_message_string(call->request, "name"), err);
}

static int delete_approval_webhook(pd_rpc_context *context,
                                   const Paddock__V1__DeleteApprovalWebhookRequest *request,
                                   Paddock__V1__DeleteApprovalWebhookResponse *response,
                                   pd_error *err)
{
    (void)response;
    const struct desk *desk = context->user;
    pd_caller caller;
    struct receipt call = {&caller, &request->base, context->arena, delete_webhook_work, &call};
    return pd_caller_of(context, &caller, err) < 0 ? -1
                                                   : receipt_run(desk->db, desk->keys, &call, err);
}

void desk_serve_approvers(struct desk *desk, pd_rpc_server *server)
{
    static const pd_approval_service_handlers handlers = {
        .list_approvals = list_approvals,
        .get_approval = get_approval,
        .read_approval_body = read_approval_body,
        .decide_approval = decide_approval,
        .set_approval_webhook = set_approval_webhook,
        .list_approval_webhooks = list_approval_webhooks,
        .delete_approval_webhook = delete_approval_webhook,
    };
    pd_serve_approval_service(server, &handlers, desk);
}
